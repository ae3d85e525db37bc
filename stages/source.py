"""Check params.yaml, and stamp what DVC cannot watch itself: the library and the user's files."""

from pathlib import Path

from tamis.corpus.paths import hash_user_files
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.errors import plain_errors
from tamis.pipeline.params import Params
from tamis.pipeline.schema import validate
from tamis.pipeline.stage import PARAMS, project_root
from tamis.pipeline.stamps import USER_FILES_STAMP, code_stamp, stamp_path
from tamis.storage import write_json


def main(params: Params) -> None:
    validate(params)
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    write_json(USER_FILES_STAMP, hash_user_files(source, corpus, project_root()))
    for script in Path(__file__).parent.glob("*.py"):
        if script.stem not in {"__init__", "source"}:
            write_json(stamp_path(script), code_stamp(script))


if __name__ == "__main__":
    with plain_errors():
        main(Params(PARAMS))
