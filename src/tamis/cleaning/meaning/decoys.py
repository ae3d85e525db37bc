"""Pairs that are surely no translations, made to look like the faults of real corpora."""

import random
import re
from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tamis.cleaning.noise import units_of
from tamis.text.stems import STEM_COLUMNS, bag_stems

# Each pair gets a decoy of these two kinds, and this share of them one of each other kind.
UNRELATED, SIMILAR = "unrelated", "similar"
OTHER_KINDS_SHARE = 0.5
REPLACED = "replaced"
REPLACED_SHARE = 0.25
# A target that is more alike than this may well be another translation of the same source.
MAX_SIMILARITY = 0.7
CANDIDATES = 3000


def make_decoys(pairs: pl.DataFrame, pool: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each has its `kind`, and the `id` and `fold` of the pair that it was made from.

    Other targets come from the same fold, so that the lexicon has seen neither side.
    """
    draw, decoys = random.Random(seed), []
    for fold in pairs.sort("fold", pl.col("tgt").str.len_bytes(), "id").partition_by("fold"):
        others = pool.filter(fold=fold["fold"][0])["tgt"].head(CANDIDATES)
        fold = fold.with_columns(
            pl.col("tgt").shift(1).fill_null(pl.col("tgt").last()).alias(UNRELATED),
            _most_similar(fold["tgt"], others).alias(SIMILAR),
        )
        for pair in (rows := fold.to_dicts()):
            for kind, src, tgt in _of_pair(pair, draw.choice(rows), draw):
                if (src, tgt) != (pair["src"], pair["tgt"]):
                    decoys.append((src, tgt, kind, pair["id"], pair["fold"]))
    return pl.DataFrame(decoys, ["src", "tgt", "kind", "id", "fold"], orient="row")


def _of_pair(
    pair: dict[str, str], other: dict[str, str], draw: random.Random
) -> Iterator[tuple[str, str, str]]:
    yield from ((kind, pair["src"], pair[kind]) for kind in (UNRELATED, SIMILAR))
    if draw.random() < OTHER_KINDS_SHARE:
        yield "neighbour", pair["src"], pair["next_tgt"]
    for kind, edit in EDITS.items():
        if draw.random() < OTHER_KINDS_SHARE:
            side = draw.choice(("src", "tgt"))
            joiner, words = units_of(pair[side])
            edited = pair | {side: joiner.join(edit(words, units_of(other[side])[1], draw))}
            yield kind, edited["src"], edited["tgt"]


def _with_clause(words: list[str], others: list[str], draw: random.Random) -> list[str]:
    size = max(2, int(len(words) * draw.uniform(0.3, 1)))
    return words + others[-size:] if draw.random() < 0.6 else others[:size] + words


def _without_clause(words: list[str], _: list[str], draw: random.Random) -> list[str]:
    size = int(len(words) * draw.uniform(0.3, 0.7))
    if not size or len(words) - size < 2:
        return words
    return words[:size] if draw.random() < 0.7 else words[-size:]


def _with_other_words(words: list[str], others: list[str], draw: random.Random) -> list[str]:
    def content_first(some: list[str]) -> list[int]:
        return sorted(range(len(some)), key=lambda n: -len(some[n]) * draw.uniform(0.5, 1))

    places = content_first(words)[: max(1, round(REPLACED_SHARE * len(words)))]
    new = dict(zip(places, content_first(others), strict=False))
    return [others[new[n]] if n in new else word for n, word in enumerate(words)]


def _with_other_number(words: list[str], _: list[str], draw: random.Random) -> list[str]:
    def other(digits: re.Match[str]) -> str:
        return str(draw.randrange(10 ** len(digits[0])))

    return re.sub(r"\d{1,9}", other, "\n".join(words), count=1).split("\n")


EDITS = {
    "added": _with_clause,
    "removed": _without_clause,
    REPLACED: _with_other_words,
    "number": _with_other_number,
}


def _most_similar(targets: pl.Series, others: pl.Series) -> pl.Series:
    """By the cosine of their stems, weighted by rarity."""
    bags = bag_stems(pl.concat([targets, others]))
    rarity = np.log(bags.shape[0] / np.bincount(bags.indices, minlength=STEM_COLUMNS)[bags.indices])
    bags.data = rarity.astype(np.float32)
    unit = cast(csr_array, bags / np.sqrt(bags.power(2).sum(1) + 1e-9)[:, None]).tocsr()
    similarity = (unit[: len(targets)] @ unit[len(targets) :].T).toarray()
    return others.gather(np.where(similarity > MAX_SIMILARITY, -1, similarity).argmax(1))
