"""Train the Transformer, and keep its last and best checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import torch

from tamis.common.files import read_json, write_csv, write_json
from tamis.common.findings import note_finding, write_metrics
from tamis.common.settings import Seed
from tamis.decoding.settings import DecodeSettings
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus
from tamis.tokens.imported import load_tokenizer
from tamis.training.forecast import Scoring
from tamis.training.history import Outcome
from tamis.training.resume.identity import EXTEND
from tamis.training.settings import TrainSettings
from tamis.training.stage import RESUMABLE, device_of, ran_as_several_processes, training_run
from tamis.translation.choice import model_choice, model_preset, training_settings
from tamis.translation.inputs import PARENT
from tamis.translation.native.folder import TrainedModel, load_model
from tamis.translation.native.task import TranslationTask, new_model, train_translator

HALT_HINT = "To end it for good and have it scored: dvc exp run -S train.halt_at={update}"


def train_model(params: Params) -> None:
    """Run the stage `train`."""
    if is_left_to_other_processes("train", params):
        return
    parent_file = PARENT.checked(params)
    parent = parent_file.parent if parent_file else None
    with training_in(Path(), "train", params, parent) as finished:
        if finished:
            outcome, figures = finished
            write_csv(layout.CURVES["train"], outcome.history.curve)
            write_csv(layout.CURVES["valid"], outcome.history.valid_curve())
            write_json(layout.DROPPED_UPDATES, [asdict(drop) for drop in outcome.history.drops])
            write_metrics(layout.METRICS["train"], {"train": figures})


def is_left_to_other_processes(stage: str, params: Params) -> bool:
    """Run the stage as several processes if the params ask for that, and say whether it did.

    If it did, those processes have finished the stage, and the caller has nothing left to do.
    """
    parallel = params.get("train", TrainSettings).parallel
    return ran_as_several_processes(f"stages.{stage}", parallel, device_of(params))


@contextmanager
def training_in(
    folder: Path, stage: str, params: Params, parent_folder: Path | None = None
) -> Iterator[tuple[Outcome, dict[str, object]] | None]:
    """Train on the encoded corpus of a folder that is laid out like a project.

    In the main process this yields the run's outcome and figures, and the `with` block must write
    the stage's metrics. In any other process it yields None.
    """
    settings, _ = training_settings(params)
    model_preset(params)  # Reading it makes it part of the run's identity.
    seed = params.get("seed", Seed)
    device = device_of(params)
    # A saved run is resumed only if these params and these inputs are still the same.
    identifying = params.values_read(without=RESUMABLE) | {EXTEND: settings.extensions}
    inputs = [folder / layout.ENCODED, folder / layout.TOKENIZER]
    if parent_folder:
        inputs.append(PARENT.stamp)
    # `train.halt_at` and the stage `evaluate` apply only to the main model, not to the reverse
    # model.
    is_main_model = stage == "train"
    with training_run(
        layout.TRANSLATION.stamp(stage),
        identifying,
        inputs,
        device,
        folder / layout.CHECKPOINTS,
        layout.METRICS[stage],
        HALT_HINT if is_main_model else "",
    ) as run:
        corpus = EncodedCorpus.open(folder / layout.ENCODED)
        tokenizer = load_tokenizer((folder / layout.TOKENIZER).read_bytes())
        parent = _load_parent(parent_folder, corpus.facts) if parent_folder else None
        shape, settings, by_model = model_choice(params, corpus.facts.unfiltered_target_tokens)
        model = new_model(corpus, tokenizer, shape, seed, run.group.device, parent, settings)
        scoring = planned_scoring(folder, Params(layout.PARAMS)) if is_main_model else Scoring()
        task = TranslationTask(model, corpus, settings, by_model, seed, scoring)
        finished = train_translator(task, run)
        yield finished if run.group.is_main else None


def _load_parent(folder: Path, corpus: CorpusFacts) -> TrainedModel:
    """Load the model to fine-tune, and record a warning if its languages are not the corpus's."""
    parent = load_model(folder, torch.device("cpu"), corpus.tgt)
    if not parent.config.facts.translates(corpus.src, corpus.tgt):
        text = f"The parent model does not translate {corpus.src} to {corpus.tgt}."
        note_finding("direction", text)
    return parent


def planned_scoring(workspace: Path, params: Params) -> Scoring:
    """Return how many pairs `evaluate` will translate, and with which search settings.

    Only the time forecast uses this. So the file and the params that it reads are not DVC deps of
    training, and may be missing. The result then has 0 pairs.
    """
    with suppress(UserError, OSError):
        sizes = read_json(workspace / layout.METRICS["corpus"])["corpus"]
        pairs = sum(sizes.values()) - sizes["train"]
        models = 2 if params.get("train.init", str | None) else 1  # a parent is scored too
        return Scoring(models * pairs, params.get("decode", DecodeSettings).settled())
    return Scoring()
