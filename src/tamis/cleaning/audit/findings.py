"""Find shifted lines and swapped sides: faults of a whole file, which no single pair shows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from tamis.cleaning.audit.edges import sharpen_edges
from tamis.cleaning.audit.shifts import find_runs, outline
from tamis.cleaning.identifiers import identifiable_text, identify, plain_code
from tamis.common.files import read_json, write_json
from tamis.corpus.shards import Shard, shards_of
from tamis.executor.steps import Step, run_step
from tamis.text.languages import Languages

# In each shard, about this many pairs of each origin (a corpus, or one of its files) have their
# languages identified.
IDENTIFIED_PAIRS = 100
# Each identified sentence votes: it is in its own side's language, the other side's, or neither.
OWN_LANGUAGE, OTHER_LANGUAGE, NEITHER_LANGUAGE = 1, -1, 0
# An origin is swapped if the votes for the other side's language reach this number,
MIN_SWAP_VOTES = 4
# and this multiple of the votes for the own side's language,
SWAP_MAJORITY = 3
# and this share of all votes. The share is under a half, since only one of the two languages may be
# identifiable.
MIN_SWAP_SHARE = 0.35
# A message lists at most this many shifted runs.
LISTED_RUNS = 5
# One task searches this many shards for shifts.
SEARCHED_SHARDS = 10
# A task writes its shard's outlines to a file of this name.
OUTLINES = "outlines"

# These are numbers of sentences by origin and vote.
Votes = Counter[tuple[str, int]]


@dataclass(frozen=True)
class Shift:
    """A shift is a run of lines in one origin whose translations all stand on other lines."""

    origin: str
    first_line: int
    last_line: int
    offset: int  # Source line n is translated by target line n + offset.
    pairs: int

    def __str__(self) -> str:
        partner = f"n - {-self.offset}" if self.offset < 0 else f"n + {self.offset}"
        return (
            f"{self.origin}, lines {self.first_line} to {self.last_line}: shifted with offset "
            f"{self.offset} (source line n goes with target line {partner})"
        )


@dataclass(frozen=True)
class Findings:
    """The findings on a table are its shifted runs, and the origins whose sides are swapped."""

    shifted: list[Shift] = field(default_factory=list)
    swapped: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the findings from a file that `write` made."""
        stored = read_json(path)
        return cls([Shift(**shift) for shift in stored["shifted"]], stored["swapped"])

    def write(self, path: Path) -> None:
        """Write the findings as JSON."""
        write_json(path, asdict(self))

    @property
    def shifted_pairs(self) -> int:
        """Return the number of pairs in all shifted runs."""
        return sum(shift.pairs for shift in self.shifted)

    def in_shifted_run(self) -> pl.Expr:
        """Return an expression that says, by `origin` and `line`, whether a pair is shifted."""
        bounds_by_origin: dict[str, list[int]] = {}
        for shift in self.shifted:
            bounds = bounds_by_origin.setdefault(shift.origin, [])
            bounds += [shift.first_line, shift.last_line + 1]
        is_inside = []
        for origin, bounds in bounds_by_origin.items():
            # Runs are in order and apart, so a line inside one has passed an odd number of bounds.
            passed = pl.lit(pl.Series(bounds)).search_sorted(pl.col("line"), side="right")
            is_inside.append((pl.col("origin") == origin) & (passed % 2 == 1))
        # `line` is never null, so the first term is always false. It is there to give a value for
        # each row even if there are no runs.
        return pl.any_horizontal(pl.col("line").is_null(), *is_inside)

    def describe(self, languages: Languages, limit: int | None = LISTED_RUNS) -> list[str]:
        """Return a line of text for each swapped origin, and for up to `limit` shifted runs."""
        swap = f"the sides are swapped (it goes from {languages.tgt} to {languages.src})"
        lines = [f"{origin}: {swap}" for origin in self.swapped]
        lines += [str(shift) for shift in self.shifted[:limit]]
        if limit and len(self.shifted) > limit:
            lines.append(f"and {len(self.shifted) - limit:,} more shifted runs")
        return lines


def audit_table(table: Path, languages: Languages) -> Findings:
    """Return the shifted runs and the swapped origins of a table of pairs.

    The table must hold each origin whole, in the order of its lines.
    """

    def survey(shard: Shard, task_folder: Path) -> Votes:
        pairs = shard.read()
        outlines = pairs.select("origin", "line", *outline("src"), *outline("tgt"))
        outlines = outlines.cast({"origin": pl.Enum(pairs["origin"].unique())})
        outlines.write_ipc(task_folder / OUTLINES)
        return Counter(_language_votes(pairs, languages))

    shards = shards_of(table)
    surveyed = run_step("Auditing pairs", survey, shards)
    votes: Votes = Counter()
    for shard_votes in surveyed:
        votes.update(shard_votes)

    def search(first_shard: int, _: object) -> list[tuple[int, Shift]]:
        return list(_shifts_from(first_shard, shards, surveyed))

    searched = run_step("Looking for shifts", search, range(0, len(shards), SEARCHED_SHARDS))
    shifted = _joined(located for task_result in searched for located in task_result)
    return Findings(shifted, _swapped_origins(votes))


def _language_votes(pairs: pl.DataFrame, languages: Languages) -> Iterator[tuple[str, int]]:
    """Identify a sample of each origin's sentences, and yield the origin and vote of each."""
    src_code, tgt_code = plain_code(languages.src), plain_code(languages.tgt)
    if src_code == tgt_code:
        return
    step = (pl.len() // IDENTIFIED_PAIRS).clip(1)
    sample = pairs.filter((pl.int_range(pl.len()) % step == 0).over("origin"))
    for side, own_code, other_code in (("src", src_code, tgt_code), ("tgt", tgt_code, src_code)):
        for origin, text in zip(sample["origin"], identifiable_text(sample[side]), strict=True):
            if not text:
                continue
            language = identify(text)
            if language and language == own_code:
                yield origin, OWN_LANGUAGE
            elif language and language == other_code:
                yield origin, OTHER_LANGUAGE
            else:
                yield origin, NEITHER_LANGUAGE


def _swapped_origins(votes: Votes) -> list[str]:
    """Return the origins whose sentences are mostly in the language of the other side."""
    swapped = []
    for origin in dict.fromkeys(origin for origin, _ in votes):
        right = votes[origin, OWN_LANGUAGE]
        wrong = votes[origin, OTHER_LANGUAGE]
        total = right + wrong + votes[origin, NEITHER_LANGUAGE]
        if wrong >= max(MIN_SWAP_VOTES, SWAP_MAJORITY * right, MIN_SWAP_SHARE * total):
            swapped.append(origin)
    return swapped


def _shifts_from(
    first_shard: int, shards: list[Shard], surveyed: Step[Any]
) -> Iterator[tuple[int, Shift]]:
    """Yield the shifts in one task's shards, each with the table's row at which it starts.

    One more shard is read before and after the task's shards, to show how a run goes on. The runs
    are then cut to the task's own rows.
    """
    own_shards = shards[first_shard : first_shard + SEARCHED_SHARDS]
    own_start = own_shards[0].start
    own_end = own_shards[-1].start + own_shards[-1].size
    read_shards = shards[max(0, first_shard - 1) : first_shard + SEARCHED_SHARDS + 1]

    parts_by_origin: dict[str, list[pl.DataFrame]] = {}
    for shard in read_shards:
        outlines = pl.read_ipc(surveyed.file(shard.number, OUTLINES).read_bytes())
        parts = outlines.partition_by("origin", as_dict=True, include_key=False)
        for (name,), part in parts.items():
            parts_by_origin.setdefault(str(name), []).append(part)

    start = read_shards[0].start  # The origin's outlines start at this row of the table.
    for origin, origin_parts in parts_by_origin.items():
        outlines = pl.concat(origin_parts)
        if start < own_end and start + outlines.height > own_start:
            for run in sharpen_edges(find_runs(outlines), read_shards, start, outlines.height):
                first = max(run.first, own_start - start)
                last = min(run.last, own_end - start - 1)
                if first <= last:
                    first_line, last_line = outlines["line"][first], outlines["line"][last]
                    shift = Shift(origin, first_line, last_line, run.offset, last - first + 1)
                    yield start + first, shift
        start += outlines.height


def _joined(located: Iterable[tuple[int, Shift]]) -> list[Shift]:
    """Return the shifts, with the parts of each run that was cut between two tasks joined.

    `located` has each shift with the table's row at which it starts.
    """
    shifts: list[Shift] = []
    previous_end = -1
    for row, shift in located:
        if (
            row == previous_end
            and shift.origin == shifts[-1].origin
            and shift.offset == shifts[-1].offset
        ):
            pairs = shifts[-1].pairs + shift.pairs
            shifts[-1] = replace(shifts[-1], last_line=shift.last_line, pairs=pairs)
        else:
            shifts.append(shift)
        previous_end = row + shift.pairs
    return shifts
