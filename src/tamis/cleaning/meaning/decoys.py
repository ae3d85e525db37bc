"""Make decoys: pairs that are wrong on purpose, in the ways that real corpora go wrong."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tamis.cleaning.noise import units_of
from tamis.text.stems import STEM_COLUMNS, bag_stems

# Each pair gets a decoy of both these kinds. The first has an unrelated target of about the same
# length. The second has the target that is most like the pair's real target.
UNRELATED, SIMILAR = "unrelated", "similar"
# A pair gets a decoy of each other kind with this probability.
OTHER_KINDS_SHARE = 0.5
# In this kind, a share of one side's words are replaced by another sentence's.
REPLACED = "replaced"
REPLACED_SHARE = 0.25
# A target whose cosine with the real target is above this may be another translation of the same
# source, so it is not used.
MAX_SIMILARITY = 0.7
# The most similar target is looked for among this many.
CANDIDATES = 3000


class _Decoy(NamedTuple):
    """A decoy is a wrong pair, with the kind of fault that it was given."""

    kind: str
    src: str
    tgt: str


def make_decoys(pairs: pl.DataFrame, pool: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Return decoys for the pairs, each with its `kind` and the `id` and `fold` of its pair.

    The similar targets are taken from the pairs in `pool`. A decoy's text is drawn from its pair's
    own cross-validation fold, so that the lexicon which judges the decoy has not seen that text.
    The exception is the kind "neighbour", which takes the pair's `next_tgt`.
    """
    draw = random.Random(seed)
    decoys = []
    for fold in pairs.sort("fold", pl.col("tgt").str.len_bytes(), "id").partition_by("fold"):
        candidates = pool.filter(fold=fold["fold"][0])["tgt"].head(CANDIDATES)
        rows = fold.with_columns(
            pl.col("tgt").shift(1).fill_null(pl.col("tgt").last()).alias(UNRELATED),
            _most_similar(fold["tgt"], candidates).alias(SIMILAR),
        ).to_dicts()
        for pair in rows:
            for decoy in _decoys_of(pair, draw.choice(rows), draw):
                if (decoy.src, decoy.tgt) != (pair["src"], pair["tgt"]):
                    decoys.append((decoy.src, decoy.tgt, decoy.kind, pair["id"], pair["fold"]))
    return pl.DataFrame(decoys, ["src", "tgt", "kind", "id", "fold"], orient="row")


def _decoys_of(
    pair: dict[str, str], other_pair: dict[str, str], draw: random.Random
) -> Iterator[_Decoy]:
    """Yield one pair's decoys. An edit that inserts words takes them from `other_pair`."""
    yield _Decoy(UNRELATED, pair["src"], pair[UNRELATED])
    yield _Decoy(SIMILAR, pair["src"], pair[SIMILAR])
    if draw.random() < OTHER_KINDS_SHARE:
        yield _Decoy("neighbour", pair["src"], pair["next_tgt"])
    for kind, edit in EDITS.items():
        if draw.random() < OTHER_KINDS_SHARE:
            side = draw.choice(("src", "tgt"))
            joiner, words = units_of(pair[side])
            _, other_words = units_of(other_pair[side])
            edited = pair | {side: joiner.join(edit(words, other_words, draw))}
            yield _Decoy(kind, edited["src"], edited["tgt"])


def _with_clause(words: list[str], others: list[str], draw: random.Random) -> list[str]:
    """Return the words with the end of another sentence after them, or its start before them."""
    size = max(2, int(len(words) * draw.uniform(0.3, 1)))
    return words + others[-size:] if draw.random() < 0.6 else others[:size] + words


def _without_clause(words: list[str], _: list[str], draw: random.Random) -> list[str]:
    """Return only the start or the end of the words, unless there are too few to cut."""
    size = int(len(words) * draw.uniform(0.3, 0.7))
    if not size or len(words) - size < 2:
        return words
    return words[:size] if draw.random() < 0.7 else words[-size:]


def _with_other_words(words: list[str], others: list[str], draw: random.Random) -> list[str]:
    """Return the words with some long ones replaced by long words of another sentence."""

    def longest_first(sentence: list[str]) -> list[int]:
        # Long words tend to carry the content. The order is blurred at random.
        return sorted(range(len(sentence)), key=lambda n: -len(sentence[n]) * draw.uniform(0.5, 1))

    places = longest_first(words)[: max(1, round(REPLACED_SHARE * len(words)))]
    edited = list(words)
    for place, other_place in zip(places, longest_first(others), strict=False):
        edited[place] = others[other_place]
    return edited


def _with_other_number(words: list[str], _: list[str], draw: random.Random) -> list[str]:
    """Return the words with their first number replaced by a random one, of no more digits."""

    def other_number(digits: re.Match[str]) -> str:
        return str(draw.randrange(10 ** len(digits[0])))

    return re.sub(r"\d{1,9}", other_number, "\n".join(words), count=1).split("\n")


# Each of these kinds of decoy edits the words of one side.
EDITS = {
    "added": _with_clause,
    "removed": _without_clause,
    REPLACED: _with_other_words,
    "number": _with_other_number,
}


def _most_similar(targets: pl.Series, others: pl.Series) -> pl.Series:
    """Return, for each target, the most similar of `others` that is not too similar.

    Similarity is the cosine of their bags of stems, with each stem weighted by its rarity.
    """
    bags = bag_stems(pl.concat([targets, others]))
    rarity = np.log(bags.shape[0] / np.bincount(bags.indices, minlength=STEM_COLUMNS)[bags.indices])
    bags.data = rarity.astype(np.float32)
    unit = cast(csr_array, bags / np.sqrt(bags.power(2).sum(1) + 1e-9)[:, None]).tocsr()
    similarity = (unit[: len(targets)] @ unit[len(targets) :].T).toarray()
    return others.gather(np.where(similarity > MAX_SIMILARITY, -1, similarity).argmax(1))
