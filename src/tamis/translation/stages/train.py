"""Train the Transformer, and keep its last and best checkpoints."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import torch

from tamis.common.files import read_json, write_csv, write_json
from tamis.common.findings import note_finding, write_metrics
from tamis.common.settings import Seed
from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.imported import load_tokenizer
from tamis.training.forecast import Scoring
from tamis.training.resume.identity import EXTEND
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.stage import RESUMABLE, device_of, launched_others, training_run
from tamis.translation.inputs import PARENT
from tamis.translation.native.folder import load_model
from tamis.translation.native.task import TranslationTask, new_model, train_translator

HALT_HINT = "To end it for good and have it scored: dvc exp run -S train.halt_at={update}"


def training_settings(params: Params) -> tuple[TrainSettings, ModelTraining]:
    by_model = params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining)
    return params.get("train", TrainSettings), by_model


def train_model(params: Params) -> None:
    (settings, by_model), shape = training_settings(params), params.preset("model", Shape)
    seed, device = params.get("seed", Seed), device_of(params)
    if launched_others("stages.train", settings.parallel, device):
        return
    identifying = params.values_read(without=RESUMABLE) | {EXTEND: settings.extensions}
    inputs, metrics = (layout.ENCODED, layout.TOKENIZER, PARENT.stamp), layout.METRICS["train"]
    stamp = layout.TRANSLATION.stamp("train")
    with training_run(
        stamp, identifying, inputs, device, layout.CHECKPOINTS, metrics, HALT_HINT
    ) as run:
        corpus = EncodedCorpus.open(layout.ENCODED)
        tokenizer, file = load_tokenizer(layout.TOKENIZER.read_bytes()), PARENT.checked(params)
        src, tgt = corpus.facts.src, corpus.facts.tgt
        parent = load_model(file.parent, torch.device("cpu"), tgt) if file else None
        if parent and not parent.config.goes(src, tgt):
            note_finding("direction", f"The parent model does not translate {src} to {tgt}.")
        model = new_model(
            corpus, tokenizer, shape, seed, run.group.device, parent, settings.lexicon_init
        )
        if model.config.shape.is_imported:
            settings, by_model = _gently(settings, by_model, model.config.shape.width)
        scoring = scoring_ahead(Path(), Params(layout.PARAMS))
        task = TranslationTask(model, corpus, settings, by_model, seed, scoring)
        outcome, figures = train_translator(task, run)
        if run.group.is_main:
            write_csv(layout.CURVES["train"], outcome.history.curve)
            write_csv(layout.CURVES["valid"], outcome.history.valid_curve())
            write_json(layout.DROPPED_UPDATES, list(map(asdict, outcome.history.drops)))
            write_metrics(metrics, {"train": figures})


def _gently(
    settings: TrainSettings, by_model: ModelTraining, width: int
) -> tuple[TrainSettings, ModelTraining]:
    """The presets' rates are for small models from scratch, and would undo a public one."""
    rate = settings.imported_rate * (width * by_model.classic_warmup) ** 0.5
    return replace(settings, preset="classic", init_rate=1.0), replace(by_model, classic_rate=rate)


def scoring_ahead(workspace: Path, params: Params) -> Scoring:
    """Only the forecast reads these, so they are no deps of training, and may be missing."""
    with suppress(UserError, OSError):
        sizes = read_json(workspace / layout.METRICS["corpus"])["corpus"]
        pairs = sum(sizes.values()) - sizes["train"]
        models = 2 if params.get("train.init", str | None) else 1
        return Scoring(models * pairs, params.get("decode", SearchSettings))
    return Scoring()
