"""Corrupt pairs on purpose, in the five ways of Khayrallah and Koehn (2018).

Only the changed targets are stored, so a corpus with no noise is not copied.
"""

import numpy as np
import polars as pl

from tamis.cleaning.settings import NoiseKind, NoiseSettings
from tamis.corpus.shards import Shard

NOISE_SCHEMA = pl.Schema({"row": pl.Int64(), "tgt": pl.String(), "noise": pl.String()})
# Keeps these draws apart from others that use the same seed.
STREAM = 1


def make_noise(shard: Shard, settings: NoiseSettings, seed: int) -> pl.DataFrame:
    random = np.random.default_rng([seed, STREAM, shard.number])
    sources, targets = (side.to_list() for side in shard.read(("src", "tgt")))
    changes = []
    for turn, row in enumerate(
        random.permutation(shard.size)[: shard.share(settings.rate)].tolist()
    ):
        kind = settings.kinds[turn % len(settings.kinds)]
        other = (row + int(random.integers(1, max(2, shard.size)))) % shard.size
        pair, partner = ((sources[n], targets[n]) for n in (row, other))
        target = _corrupt(kind, pair, partner, random)
        # What came out unchanged is not noise, and no filter could be blamed for keeping it.
        if target != targets[row]:
            changes.append((shard.start + row, target, kind))
    return pl.DataFrame(changes, NOISE_SCHEMA, orient="row").sort("row")


def _corrupt(
    kind: NoiseKind, pair: tuple[str, str], other: tuple[str, str], random: np.random.Generator
) -> str:
    source, target = pair
    match kind:
        case "misaligned":
            return other[1]
        case "wrong_language":
            return other[0]
        case "untranslated":
            return source
        case "misordered":
            return misorder(target, random)
        case "cut_short":
            joiner, units = units_of(target)
            return joiner.join(units[: 1 + int(random.integers(max(1, len(units) // 2)))])


def misorder(sentence: str, random: np.random.Generator) -> str:
    joiner, units = units_of(sentence)
    return joiner.join(units[n] for n in random.permutation(len(units)))


def units_of(sentence: str) -> tuple[str, list[str]]:
    """Its words and what joins them, or its characters if it has no space."""
    return (" ", sentence.split(" ")) if " " in sentence else ("", list(sentence))
