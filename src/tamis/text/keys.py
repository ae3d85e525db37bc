"""When two sentences count as the same one."""

from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.text.characters import Change, each_changed
from tamis.text.spans import PLACEHOLDER

# Text with only these needs no normalising, and no letter's case depends on the next letter.
_USUAL = r"\x00-\x7f\xa0-\xa7«-®°-³»\xc0-\u024f\u0400-\u0482–—‘-”…€、。\u4e00-\u9fff！（），：；？"


def sentence_key(side: str) -> pl.Expr:
    """The sentence without case, spacing and punctuation, unless that is all it has."""
    text = pl.col(side)
    is_unusual = beyond_ascii(text).str.contains(f"[^{_USUAL}]").fill_null(False)
    usual = each_changed(pl.when(~is_unusual).then(text), _bare)
    bare = pl.coalesce(_bare(pl.when(is_unusual).then(text)), usual)
    return pl.coalesce(bare.replace("", None), text)


def _bare(text: pl.Expr) -> pl.Expr:
    # Capitals lose the difference between ß and ss, and Turkish ones between ı and i.
    lowered = text.str.normalize("NFKC").str.to_lowercase()
    folded = lowered.str.replace_many(["ß", "ı", "\u0307"], ["ss", "i", ""])
    return folded.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "")


def template_key(side: str) -> pl.Expr:
    """The sentence's letters alone, so that "Page 2" and "page 3." are one template."""
    text = pl.col(side)
    might_have = text.str.contains("[{%$]")
    return each_changed(changed_where(might_have, text, _without_placeholders), _letters)


def _without_placeholders(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(PLACEHOLDER, "")


def _letters(text: pl.Expr) -> pl.Expr:
    return lowered(text).str.replace(r"[^\p{L}\p{M}]", "")


def lowered(character: pl.Expr) -> pl.Expr:
    """Alone, a sigma does not know that it ends a word."""
    return character.str.to_lowercase().str.replace("ς", "σ")


def changed_where(condition: pl.Expr, text: pl.Expr, change: Change) -> pl.Expr:
    """Polars works out both branches for every row, so the other rows give `change` a null."""
    return pl.coalesce(change(pl.when(condition).then(text)), text)


def without_numbers(key: pl.Expr) -> pl.Expr:
    """Of a sentence key. A model that has seen "Room 12 is free" knows "Room 7 is free" too."""
    return key.str.replace_all(r"\d+", "0")


def beyond_ascii(text: pl.Expr, least_bytes: float = 1.0) -> pl.Expr:
    """Null where the text has no more bytes a character than this, so that no search reads it."""
    return pl.when(text.str.len_bytes() > least_bytes * text.str.len_chars()).then(text)


def has_digits(text: pl.Expr) -> pl.Expr:
    return text.str.contains("[0-9]") | beyond_ascii(text).str.contains(r"\d").fill_null(False)


def is_among(others: pl.DataFrame, *keys: pl.Expr) -> pl.Expr:
    """Say whether any of these sentence keys is on either side of a pair in `others`."""
    sides = pl.concat(others.select(sentence_key(side)).to_series() for side in ("src", "tgt"))
    known = sides.filter(sides != "").unique().implode()
    return pl.any_horizontal(key.is_in(known) for key in keys)


def stable_hashes(texts: pl.Series, seed: int) -> NDArray[np.uint64]:
    """A seeded hash that, unlike Polars' own, is the same in every release."""
    seeded = (f"{seed} " + texts).cast(pl.Binary).to_list()
    digests = b"".join([blake2b(text, digest_size=8).digest() for text in seeded])
    return np.frombuffer(digests, ">u8").astype(np.uint64)
