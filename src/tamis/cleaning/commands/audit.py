"""Audit a corpus outside the pipeline, and try the strict filter on it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tamis.cleaning import driver as cleaning
from tamis.cleaning.audit.findings import Findings, audit_table
from tamis.cleaning.commands.params import command_params, reading_of
from tamis.cleaning.filtering import EXAMPLES, divide
from tamis.cleaning.verdicts import apply_rules
from tamis.corpus.formats.aligned import UnequalLinesError
from tamis.corpus.formats.rows import Reading
from tamis.corpus.origins import Origins
from tamis.corpus.sources.files import read_corpus
from tamis.corpus.sources.paths import CorpusFiles, find_files
from tamis.corpus.tables import in_full_batches, write_table
from tamis.pipeline import layout
from tamis.text.languages import Languages

PRESET = "strict"


@dataclass(frozen=True)
class Report:
    languages: Languages
    findings: Findings
    counts: dict[str, Any]
    examples: dict[str, list[dict[str, Any]]]  # by reason
    unequal_lines: UnequalLinesError | None
    has_several_files: bool

    def as_json(self) -> dict[str, Any]:
        shifts = map(asdict, self.findings.shifted)
        shown = ("first_line", "last_line", "offset", *["origin"] * self.has_several_files)
        return {
            "shifted": [{key: shift[key] for key in shown} for shift in shifts],
            "swapped": bool(self.findings.swapped),
            "unequal_line_counts": bool(self.unequal_lines),
            **self.counts,
            "examples": self.examples,
        }


def examine(names: Sequence[Path], src: str, tgt: str, **settings: Any) -> Report:
    """`names` are two aligned files, their prefix, or one file with both sides."""
    reading = reading_of(src, tgt, **settings)
    if len(names) == 1:
        files = find_files(str(names[0]), reading.languages, Path.cwd(), given_in="the name")
    else:
        files = CorpusFiles.of_sides(" and ".join(map(str, names)), *names)
    with TemporaryDirectory() as scratch:
        return _examine(files, reading, Path(scratch))


def _examine(files: CorpusFiles, reading: Reading, scratch: Path) -> Report:
    languages, table, scores = (
        reading.languages,
        scratch / layout.RAW["train"],
        scratch / layout.SCORES,
    )
    params, rejected = (
        command_params(languages, {"filter.preset": PRESET}),
        scratch / layout.REJECTED,
    )
    unequal_lines = None

    def batches() -> Iterator[pl.DataFrame]:
        # Files of unequal length are the likeliest to be shifted, so what they share is examined.
        nonlocal unequal_lines
        try:
            yield from read_corpus(files, reading)
        except UnequalLinesError as error:
            unequal_lines = error

    write_table(table, in_full_batches(batches()))
    findings = audit_table(table, languages)
    cleaning.complete_tables(scratch, findings, Origins())
    cleaning.repair_table(params, scratch)
    cleaning.score_tables(params, scratch, trusted=[])
    verdicts = apply_rules(scores, *cleaning.read_filtering(params, PRESET, scores))
    tally, _ = divide(cleaning.repaired_pairs(scratch), verdicts, (scratch / layout.KEPT, rejected))
    several = any(origin != files.name for origin, _, _ in tally.counts)
    shown = ("src", "tgt", "line", *["origin"] * several)
    examples: dict[str, list[dict[str, Any]]] = {}
    for (_, reason), pairs in tally.examples.items():
        more = ({key: pair[key] for key in shown} for pair in pairs)
        examples[reason] = [*examples.get(reason, ()), *more][:EXAMPLES]
    return Report(languages, findings, tally.metrics(), examples, unequal_lines, several)
