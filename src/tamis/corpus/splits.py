"""Hold valid and test sets out of a corpus that comes without them."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.corpus.draws import DrawRecord
from tamis.corpus.matching import is_among, lottery_number, sentence_key
from tamis.corpus.settings import CorpusSettings
from tamis.corpus.tables import count_rows, read_batches, read_numbered
from tamis.errors import UserError
from tamis.progress import Progress, say

HELD_OUT_SPLITS = ("valid", "test")
# Perplexity needs a whole pair in memory at once, at a cost that grows with its square.
MAX_HELD_OUT_BYTES = 10_000
FITS_HELD_OUT = pl.all_horizontal(pl.col("src", "tgt").str.len_bytes() <= MAX_HELD_OUT_BYTES)
SCORABLE = FITS_HELD_OUT & pl.all_horizontal(pl.col("src", "tgt") != "")
# No one source or component may make up more of a set than this.
MAX_GROUP_SHARE = 0.25


class SourceDraw:
    """Draws by source sentence, so that a source's several translations stay together.

    A source's own text decides whether it is drawn, so the order of the corpus plays no part.
    """

    def __init__(
        self, table: Path, corpus: CorpusSettings, unfit: pl.Expr, record: DrawRecord
    ) -> None:
        self._table, self._corpus, self._unfit, self._record = table, corpus, unfit, record

    def rows(self, split: str) -> NDArray[np.int64]:
        """Sorted numbers of the rows to hold out: those of an earlier draw, if there was one."""
        drawn = self._as_recorded(split)
        if drawn is None:
            drawn = self._afresh(split)
            self._record.add(split, self._corpus, drawn.select("ticket", "exact").rows())
        return np.sort(drawn["row"].to_numpy())

    @cached_property
    def _tickets(self) -> NDArray[np.uint64]:
        with Progress("Drawing held-out pairs", count_rows(self._table)) as progress:
            tickets = []
            for batch in read_batches(self._table, ["src"]):
                tickets.append(self._lottery(batch.select(sentence_key("src")).to_series()))
                progress.advance(batch.height)
        return np.concatenate(tickets)

    def _lottery(self, texts: pl.Series) -> NDArray[np.uint64]:
        numbers = (lottery_number(text, self._corpus.seed) for text in texts)
        return np.fromiter(numbers, np.uint64, len(texts))

    def _candidates(self, tickets: NDArray[np.uint64]) -> pl.DataFrame:
        rows = np.flatnonzero(pl.Series(self._tickets).is_in(pl.Series(tickets).implode()))
        pairs = pl.concat(read_numbered(self._table, rows))
        exact = self._lottery(pairs["src"] + "\n" + pairs["tgt"])
        return (
            pairs.with_columns(row=rows, ticket=self._tickets[rows], exact=exact)
            .filter(SCORABLE, ~self._unfit)
            .filter(pl.col("exact").is_first_distinct())
        )

    def _afresh(self, split: str) -> pl.DataFrame:
        tickets = self._tickets
        size = self._corpus.held_out.size(len(tickets))
        in_draw = tickets % len(HELD_OUT_SPLITS) == HELD_OUT_SPLITS.index(split)
        # Ten times what is needed leaves room for the groups that turn out unfit.
        drawn = _first_groups(self._candidates(np.unique(tickets[in_draw])[: 10 * size]), size)
        if drawn.is_empty():
            raise UserError(
                f"The corpus has too few different pairs with text on both sides to hold out a "
                f"{split} set. Add pairs, or name files in corpus.files.{split}."
            )
        return drawn

    def _as_recorded(self, split: str) -> pl.DataFrame | None:
        earlier = self._record.earlier(split, self._corpus)
        for marks in earlier:
            schema = {"ticket": pl.UInt64, "exact": pl.UInt64}
            recorded = pl.DataFrame(marks, schema, orient="row")
            candidates = self._candidates(recorded["ticket"].to_numpy())
            same = candidates.join(recorded, "exact", how="semi")
            # A pair whose translation was corrected is still held out.
            edited = recorded.join(same, "exact", how="anti")
            stand_ins = candidates.join(same, "exact", how="anti", maintain_order="left").filter(
                pl.col("ticket").is_in(edited["ticket"].implode()),
                pl.col("ticket").is_first_distinct(),
            )
            found = pl.concat([same, stand_ins])
            if 2 * found.height < recorded.height:
                continue  # a draw from another corpus
            if edited.height:
                say(
                    f"Note: {edited.height} of the {recorded.height} held-out {split} pairs were "
                    f"edited or removed. Scores on this set are not comparable with earlier ones."
                )
            if (possible := self._corpus.held_out.size(len(self._tickets))) > 4 * found.height:
                say(
                    f"Note: the {split} set stays at the {found.height} pairs that were drawn from "
                    f"a smaller corpus. Delete held-out.json for a new draw of {possible:,}."
                )
            return found
        if earlier:
            say(f"Note: this corpus lacks most of the earlier {split} set, and gets a new one.")
        return None


def draw_by_origin(pairs: pl.DataFrame, corpus: CorpusSettings) -> dict[str, pl.DataFrame]:
    """Split by whole origins. Held-out pairs are new, distinct and really translated."""
    size = corpus.held_out.size(pairs.height)
    tickets = {origin: lottery_number(origin, corpus.seed) for origin in pairs["origin"].unique()}
    pairs = pairs.with_columns(
        ticket=pl.col("origin").replace_strict(tickets, return_dtype=pl.UInt64)
    )
    fresh = pairs.filter(
        SCORABLE, ~_sentence_in_other_origin(), pl.col("src") != pl.col("tgt")
    ).filter(sentence_key("src").is_first_distinct())
    splits = {}
    for split in HELD_OUT_SPLITS:
        drawn = _first_groups(fresh, size)
        is_left = ~pl.col("origin").is_in(drawn["origin"].implode())
        pairs, fresh = pairs.filter(is_left), fresh.filter(is_left)
        splits[split] = drawn.drop("ticket")
    splits["train"] = pairs.drop("ticket")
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
    return pl.any_horizontal(
        pl.col("origin").n_unique().over(sentence_key(side)) > 1 for side in ("src", "tgt")
    )


def _first_groups(candidates: pl.DataFrame, size: int) -> pl.DataFrame:
    """The groups with the lowest tickets, until they hold `size` pairs."""
    group_size = pl.col("len")
    chosen = (
        candidates.group_by("ticket")
        .len()
        .filter(group_size <= pl.max_horizontal(MAX_GROUP_SHARE * size, group_size.min()))
        .sort("ticket")
        .filter(group_size.cum_sum() - group_size < size)
    )
    return candidates.filter(pl.col("ticket").is_in(chosen["ticket"].implode()))
