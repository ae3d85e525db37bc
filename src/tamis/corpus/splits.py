"""Hold valid and test sets out of a corpus that comes without them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.common.progress import say
from tamis.corpus.draws import DrawRecord
from tamis.corpus.settings import CorpusSettings
from tamis.corpus.shards import Shard, copy_rows, shards_of
from tamis.corpus.tables import HAS_BOTH_SIDES, counts_in
from tamis.errors import UserError
from tamis.executor.steps import Step, run_step
from tamis.text.keys import is_among, sentence_key, stable_hashes
from tamis.text.language_labels import same_language
from tamis.text.languages import Languages

HELD_OUT_SPLITS = ("valid", "test")
# This limits each side of a held-out pair. Computing perplexity needs a whole pair in memory at
# once, and the cost grows with the square of its length.
MAX_HELD_OUT_BYTES = 10_000
FITS_HELD_OUT = pl.all_horizontal(pl.col("src", "tgt").str.len_bytes() <= MAX_HELD_OUT_BYTES)
SCORABLE = FITS_HELD_OUT & HAS_BOTH_SIDES
# Pairs are drawn in groups that share a source sentence or, in the demo, an origin. One group may
# make up at most this share of a set, unless there is no smaller group.
MAX_GROUP_SHARE = 0.25
# A draw chooses among a *pool* of source sentences, with this many for each pair that it needs.
POOL_FACTOR = 20
# The pool has at least this many source sentences, if the corpus has that many.
MIN_POOL = 20_000
# This is the file in which a task leaves the hashes of its shard's sources.
HASHES = "hashes"
# `with_columns(**TURNED)` swaps the two sides of a table.
TURNED = {"src": pl.col("tgt"), "tgt": pl.col("src")}

# Such a function says which of the given pairs may be held out. It may fit statistics on all the
# given pairs to decide.
Checks = Callable[[pl.DataFrame, Languages], pl.Series]


def _drawn_direction(corpus: CorpusSettings) -> CorpusSettings:
    """Return the settings of the direction to draw in: from English, or else in alphabetical order.

    An en-fr and a fr-en run both draw in the direction en-fr, so that they hold out the same pairs.
    """
    codes = corpus.src, corpus.tgt
    first = min(codes, key=lambda code: (not same_language(code, "en"), code.lower()))
    return corpus if first == corpus.src else _turned(corpus)


def _turned(corpus: CorpusSettings) -> CorpusSettings:
    """Return the settings with the source and the target language swapped."""
    return replace(corpus, src=corpus.tgt, tgt=corpus.src)


def _without_plurals(pool: pl.DataFrame) -> pl.DataFrame:
    """Drop the forms of gettext plurals from a pool, unless they are most of it.

    The other forms of a plural would leak a held-out form, and they cannot be removed from
    training, since a model needs to see all forms.
    """
    others = pool.filter(counts_in(pool).is_null())
    return others if 2 * others.height >= pool.height else pool


class SourceDraw:
    """This chooses the rows of a table to hold out, or finds those that were chosen before.

    `unfit` is an expression that is true for pairs that must never be held out. A new draw also
    takes only pairs that pass `checks`.
    """

    def __init__(
        self,
        table: Path,
        corpus: CorpusSettings,
        unfit: pl.Expr,
        checks: Checks,
        record: DrawRecord,
    ) -> None:
        self._checks = checks
        # A recorded draw may have been made in either direction. The keys are the source languages.
        self._directions = {
            direction.src: _Direction(
                shards_of(table), direction, direction != corpus, unfit, record
            )
            for direction in (corpus, _turned(corpus))
        }
        self._for_new_draws = self._directions[_drawn_direction(corpus).src]

    def rows(self, splits: list[str]) -> dict[str, NDArray[np.int64]]:
        """Return each split's sorted row numbers. An earlier draw is reused where possible."""
        drawn: dict[str, pl.Series] = {}
        for split in splits:
            for direction in self._directions.values():
                recorded = direction.as_recorded(split)
                if recorded is not None:
                    drawn[split] = recorded["row"]
                    break
        missing = [split for split in splits if split not in drawn]
        if missing:
            direction = self._for_new_draws
            used_rows = [row for rows in drawn.values() for row in rows]
            pool = _without_plurals(direction.pool())
            passes_checks = self._checks(pool, direction.corpus)
            pool = pool.filter(passes_checks, ~pl.col("row").is_in(used_rows))
            for split in missing:
                drawn[split] = direction.draw(split, pool)["row"]
        return {split: np.sort(rows.to_numpy()) for split, rows in drawn.items()}


@dataclass(frozen=True)
class _Direction:
    """This draws pairs in one direction of the corpus, by the hashes of their source sentences.

    So a source's several translations stay together, and the order of the corpus plays no part.
    """

    _shards: list[Shard]
    corpus: CorpusSettings
    _is_turned: bool  # If this is true, this direction's source is the table's column `tgt`.
    _unfit: pl.Expr
    _record: DrawRecord

    @cached_property
    def _hashed(self) -> Step[int]:
        """Run the step that writes each shard's hashes and counts its pairs with both sides."""
        side = "tgt" if self._is_turned else "src"
        seed = self.corpus.seed

        def hash_sources(shard: Shard, task_folder: Path) -> int:
            pairs = shard.read(["src", "tgt"])
            keys = pairs.select(sentence_key(side)).to_series()
            stable_hashes(keys, seed).tofile(task_folder / HASHES)
            return pairs.select(HAS_BOTH_SIDES.sum()).item()

        return run_step("Drawing held-out pairs", hash_sources, self._shards)

    @cached_property
    def _size(self) -> int:
        """Return the number of pairs that a new set should have."""
        return self.corpus.held_out.size(sum(self._hashed))

    def _candidates(self, source_hashes: NDArray[np.uint64]) -> pl.DataFrame:
        """Return the distinct pairs with these sources that are fit to be held out.

        Three columns are added: `row` is the pair's index in the table, `source_hash` is the hash
        of its normalised source, and `exact` is the hash of its exact source and target.
        """
        # The task may be pickled for a worker, so it uses these local variables and not `self`.
        hashed = self._hashed
        is_turned = self._is_turned
        unfit = self._unfit
        seed = self.corpus.seed

        def find_in_shard(shard: Shard, _: Path) -> pl.DataFrame:
            hashes = np.fromfile(hashed.file(shard.number, HASHES), np.uint64)
            rows = np.flatnonzero(np.isin(hashes, source_hashes))
            pairs = copy_rows(shard.read(), rows)
            if is_turned:
                pairs = pairs.with_columns(**TURNED)
            exact = stable_hashes(pairs["src"] + "\n" + pairs["tgt"], seed)
            return (
                pairs.with_columns(row=shard.start + rows, source_hash=hashes[rows], exact=exact)
                .filter(SCORABLE, ~unfit)
                .filter(pl.col("exact").is_first_distinct())
            )

        candidates = pl.concat(run_step("Drawing held-out pairs", find_in_shard, self._shards))
        return candidates.filter(pl.col("exact").is_first_distinct())

    def pool(self) -> pl.DataFrame:
        """Return the pairs that a new draw chooses among: those with the lowest source hashes."""
        size = max(POOL_FACTOR * self._size, MIN_POOL)
        lowest = np.empty(0, np.uint64)
        for path in self._hashed.files(HASHES):
            hashes = np.fromfile(path, np.uint64)
            if len(lowest) == size:
                hashes = hashes[hashes < lowest[-1]]
            merged = pl.Series(np.append(lowest, hashes)).sort().unique(maintain_order=True)
            lowest = merged[:size].to_numpy()
        return self._candidates(lowest).sort("source_hash", "exact")

    def draw(self, split: str, pool: pl.DataFrame) -> pl.DataFrame:
        """Draw a new set from the pool, add it to the record, and return its pairs."""
        # The hash also assigns each source to one split, so that valid and test never share a
        # source.
        is_for_split = pl.col("source_hash") % len(HELD_OUT_SPLITS) == HELD_OUT_SPLITS.index(split)
        drawn = _first_groups(pool.filter(is_for_split), self._size)
        if drawn.is_empty():
            raise UserError(
                f"The corpus has too few different pairs that look like translations to hold out a "
                f"{split} set. Add pairs, or name files in corpus.files.{split}."
            )
        directions = self.corpus, _turned(self.corpus)
        if any(self._record.earlier(split, direction) for direction in directions):
            say(f"Note: this corpus lacks most of the earlier {split} set, and gets a new one.")
        self._record.add(split, self.corpus, drawn.select("source_hash", "exact").rows())
        return drawn

    def as_recorded(self, split: str) -> pl.DataFrame | None:
        """Return this corpus's pairs from an earlier draw of the split, or None if no draw fits.

        The first recorded draw is used of which at least half the pairs are still in the corpus.
        """
        for marks in self._record.earlier(split, self.corpus):
            schema = {"source_hash": pl.UInt64, "exact": pl.UInt64}
            recorded = pl.DataFrame(marks, schema, orient="row")
            candidates = self._candidates(recorded["source_hash"].to_numpy())
            unchanged = candidates.join(recorded, "exact", how="semi")
            # A pair whose translation was corrected is still held out.
            edited = recorded.join(unchanged, "exact", how="anti")
            others = candidates.join(unchanged, "exact", how="anti", maintain_order="left")
            corrected = others.filter(
                pl.col("source_hash").is_in(edited["source_hash"].implode()),
                pl.col("source_hash").is_first_distinct(),
            )
            held_out = pl.concat([unchanged, corrected])
            if 2 * held_out.height < recorded.height:
                continue  # This draw was from another corpus.
            if edited.height:
                say(
                    f"Note: {edited.height} of the {recorded.height} held-out {split} pairs were "
                    f"edited or removed. Scores on this set are not comparable with earlier ones."
                )
            if self._size > 4 * held_out.height:
                say(
                    f"Note: the {split} set stays at the {held_out.height} pairs that were drawn "
                    f"from a smaller corpus. Delete held-out.json for a new draw of {self._size:,}."
                )
            return held_out
        return None


def draw_by_origin(pairs: pl.DataFrame, corpus: CorpusSettings) -> dict[str, pl.DataFrame]:
    """Split the demo's pairs into valid, test and train, so that no origin is in two of them.

    In the demo, an origin is a component of Home Assistant. A held-out set has no repeated source,
    no pair whose target equals its source, and no sentence that is also in train.
    """
    direction = _drawn_direction(corpus)
    if direction != corpus:
        splits = draw_by_origin(pairs.with_columns(**TURNED), direction)
        return {split: table.with_columns(**TURNED) for split, table in splits.items()}
    size = corpus.held_out.size(pairs.height)
    # Here the groups that are drawn together are origins.
    pairs = pairs.with_columns(source_hash=stable_hashes(pairs["origin"], corpus.seed))
    candidates = pairs.filter(
        SCORABLE, ~_sentence_in_other_origin(), pl.col("src") != pl.col("tgt")
    ).filter(sentence_key("src").is_first_distinct())
    splits = {}
    for split in HELD_OUT_SPLITS:
        drawn = _first_groups(candidates, size)
        is_left = ~pl.col("origin").is_in(drawn["origin"].implode())
        pairs = pairs.filter(is_left)
        candidates = candidates.filter(is_left)
        splits[split] = drawn.drop("source_hash")
    splits["train"] = pairs.drop("source_hash")
    # The only leak that is still possible is a sentence that is a source here and a target in
    # train.
    in_train = is_among(splits["train"], sentence_key("src"), sentence_key("tgt"))
    for split in HELD_OUT_SPLITS:
        splits[split] = splits[split].filter(~in_train)
    if any(table.is_empty() for table in splits.values()):
        raise UserError(
            f"The demo has too few {corpus.src}-{corpus.tgt} pairs to hold out valid and test "
            "sets. Choose another language, or another corpus.preset."
        )
    return splits


def _sentence_in_other_origin() -> pl.Expr:
    """Return whether another origin has a pair's source as a source, or its target as a target."""
    origins = pl.col("origin").n_unique()
    return pl.any_horizontal(origins.over(sentence_key(side)) > 1 for side in ("src", "tgt"))


def _first_groups(candidates: pl.DataFrame, size: int) -> pl.DataFrame:
    """Take whole groups of pairs, from the lowest `source_hash` up, until `size` pairs are taken.

    A group is the pairs that share a `source_hash`. A group that is larger than `MAX_GROUP_SHARE`
    of `size` is skipped, unless no group is smaller.
    """
    group_size = pl.col("len")
    chosen = (
        candidates.group_by("source_hash")
        .len()
        .filter(group_size <= pl.max_horizontal(MAX_GROUP_SHARE * size, group_size.min()))
        .sort("source_hash")
        .filter(group_size.cum_sum() - group_size < size)
    )
    return candidates.filter(pl.col("source_hash").is_in(chosen["source_hash"].implode()))
