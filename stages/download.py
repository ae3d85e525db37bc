"""Read the corpus, audit it while it is whole, and settle train, valid and test."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tamis.cleaning.audit import audit_splits
from tamis.cleaning.held_out import is_sound
from tamis.cleaning.settings import AuditSettings
from tamis.corpus.download import join_extra_tests, read_source, settle_splits
from tamis.corpus.draws import DrawRecord
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.corpus.splits import SourceDraw
from tamis.corpus.tables import count_rows
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root, run_stage
from tamis.pipeline.translation_inputs import stamped
from tamis.progress import say
from tamis.storage import write_json


def main(params: Params) -> None:
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    audit = params.get("audit", AuditSettings)
    folder, record = Path("data/raw"), DrawRecord(Path("held-out.json"))
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        read, origins = read_source(corpus, source, project_root(), Path(scratch))
        stamped(params, "user-files")
        findings = audit_splits(read, audit, corpus)
        draw = SourceDraw(read["train"], corpus, findings.in_shifted_run(), is_sound, record)
        sizes = settle_splits(read, corpus, draw, folder)
        join_extra_tests({n: read[n] for n in corpus.extra_entries()}, folder / "extra.parquet")
    if extra := count_rows(folder / "extra.parquet"):
        sizes["extra"] = extra
    record.save()
    findings.write(folder / "audit.json")
    origins.write(folder / "origins.json")
    write_json(Path("metrics/corpus.json"), {"corpus": sizes})
    say("Pairs: " + ", ".join(f"{size:,} {split}" for split, size in sizes.items()))


if __name__ == "__main__":
    run_stage(main)
