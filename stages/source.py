"""Check params.yaml, and stamp what DVC cannot watch itself: the library and the user's files.

It also tends `.resume/`, since it runs before DVC deletes the last run's checkpoints.
"""

from pathlib import Path

from tamis.errors import plain_errors
from tamis.pipeline.params import Params
from tamis.pipeline.schema import validate
from tamis.pipeline.source import stamp_sources
from tamis.pipeline.stage import PARAMS, project_root
from tamis.pipeline.translation_inputs import INPUTS, keep_parent_sentences
from tamis.training.run_folders import reopen
from tamis.training.settings import TrainSettings


def main(params: Params) -> None:
    validate(params)
    keep_parent_sentences(params, project_root() / "models/final")
    stamp_sources(Path(__file__), params, {name: find(params) for name, find in INPUTS.items()})
    train = params.get("train", TrainSettings)
    reopen(project_root(), Path("models/checkpoints"), Path("metrics/train.json"), train)


if __name__ == "__main__":
    with plain_errors():
        main(Params(PARAMS))
