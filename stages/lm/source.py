"""Check params.yaml, and stamp what DVC cannot watch itself: the library and the user's files."""

from pathlib import Path

from tamis.errors import plain_errors
from tamis.pipeline.language import INPUTS, inputs
from tamis.pipeline.params import Params
from tamis.pipeline.schema import validate
from tamis.pipeline.source import stamp_sources
from tamis.pipeline.stage import PARAMS


def main(params: Params) -> None:
    validate(params, for_language_models=True)
    stamp_sources(Path(__file__), params, {name: inputs(params, name) for name in INPUTS})


if __name__ == "__main__":
    with plain_errors():
        main(Params(PARAMS))
