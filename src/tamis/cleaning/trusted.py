"""Read the clean corpora that the meaning score learns from."""

from collections.abc import Iterable

import polars as pl

from tamis.cleaning.audit.findings import audit_table
from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import repaired
from tamis.cleaning.scores import NEIGHBOURS
from tamis.common.progress import say
from tamis.corpus.formats.rows import Reading
from tamis.corpus.shards import draw_sample, shards_of
from tamis.corpus.sources.bundles import Corpora
from tamis.corpus.sources.paths import CorpusFiles
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.errors import UserError
from tamis.executor.steps import Scratch
from tamis.text.languages import Languages


def read_trusted(
    corpora: Iterable[tuple[CorpusFiles, Reading]], languages: Languages, size: int, seed: int
) -> pl.DataFrame:
    """Return a repaired sample of the trusted corpora, without their shifted lines.

    The sample has up to `size` pairs of each corpus, so that a large corpus does not crowd out a
    small one.
    """
    samples = [PAIR_SCHEMA.to_frame()]
    for files, reading in corpora:
        scratch = Scratch()
        table = scratch.folder / "pairs"
        Corpora([(files, reading)]).write("Reading trusted pairs", table)
        findings = audit_table(table, languages)
        if findings.swapped:
            fault = findings.describe(languages)[0]
            raise UserError(f"{fault}. A trusted corpus must go the same way as the other.")
        for line in findings.describe(languages):
            say(f"Audit: {line}. Nothing is learned from those.")
        sample = draw_sample(shards_of(table), size, seed, NEIGHBOURS)
        samples.append(sample.filter(~findings.in_shifted_run()))
    return repaired(pl.concat(samples).select(SIDES))
