"""Train the Transformer, and keep its last and best checkpoints."""

from pathlib import Path

from tamis.bounds import DeviceName, Seed
from tamis.devices import choose_device
from tamis.models.settings import Shape
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.storage import write_json
from tamis.tokens.arrays import EncodedCorpus
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.translation import train_translator


def main(params: Params) -> None:
    metrics = train_translator(
        EncodedCorpus.open(Path("data/encoded")),
        params.preset("model", Shape),
        params.get("train", TrainSettings),
        params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining),
        params.get("seed", Seed),
        choose_device(params.get("device", DeviceName)),
        Path("models/checkpoints"),
    )
    write_json(Path("metrics/train.json"), {"train": metrics})


if __name__ == "__main__":
    run_stage(main)
