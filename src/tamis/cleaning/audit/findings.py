"""Faults of a whole file, which no rule on single pairs can name: shifted lines, swapped sides."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from tamis.cleaning.audit.edges import sharpen_edges
from tamis.cleaning.audit.held_out import HeldOutAudit
from tamis.cleaning.audit.shifts import find_runs, outline
from tamis.cleaning.identifiers import identifiable_text, identify, plain_code
from tamis.cleaning.settings import AuditSettings
from tamis.common.files import read_json, write_json
from tamis.common.findings import note_finding
from tamis.common.progress import say
from tamis.corpus.shards import Shard, shards_of
from tamis.corpus.tables import count_rows, read_table
from tamis.errors import UserError
from tamis.executor.steps import Step, run_step
from tamis.text.languages import Languages

# Of each origin in each batch, for telling its languages.
IDENTIFIED_PAIRS = 100
MIN_SWAP_VOTES = 4
SWAP_MAJORITY = 3
# Under a half, since only one of the two languages may be identifiable.
MIN_SWAP_SHARE = 0.35
LISTED_RUNS = 5
OUTLINES, SEARCHED_SHARDS = "outlines", 10


@dataclass(frozen=True)
class Shift:
    origin: str
    first_line: int
    last_line: int
    offset: int  # source line n is translated by target line n + offset
    pairs: int

    def __str__(self) -> str:
        partner = f"n - {-self.offset}" if self.offset < 0 else f"n + {self.offset}"
        return (
            f"{self.origin}, lines {self.first_line} to {self.last_line}: shifted with offset "
            f"{self.offset} (source line n goes with target line {partner})"
        )


@dataclass(frozen=True)
class Findings:
    shifted: list[Shift] = field(default_factory=list)
    swapped: list[str] = field(default_factory=list)  # origins

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_json(path)
        return cls([Shift(**shift) for shift in stored["shifted"]], stored["swapped"])

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    def in_shifted_run(self) -> pl.Expr:
        by_origin: dict[str, list[int]] = {}
        for shift in self.shifted:
            by_origin.setdefault(shift.origin, []).extend([shift.first_line, shift.last_line + 1])
        # Runs are in order and apart, so a line inside one has passed an odd number of ends.
        inside = [
            (pl.col("origin") == origin)
            & (pl.lit(pl.Series(ends)).search_sorted(pl.col("line"), side="right") % 2 == 1)
            for origin, ends in by_origin.items()
        ]
        return pl.any_horizontal(pl.col("line").is_null(), *inside)

    def describe(self, languages: Languages, limit: int | None = LISTED_RUNS) -> list[str]:
        swap = f"the sides are swapped (it goes from {languages.tgt} to {languages.src})"
        lines = [f"{origin}: {swap}" for origin in self.swapped]
        lines += map(str, self.shifted[:limit])
        if limit and (more := self.shifted[limit:]):
            lines.append(f"and {len(more):,} more shifted runs")
        return lines


def audit_table(table: Path, languages: Languages) -> Findings:
    """The table must hold each origin whole, in the order of its lines."""

    def survey(shard: Shard, own: Path) -> Counter[tuple[str, int]]:
        pairs = shard.read()
        outlines = pairs.select("origin", "line", *outline("src"), *outline("tgt"))
        outlines.cast({"origin": pl.Enum(pairs["origin"].unique())}).write_ipc(own / OUTLINES)
        return Counter(_language_votes(pairs, languages))

    shards = shards_of(table)
    surveyed, votes = run_step("Auditing pairs", survey, shards), Counter[tuple[str, int]]()
    for cast in surveyed:
        votes.update(cast)
    swapped = []
    for origin in dict.fromkeys(origin for origin, _ in votes):
        right, wrong = votes[origin, 1], votes[origin, -1]
        needed = max(SWAP_MAJORITY * right, MIN_SWAP_SHARE * (right + wrong + votes[origin, 0]))
        swapped += [origin] * (wrong >= max(MIN_SWAP_VOTES, needed))

    def search(first: int, _: object) -> list[tuple[int, Shift]]:
        return list(_shifts_from(first, shards, surveyed))

    shifted: list[Shift] = []
    end = -1
    for found in run_step("Looking for shifts", search, range(0, len(shards), SEARCHED_SHARDS)):
        for row, shift in found:
            goes_on, end = row == end, row + shift.pairs
            if goes_on and (shifted[-1].origin, shifted[-1].offset) == (shift.origin, shift.offset):
                start = shifted.pop()
                shift = replace(shift, first_line=start.first_line, pairs=start.pairs + shift.pairs)
            shifted.append(shift)
    return Findings(shifted, swapped)


def _shifts_from(
    first: int, shards: list[Shard], surveyed: Step[Any]
) -> Iterator[tuple[int, Shift]]:
    """In some shards, each with its first row. Their neighbours show how a run goes on."""
    own = shards[first : first + SEARCHED_SHARDS]
    around = shards[max(0, first - 1) : first + SEARCHED_SHARDS + 1]
    low, high, start = own[0].start, own[-1].start + own[-1].size, around[0].start
    parts: dict[str, list[pl.DataFrame]] = {}
    for shard in around:
        outlines = pl.read_ipc(surveyed.file(shard.number, OUTLINES).read_bytes())
        for (origin,), part in outlines.partition_by(
            "origin", as_dict=True, include_key=False
        ).items():
            parts.setdefault(str(origin), []).append(part)
    for origin, some in parts.items():
        part = pl.concat(some)
        if start < high and start + part.height > low:
            runs = sharpen_edges(find_runs(part), around, start, part.height)
            for run in runs:
                top, bottom = max(run.first, low - start), min(run.last, high - start - 1)
                if top <= bottom:
                    lines = part["line"][top], part["line"][bottom]
                    yield start + top, Shift(origin, *lines, run.offset, bottom - top + 1)
        start += part.height


def _language_votes(pairs: pl.DataFrame, languages: Languages) -> Iterable[tuple[str, int]]:
    """1 for a sentence in its own side's language, -1 for one in the other side's, else 0."""
    step = (pl.len() // IDENTIFIED_PAIRS).clip(1)
    sample = pairs.filter((pl.int_range(pl.len()) % step == 0).over("origin"))
    codes = (plain_code(languages.src), plain_code(languages.tgt))
    if codes[0] == codes[1]:
        return
    for side, (expected, other) in (("src", codes), ("tgt", codes[::-1])):
        for origin, text in zip(sample["origin"], identifiable_text(sample[side]), strict=True):
            if text:
                found = identify(text)
                yield origin, {expected: 1, other: -1}.get(found, 0) if found else 0


def audit_splits(
    tables: dict[str, Path], settings: AuditSettings, languages: Languages
) -> Findings:
    """Audit every split, and return what was found in the training set."""
    found, held_out = {}, HeldOutAudit(tables["train"], languages)
    for split, table in tables.items():
        found[split] = findings = audit_table(table, languages)
        is_explained = pl.col("origin").is_in(findings.swapped) | findings.in_shifted_run()
        unsound: list[str] = []
        if split != "train":
            unsound += held_out.faults(read_table(table).filter(~is_explained))
        _refuse_faults(findings, unsound, split, count_rows(table), settings, languages)
        for line in findings.describe(languages) + unsound:
            say(f"Audit: {line}.")
        for fault in _faults_in_brief(findings, unsound, split == "train", settings):
            note_finding(f"audit of {split}", f"The audit found that the {split} set has {fault}.")
    return found["train"]


def _faults_in_brief(
    findings: Findings, unsound: list[str], is_train: bool, settings: AuditSettings
) -> Iterator[str]:
    if shifted := sum(shift.pairs for shift in findings.shifted):
        fate = "dropped" if is_train and settings.action != "keep" else "kept"
        yield f"{shifted:,} shifted pairs, which were {fate}"
    if findings.swapped:
        yield "a file whose sides are swapped"
    if unsound:
        yield "lines in another language or in another order"


def _refuse_faults(
    findings: Findings,
    unsound: list[str],
    split: str,
    pairs: int,
    settings: AuditSettings,
    languages: Languages,
) -> None:
    """Stop at swapped sides, at much shifted training data, and at any fault in a held-out set."""
    shifted = sum(shift.pairs for shift in findings.shifted)
    allowed = settings.max_shifted_share * pairs if split == "train" else 0
    # Nothing is ever dropped from a held-out set, so `drop` cannot excuse a fault there.
    may_stop = settings.action == "stop" or (settings.action == "drop" and split != "train")
    if may_stop and (findings.swapped or shifted > allowed or unsound):
        share = f" ({shifted / pairs:.1%} of its pairs are shifted)" if shifted else ""
        remedies = {
            "Mend the shifted lines, or set audit.action to drop (go on without the shifted "
            "training pairs) or keep (train on the data as it is).": shifted > allowed,
            "For the swapped sides, exchange corpus.src and corpus.tgt, or the two files' names. "
            "For a table, set corpus.files.src_column=2 and tgt_column=1.": findings.swapped,
            "No score on this set would mean anything. Name the right files, or if these are "
            "right, set audit.action to keep.": unsound,
        }
        raise UserError(
            f"The {split} set failed the audit{share}.\n"
            + "".join(f"  {line}\n" for line in findings.describe(languages) + unsound)
            + "\n".join(remedy for remedy, applies in remedies.items() if applies)
        )
