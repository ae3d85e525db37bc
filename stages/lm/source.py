"""Check params.yaml, and stamp what DVC cannot watch itself: the library and the user's files."""

from pathlib import Path

from tamis.errors import plain_errors
from tamis.pipeline.language import file_stamp
from tamis.pipeline.params import Params
from tamis.pipeline.schema import validate
from tamis.pipeline.stage import PARAMS, project_root
from tamis.pipeline.stamps import LM_FILE_STAMPS, LM_STAMPS, write_code_stamps
from tamis.storage import write_json
from tamis.training.run_folders import clear_recorded


def main(params: Params) -> None:
    validate(params, for_language_models=True)
    for name in LM_FILE_STAMPS:
        write_json(LM_STAMPS / f"{name}.json", file_stamp(params, name))
    write_code_stamps(Path(__file__).parent)
    clear_recorded(project_root(), Path("stages/lm/dvc.lock"))


if __name__ == "__main__":
    with plain_errors():
        main(Params(PARAMS))
