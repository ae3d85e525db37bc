"""Corrupt pairs on purpose, in the five ways of Khayrallah and Koehn (2018).

Only the changed targets are stored, so a corpus with no noise is not copied.
"""

import numpy as np
import polars as pl

from tamis.cleaning.settings import NoiseKind, NoiseSettings
from tamis.corpus.shards import Shard

NOISE_SCHEMA = pl.Schema({"row": pl.Int64(), "tgt": pl.String(), "noise": pl.String()})
# This is mixed into the seed, so that the draws are independent of others with the same seed.
STREAM = 1


def make_noise(shard: Shard, settings: NoiseSettings, seed: int) -> pl.DataFrame:
    """Corrupt a random share of a shard's targets, and return the changed rows.

    The kinds of noise take turns. The result has the form of `NOISE_SCHEMA`.
    """
    random = np.random.default_rng([seed, STREAM, shard.number])
    pairs = shard.read(("src", "tgt"))
    sources, targets = pairs["src"].to_list(), pairs["tgt"].to_list()
    chosen_rows = random.permutation(shard.size)[: shard.share(settings.rate)].tolist()
    changes = []
    for turn, row in enumerate(chosen_rows):
        kind = settings.kinds[turn % len(settings.kinds)]
        other_row = (row + int(random.integers(1, max(2, shard.size)))) % shard.size
        pair = sources[row], targets[row]
        other_pair = sources[other_row], targets[other_row]
        target = _corrupt(kind, pair, other_pair, random)
        # A target that came out unchanged is not noise, so a filter is right to keep it.
        if target != targets[row]:
            changes.append((shard.start + row, target, kind))
    return pl.DataFrame(changes, NOISE_SCHEMA, orient="row").sort("row")


def _corrupt(
    kind: NoiseKind, pair: tuple[str, str], other_pair: tuple[str, str], random: np.random.Generator
) -> str:
    """Return a faulty target for `pair`. Some kinds of noise take it from `other_pair`."""
    source, target = pair
    other_source, other_target = other_pair
    match kind:
        case "misaligned":
            return other_target
        case "wrong_language":
            return other_source
        case "untranslated":
            return source
        case "misordered":
            return misorder(target, random)
        case "cut_short":
            joiner, units = units_of(target)
            kept_units = 1 + int(random.integers(max(1, len(units) // 2)))
            return joiner.join(units[:kept_units])


def misorder(sentence: str, random: np.random.Generator) -> str:
    """Return the sentence with its words shuffled, or its characters if it has no space."""
    joiner, units = units_of(sentence)
    return joiner.join(units[n] for n in random.permutation(len(units)))


def units_of(sentence: str) -> tuple[str, list[str]]:
    """Return a separator and the sentence's words, or "" and its characters if it has no space."""
    if " " in sentence:
        return " ", sentence.split(" ")
    return "", list(sentence)
