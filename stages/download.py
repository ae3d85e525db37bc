"""Read the corpus, audit it while it is whole, and settle train, valid and test."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tamis.cleaning.audit import audit_splits
from tamis.cleaning.settings import AuditSettings
from tamis.corpus.download import join_extra_tests, read_extra_tests, read_source, settle_splits
from tamis.corpus.draws import DrawRecord
from tamis.corpus.origins import Origins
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
    audit = params.get("audit", AuditSettings)
    folder = Path("data/raw")
    with TemporaryDirectory(dir=folder.parent) as scratch:
        read = read_source(corpus, source, project_root(), Path(scratch))
        extra = read_extra_tests(corpus, source, project_root(), Path(scratch))
        if hash_user_files(source, corpus, project_root()) != read_json(USER_FILES_STAMP):
            raise UserError("The corpus files changed while they were read. Run `dvc repro` again.")
        findings = audit_splits(extra | read, audit, corpus)
        record = DrawRecord(Path("held-out.json"))
        sizes = settle_splits(read, corpus, findings.in_shifted_run(), record, folder)
        join_extra_tests(extra, folder / "extra.parquet")
    findings.write(folder / "audit.json")
    Origins.of(source).write(folder / "origins.json")
    write_json(Path("metrics/corpus.json"), {"corpus": sizes})
    say("Pairs: " + ", ".join(f"{size:,} {split}" for split, size in sizes.items()))


if __name__ == "__main__":
    run_stage(main)
