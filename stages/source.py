"""Check params.yaml, and stamp what DVC cannot watch itself: the library and the user's files.

It also tends `.resume/`, since it runs before DVC deletes the last run's checkpoints.
"""

from pathlib import Path

from tamis.corpus.paths import hash_user_files
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.errors import plain_errors
from tamis.pipeline.in_domain import IN_DOMAIN_STAMP, in_domain_stamp
from tamis.pipeline.params import Params
from tamis.pipeline.parent import PARENT_STAMP, TOKENIZER_STAMP, parent_stamp, tokenizer_stamp
from tamis.pipeline.schema import validate
from tamis.pipeline.stage import PARAMS, project_root
from tamis.pipeline.stamps import USER_FILES_STAMP, write_code_stamps
from tamis.storage import write_json
from tamis.training.run_folders import clear_recorded, reopen
from tamis.training.settings import TrainSettings


def main(params: Params) -> None:
    validate(params)
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    write_json(USER_FILES_STAMP, hash_user_files(source, corpus, project_root()))
    write_json(PARENT_STAMP, parent_stamp(params))
    write_json(TOKENIZER_STAMP, tokenizer_stamp(params))
    write_json(IN_DOMAIN_STAMP, in_domain_stamp(params))
    write_code_stamps(Path(__file__).parent)
    clear_recorded(project_root(), Path("dvc.lock"))
    train = params.get("train", TrainSettings)
    reopen(project_root(), Path("models/checkpoints"), Path("metrics/train.json"), train)


if __name__ == "__main__":
    with plain_errors():
        main(Params(PARAMS))
