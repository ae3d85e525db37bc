"""Read the corpus into train, valid and test tables."""

from pathlib import Path

from tamis.corpus.download import download
from tamis.corpus.paths import hash_user_files
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.errors import UserError
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root, run_stage
from tamis.pipeline.stamps import USER_FILES_STAMP
from tamis.progress import say
from tamis.storage import read_json, write_json


def main(params: Params) -> None:
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    sizes = download(corpus, source, project_root(), Path("data/raw"))
    if hash_user_files(source, corpus, project_root()) != read_json(USER_FILES_STAMP):
        raise UserError("The corpus files changed while they were read. Run `dvc repro` again.")
    write_json(Path("metrics/corpus.json"), {"corpus": sizes})
    say("Pairs: " + ", ".join(f"{size:,} {split}" for split, size in sizes.items()))


if __name__ == "__main__":
    run_stage(main)
