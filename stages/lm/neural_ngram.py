"""Train the neural n-gram model."""

from pathlib import Path

from tamis.pipeline.language_training import train_and_publish
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage


def main(params: Params) -> None:
    train_and_publish(Path(__file__), params)


if __name__ == "__main__":
    run_stage(main)
