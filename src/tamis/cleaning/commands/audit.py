"""Audit a corpus outside the pipeline, and try the strict filter on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tamis.cleaning import driver
from tamis.cleaning.audit.findings import Findings, audit_table
from tamis.cleaning.commands.params import command_params, reading_of
from tamis.cleaning.filtering import EXAMPLES, Tally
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
    """A report has the audit's findings on a corpus, and what the strict filter would drop."""

    languages: Languages
    findings: Findings
    counts: dict[str, Any]  # These have the form of metrics/filter.json.
    examples: dict[str, list[dict[str, Any]]]  # Each reason has its first few dropped pairs.
    unequal_lines: UnequalLinesError | None
    has_several_files: bool

    def as_json(self) -> dict[str, Any]:
        """Return the report as `tamis audit --json` prints it."""
        keys = ["first_line", "last_line", "offset"]
        if self.has_several_files:
            keys.append("origin")
        shifts = [{key: getattr(shift, key) for key in keys} for shift in self.findings.shifted]
        return {
            "shifted": shifts,
            "swapped": bool(self.findings.swapped),
            "unequal_line_counts": bool(self.unequal_lines),
            **self.counts,
            "examples": self.examples,
        }


def examine(names: Sequence[Path], src: str, tgt: str, **settings: Any) -> Report:
    """Audit a corpus, try the strict filter on it, and return the report.

    `names` has two aligned files, their common prefix, or one file with both sides. `settings` has
    fields of `ReadingSettings`, such as the encoding.
    """
    reading = reading_of(src, tgt, **settings)
    if len(names) == 1:
        files = find_files(str(names[0]), reading.languages, Path.cwd(), given_in="the name")
    else:
        files = CorpusFiles.of_sides(" and ".join(map(str, names)), *names)
    with TemporaryDirectory() as folder:
        return _examine(files, reading, Path(folder))


def _examine(files: CorpusFiles, reading: Reading, folder: Path) -> Report:
    """Lay the corpus out in an empty folder, and run the driver's steps on it."""
    languages = reading.languages
    params = command_params(languages, {"filter.preset": PRESET})
    # Shifted pairs are reported as dropped, even in a project that keeps them.
    params.override("audit.action", "drop")

    table = folder / layout.RAW["train"]
    unequal_lines = _write_common_lines(files, reading, table)
    findings = audit_table(table, languages)
    driver.complete_tables(folder, findings, Origins())
    driver.repair_table(params, folder)
    driver.score_tables(params, folder, trusted=[])
    tally = driver.filter_by_rules(
        params,
        folder,
        driver.repaired_pairs(folder),
        folder / layout.SCORES,
        corpus_filters={},
        outputs=(folder / layout.KEPT, folder / layout.REJECTED),
    )
    has_several_files = any(origin != files.name for origin, _, _ in tally.counts)
    examples = _examples_by_reason(tally, with_origins=has_several_files)
    return Report(languages, findings, tally.metrics(), examples, unequal_lines, has_several_files)


def _write_common_lines(
    files: CorpusFiles, reading: Reading, table: Path
) -> UnequalLinesError | None:
    """Write the corpus to a table. Return the error if its files differ in length, or else None.

    Files of unequal length are the likeliest to be shifted. So the error is not raised, and the
    lines that both files have are written for the audit.
    """
    unequal_lines = None

    def batches() -> Iterator[pl.DataFrame]:
        nonlocal unequal_lines
        try:
            yield from read_corpus(files, reading)
        except UnequalLinesError as error:
            unequal_lines = error

    write_table(table, in_full_batches(batches()))
    return unequal_lines


def _examples_by_reason(tally: Tally, with_origins: bool) -> dict[str, list[dict[str, Any]]]:
    """Return the first few dropped pairs for each reason, over all files."""
    keys = ["src", "tgt", "line"]
    if with_origins:
        keys.append("origin")
    examples: dict[str, list[dict[str, Any]]] = {}
    for (_, reason), pairs in tally.examples.items():
        examples.setdefault(reason, []).extend({key: pair[key] for key in keys} for pair in pairs)
    return {reason: pairs[:EXAMPLES] for reason, pairs in examples.items()}
