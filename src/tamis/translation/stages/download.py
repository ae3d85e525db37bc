"""Read the corpus, audit it before any line is removed, and fix the train, valid and test sets."""

from tamis.cleaning.audit.held_out import is_sound
from tamis.cleaning.audit.splits import audit_splits
from tamis.cleaning.settings import AuditSettings
from tamis.common.findings import write_metrics
from tamis.common.progress import say
from tamis.corpus.draws import DrawRecord
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.corpus.sources.download import join_extra_tests, read_source, settle_splits
from tamis.corpus.splits import SourceDraw
from tamis.corpus.tables import count_rows
from tamis.executor.steps import Scratch
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.translation.inputs import CORPUS_FILES


def download(params: Params) -> None:
    """Run the stage `download`, which writes the raw tables and the audit's findings."""
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    audit = params.get("audit", AuditSettings)
    draw_record = DrawRecord(layout.DRAWS)

    scratch = Scratch()
    tables, origins = read_source(corpus, source, project_root(), scratch.folder)
    CORPUS_FILES.checked(params)
    findings = audit_splits(tables, audit, corpus)

    draw = SourceDraw(tables["train"], corpus, findings.in_shifted_run(), is_sound, draw_record)
    sizes = settle_splits(tables, corpus, draw, layout.RAW)
    join_extra_tests({name: tables[name] for name in corpus.extra_entries()}, layout.RAW["extra"])
    if extra_pairs := count_rows(layout.RAW["extra"]):
        sizes["extra"] = extra_pairs

    draw_record.save()
    findings.write(layout.AUDIT)
    origins.write(layout.ORIGINS)
    write_metrics(layout.METRICS["corpus"], {"corpus": sizes})
    say("Pairs: " + ", ".join(f"{size:,} {split}" for split, size in sizes.items()))
