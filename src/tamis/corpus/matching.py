"""When two sentences count as the same one."""

import hashlib
import zlib
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

# {name}, {{name}}, {0:.2f}, %s, %1$d and %(name)s. ASCII word boundaries are far quicker.
PLACEHOLDER = (
    r"\{+\s?[\w.]*(?::[^{}\s]*)?\s?\}+|(?-u:\B)%(?:\d+\$|\(\w+\))?(?:\.\d+)?l{0,2}[sdif](?-u:\b)"
)


def sentence_key(side: str) -> pl.Expr:
    """The sentence without case, spacing and punctuation, unless that is all it has."""
    text = pl.col(side)
    # Normalising is slow, and changes nothing that counts in Western European text.
    unusual = text.str.contains(r"[^\x00-\x7f\xa0«»\xc0-\xffŒœ–—‘-”]")
    normal = apply_where(unusual, text, lambda some: some.str.normalize("NFKC"))
    # Capitals lose the difference between ß and ss, and Turkish ones between ı and i.
    folded = normal.str.to_lowercase().str.replace_many(["ß", "ı", "\u0307"], ["ss", "i", ""])
    bare = _without(folded, r"[^\p{L}\p{M}\p{N}]+")
    return pl.when(bare == "").then(text).otherwise(bare)


def template_key(side: str) -> pl.Expr:
    """The sentence's letters alone, so that "Page 2" and "page 3." are one template."""
    text = pl.col(side).str.to_lowercase().str.replace_all(PLACEHOLDER, "")
    return _without(text, r"[^\p{L}\p{M}]+")


def apply_where(condition: pl.Expr, text: pl.Expr, change: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Polars works out both branches for every row, so the other rows give `change` no text."""
    changed = change(pl.when(condition).then(text).otherwise(pl.lit("")))
    return pl.when(condition).then(changed).otherwise(text)


def _without(text: pl.Expr, pattern: str) -> pl.Expr:
    # Most matches are spaces, and those go twice as fast without a regular expression.
    return text.str.replace_all(" ", "", literal=True).str.replace_all(pattern, "")


def without_numbers(key: pl.Expr) -> pl.Expr:
    """Of a sentence key. A model that has seen "Room 12 is free" knows "Room 7 is free" too."""
    return key.str.replace_all(r"\d+", "0")


def is_among(others: pl.DataFrame, *keys: pl.Expr) -> pl.Expr:
    """Whether any of these sentence keys is on either side of a pair in `others`."""
    return _is_in(others, sentence_key, keys)


def leaks_from(held_out: pl.DataFrame, *keys: pl.Expr) -> pl.Expr:
    """The same, whatever numbers the sentences have."""
    masked = tuple(map(without_numbers, keys))
    return _is_in(held_out, lambda side: without_numbers(sentence_key(side)), masked)


def _is_in(
    others: pl.DataFrame, key_of: Callable[[str], pl.Expr], keys: tuple[pl.Expr, ...]
) -> pl.Expr:
    sides = pl.concat(others.select(key_of(side)).to_series() for side in ("src", "tgt"))
    known = sides.filter(sides != "").unique().implode()
    return pl.any_horizontal(key.is_in(known) for key in keys)


def leak_hashes(pairs: pl.DataFrame) -> NDArray[np.uint64]:
    """[pairs, sides]. Sentences have the same one if `leaks_from` takes them for the same."""
    keys = pairs.select(without_numbers(sentence_key(side)) for side in ("src", "tgt"))
    return np.column_stack([stable_hashes(side, seed=0) for side in keys])


def checksums(texts: pl.Series) -> NDArray[np.int64]:
    """A quick hash of 32 bits that, unlike Polars' own, is the same in every release."""
    return np.fromiter(map(zlib.crc32, texts.cast(pl.Binary).to_list()), np.int64, len(texts))


def stable_hashes(texts: pl.Series, seed: int) -> NDArray[np.uint64]:
    return np.fromiter((seeded_hash(text, seed) for text in texts.to_list()), np.uint64, len(texts))


def seeded_hash(text: str, seed: int) -> int:
    """A seeded hash that, unlike Polars' own, is the same in every release."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest())
