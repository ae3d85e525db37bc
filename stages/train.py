"""Train the Transformer, and keep its last and best checkpoints."""

from dataclasses import asdict
from pathlib import Path

import torch

from tamis.bounds import DeviceName, Seed
from tamis.devices import choose_device
from tamis.model_folder import load_model
from tamis.models.settings import Shape
from tamis.pipeline.params import Params
from tamis.pipeline.stage import PARAMS, run_stage
from tamis.pipeline.stamps import STAMPS
from tamis.pipeline.training import launched_others, scoring_ahead, training_site
from tamis.pipeline.translation_inputs import stamped
from tamis.storage import write_csv, write_json
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.identity import EXTEND
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.translation import TranslationTask, new_model, train_translator

ENCODED, TOKENIZER = Path("data/encoded"), Path("data/tokenizer.model")
CHECKPOINTS, METRICS = Path("models/checkpoints"), Path("metrics/train.json")
HALT_HINT = "To end it for good and have it scored: dvc exp run -S train.halt_at={update}"


def main(params: Params) -> None:
    settings, shape = params.get("train", TrainSettings), params.preset("model", Shape)
    by_model = params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining)
    seed, device = params.get("seed", Seed), choose_device(params.get("device", DeviceName))
    if launched_others("stages.train", settings.parallel, device):
        return

    identifying = params.values_read() | {EXTEND: settings.extensions}
    inputs = (ENCODED, TOKENIZER, STAMPS / "parent.json")
    with training_site(
        Path(__file__), identifying, inputs, device, CHECKPOINTS, METRICS, HALT_HINT
    ) as site:
        corpus, tokenizer = EncodedCorpus.open(ENCODED), Tokenizer(TOKENIZER.read_bytes())
        file = stamped(params, "parent")
        parent = load_model(file.parent, torch.device("cpu")) if file else None
        model = new_model(corpus, tokenizer, shape, seed, site.team.device, parent)
        task = TranslationTask(
            model, corpus, settings, by_model, seed, scoring_ahead(Path(), Params(PARAMS))
        )
        outcome, metrics = train_translator(task, site)
        if site.team.leads:
            write_csv(Path("metrics/train-curve.csv"), outcome.history.curve)
            write_csv(Path("metrics/valid-curve.csv"), outcome.history.valid_curve())
            write_json(Path("models/dropped.json"), list(map(asdict, outcome.history.drops)))
            write_json(METRICS, {"train": metrics})


if __name__ == "__main__":
    run_stage(main)
