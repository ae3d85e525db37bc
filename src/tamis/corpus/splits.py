"""Hold valid and test sets out of a corpus that comes without them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.common.progress import say
from tamis.corpus.draws import DrawRecord
from tamis.corpus.settings import CorpusSettings
from tamis.corpus.shards import Shard, shards_of, taken
from tamis.corpus.tables import HAS_BOTH_SIDES, counts_in
from tamis.errors import UserError
from tamis.executor.steps import Step, run_step
from tamis.text.keys import is_among, sentence_key, stable_hashes
from tamis.text.language_labels import same_language
from tamis.text.languages import Languages

HELD_OUT_SPLITS = ("valid", "test")
# Perplexity needs a whole pair in memory at once, at a cost that grows with its square.
MAX_HELD_OUT_BYTES = 10_000
FITS_HELD_OUT = pl.all_horizontal(pl.col("src", "tgt").str.len_bytes() <= MAX_HELD_OUT_BYTES)
SCORABLE = FITS_HELD_OUT & HAS_BOTH_SIDES
# No one source or component may make up more of a set than this.
MAX_GROUP_SHARE = 0.25
# The sources that a draw chooses among, for each pair that it needs, and at least.
POOL_FACTOR = 20
MIN_POOL = 20_000
HASHES = "hashes"
TURNED = {"src": pl.col("tgt"), "tgt": pl.col("src")}

# Says which of the pairs may be held out. It may learn from them all.
Checks = Callable[[pl.DataFrame, Languages], pl.Series]


def _drawn_direction(corpus: CorpusSettings) -> CorpusSettings:
    """Both directions draw as one of them does, so that they hold out the same pairs."""
    codes = corpus.src, corpus.tgt
    first = min(codes, key=lambda code: (not same_language(code, "en"), code.lower()))
    return corpus if first == corpus.src else _turned(corpus)


def _turned(corpus: CorpusSettings) -> CorpusSettings:
    return replace(corpus, src=corpus.tgt, tgt=corpus.src)


def _without_plurals(pool: pl.DataFrame) -> pl.DataFrame:
    """A plural's other forms would give a held-out one away, and a model needs them all."""
    others = pool.filter(counts_in(pool).is_null())
    return others if 2 * others.height >= pool.height else pool


class SourceDraw:
    """`unfit` pairs are never held out, and a new draw takes only those that pass `checks`."""

    def __init__(
        self,
        table: Path,
        corpus: CorpusSettings,
        unfit: pl.Expr,
        checks: Checks,
        record: DrawRecord,
    ) -> None:
        self._checks = checks
        self._directions = {
            direction.src: _Direction(
                shards_of(table), direction, direction != corpus, unfit, record
            )
            for direction in (corpus, _turned(corpus))
        }
        self._afresh = self._directions[_drawn_direction(corpus).src]

    def rows(self, splits: list[str]) -> dict[str, NDArray[np.int64]]:
        """Sorted numbers of the rows to hold out: those of an earlier draw, if there was one."""
        drawn: dict[str, pl.Series] = {}
        for split in splits:
            recorded = (direction.as_recorded(split) for direction in self._directions.values())
            for pairs in islice((pairs for pairs in recorded if pairs is not None), 1):
                drawn[split] = pairs["row"]
        if missing := [split for split in splits if split not in drawn]:
            taken = [row for rows in drawn.values() for row in rows]
            pool = _without_plurals(self._afresh.pool())
            pool = pool.filter(self._checks(pool, self._afresh.corpus), ~pl.col("row").is_in(taken))
            drawn |= {split: self._afresh.draw(split, pool)["row"] for split in missing}
        return {split: np.sort(rows.to_numpy()) for split, rows in drawn.items()}


@dataclass(frozen=True)
class _Direction:
    """Draws by source sentence, so that a source's several translations stay together.

    A source's own text decides whether it is drawn, so the order of the corpus plays no part.
    """

    _shards: list[Shard]
    corpus: CorpusSettings
    _is_turned: bool
    _unfit: pl.Expr
    _record: DrawRecord

    @cached_property
    def _hashed(self) -> Step[int]:
        """Write each shard's hashes, and count its pairs that have both sides."""
        side, seed = "tgt" if self._is_turned else "src", self.corpus.seed

        def hash_sources(shard: Shard, own: Path) -> int:
            pairs = shard.read(["src", "tgt"])
            stable_hashes(pairs.select(sentence_key(side)).to_series(), seed).tofile(own / HASHES)
            return pairs.select(HAS_BOTH_SIDES.sum()).item()

        return run_step("Drawing held-out pairs", hash_sources, self._shards)

    @cached_property
    def _size(self) -> int:
        return self.corpus.held_out.size(sum(self._hashed))

    def _candidates(self, source_hashes: NDArray[np.uint64]) -> pl.DataFrame:
        hashed, is_turned, unfit, seed = (
            self._hashed,
            self._is_turned,
            self._unfit,
            self.corpus.seed,
        )

        def find(shard: Shard, _: object) -> pl.DataFrame:
            hashes = np.fromfile(hashed.file(shard.number, HASHES), np.uint64)
            rows = np.flatnonzero(np.isin(hashes, source_hashes))
            pairs = taken(shard.read(), rows)
            pairs = pairs.with_columns(**TURNED) if is_turned else pairs
            exact = stable_hashes(pairs["src"] + "\n" + pairs["tgt"], seed)
            return (
                pairs.with_columns(row=shard.start + rows, source_hash=hashes[rows], exact=exact)
                .filter(SCORABLE, ~unfit)
                .filter(pl.col("exact").is_first_distinct())
            )

        found = pl.concat(run_step("Drawing held-out pairs", find, self._shards))
        return found.filter(pl.col("exact").is_first_distinct())

    def pool(self) -> pl.DataFrame:
        size, lowest = max(POOL_FACTOR * self._size, MIN_POOL), np.empty(0, np.uint64)
        for hashes in (np.fromfile(path, np.uint64) for path in self._hashed.files(HASHES)):
            lower = hashes[hashes < lowest[-1]] if len(lowest) == size else hashes
            lowest = (
                pl.Series(np.append(lowest, lower))
                .sort()
                .unique(maintain_order=True)[:size]
                .to_numpy()
            )
        return self._candidates(lowest).sort("source_hash", "exact")

    def draw(self, split: str, pool: pl.DataFrame) -> pl.DataFrame:
        in_draw = pl.col("source_hash") % len(HELD_OUT_SPLITS) == HELD_OUT_SPLITS.index(split)
        drawn = _first_groups(pool.filter(in_draw), self._size)
        if drawn.is_empty():
            raise UserError(
                f"The corpus has too few different pairs that look like translations to hold out a "
                f"{split} set. Add pairs, or name files in corpus.files.{split}."
            )
        if any(self._record.earlier(split, way) for way in (self.corpus, _turned(self.corpus))):
            say(f"Note: this corpus lacks most of the earlier {split} set, and gets a new one.")
        self._record.add(split, self.corpus, drawn.select("source_hash", "exact").rows())
        return drawn

    def as_recorded(self, split: str) -> pl.DataFrame | None:
        for marks in self._record.earlier(split, self.corpus):
            schema = {"source_hash": pl.UInt64, "exact": pl.UInt64}
            recorded = pl.DataFrame(marks, schema, orient="row")
            candidates = self._candidates(recorded["source_hash"].to_numpy())
            same = candidates.join(recorded, "exact", how="semi")
            # A pair whose translation was corrected is still held out.
            edited = recorded.join(same, "exact", how="anti")
            stand_ins = candidates.join(same, "exact", how="anti", maintain_order="left").filter(
                pl.col("source_hash").is_in(edited["source_hash"].implode()),
                pl.col("source_hash").is_first_distinct(),
            )
            found = pl.concat([same, stand_ins])
            if 2 * found.height < recorded.height:
                continue  # a draw from another corpus
            if edited.height:
                say(
                    f"Note: {edited.height} of the {recorded.height} held-out {split} pairs were "
                    f"edited or removed. Scores on this set are not comparable with earlier ones."
                )
            if self._size > 4 * found.height:
                say(
                    f"Note: the {split} set stays at the {found.height} pairs that were drawn from "
                    f"a smaller corpus. Delete held-out.json for a new draw of {self._size:,}."
                )
            return found
        return None


def draw_by_origin(pairs: pl.DataFrame, corpus: CorpusSettings) -> dict[str, pl.DataFrame]:
    """Split by whole origins. Held-out pairs are new, distinct and really translated."""
    if (direction := _drawn_direction(corpus)) != corpus:
        splits = draw_by_origin(pairs.with_columns(**TURNED), direction)
        return {split: table.with_columns(**TURNED) for split, table in splits.items()}
    size = corpus.held_out.size(pairs.height)
    pairs = pairs.with_columns(source_hash=stable_hashes(pairs["origin"], corpus.seed))
    fresh = pairs.filter(
        SCORABLE, ~_sentence_in_other_origin(), pl.col("src") != pl.col("tgt")
    ).filter(sentence_key("src").is_first_distinct())
    splits = {}
    for split in HELD_OUT_SPLITS:
        drawn = _first_groups(fresh, size)
        is_left = ~pl.col("origin").is_in(drawn["origin"].implode())
        pairs, fresh = pairs.filter(is_left), fresh.filter(is_left)
        splits[split] = drawn.drop("source_hash")
    splits["train"] = pairs.drop("source_hash")
    # What is left to catch here is a source that another origin has as a target.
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
    origins = pl.col("origin").n_unique()
    return pl.any_horizontal(origins.over(sentence_key(side)) > 1 for side in ("src", "tgt"))


def _first_groups(candidates: pl.DataFrame, size: int) -> pl.DataFrame:
    """The groups with the lowest source_hashes, until they hold `size` pairs."""
    group_size = pl.col("len")
    chosen = (
        candidates.group_by("source_hash")
        .len()
        .filter(group_size <= pl.max_horizontal(MAX_GROUP_SHARE * size, group_size.min()))
        .sort("source_hash")
        .filter(group_size.cum_sum() - group_size < size)
    )
    return candidates.filter(pl.col("source_hash").is_in(chosen["source_hash"].implode()))
