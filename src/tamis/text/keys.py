"""Reduce sentences to keys, so that two sentences with the same key count as the same one."""

from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.text.characters import Change, each_changed
from tamis.text.spans import PLACEHOLDER

# A text with only these characters can be keyed one character at a time, which is faster. It needs
# no Unicode normalisation, and no letter's lower case depends on the next letter.
_USUAL = r"\x00-\x7f\xa0-\xa7«-®°-³»\xc0-\u024f\u0400-\u0482–—‘-”…€、。\u4e00-\u9fff！（），：；？"


def sentence_key(side: str) -> pl.Expr:
    """Return each sentence of the column `side` without case, spacing and punctuation.

    A sentence that has nothing but spacing and punctuation is its own key.
    """
    text = pl.col(side)
    is_unusual = null_if_ascii(text).str.contains(f"[^{_USUAL}]").fill_null(False)
    key_if_usual = each_changed(pl.when(~is_unusual).then(text), _bare)
    key_if_unusual = _bare(pl.when(is_unusual).then(text))
    key = pl.coalesce(key_if_unusual, key_if_usual)
    return pl.coalesce(key.replace("", None), text)


def _bare(text: pl.Expr) -> pl.Expr:
    """Return only the text's letters, accents and digits, normalised and in lower case."""
    # Text in capitals does not tell ß from ss, nor Turkish ı from i, so those are merged.
    lower_case = text.str.normalize("NFKC").str.to_lowercase()
    folded = lower_case.str.replace_many(["ß", "ı", "\u0307"], ["ss", "i", ""])
    return folded.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "")


def template_key(side: str) -> pl.Expr:
    """Return each sentence's *template*: only its letters, in lower case, without placeholders.

    "Page 2" and "page 3." both have the template "page".
    """
    text = pl.col(side)
    might_have_placeholder = text.str.contains("[{%$]")
    prose = changed_where(might_have_placeholder, text, _without_placeholders)
    return each_changed(prose, _lower_case_letter)


def _without_placeholders(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(PLACEHOLDER, "")


def _lower_case_letter(character: pl.Expr) -> pl.Expr:
    """Return a letter or an accent in lower case, and an empty string for any other character."""
    return lowered(character).str.replace(r"[^\p{L}\p{M}]", "")


def lowered(character: pl.Expr) -> pl.Expr:
    """Return a single character in lower case.

    Both Greek sigmas become the same one, since a lone character does not show whether it ends a
    word.
    """
    return character.str.to_lowercase().str.replace("ς", "σ")


def changed_where(condition: pl.Expr, text: pl.Expr, change: Change) -> pl.Expr:
    """Apply `change` to the rows of `text` where `condition` holds, and keep the other rows.

    Polars evaluates both branches of a `when` for every row. To save that work, `change` gets a
    null in the other rows.
    """
    return pl.coalesce(change(pl.when(condition).then(text)), text)


def without_numbers(key: pl.Expr) -> pl.Expr:
    """Replace each number in a sentence key by 0.

    A model that has seen "Room 12 is free" knows "Room 7 is free" too, so they should have one key.
    """
    return key.str.replace_all(r"\d+", "0")


def null_if_ascii(text: pl.Expr, least_bytes: float = 1.0) -> pl.Expr:
    """Return the text if it has a non-ASCII character, and else null, which later searches skip.

    More exactly, a text is kept if it has over `least_bytes` UTF-8 bytes per character.
    """
    return pl.when(text.str.len_bytes() > least_bytes * text.str.len_chars()).then(text)


def has_digits(text: pl.Expr) -> pl.Expr:
    """Say whether each text has a digit of any script."""
    return text.str.contains("[0-9]") | null_if_ascii(text).str.contains(r"\d").fill_null(False)


def is_among(others: pl.DataFrame, *keys: pl.Expr) -> pl.Expr:
    """Say whether any of these sentence keys is on either side of a pair in `others`."""
    sides = pl.concat(others.select(sentence_key(side)).to_series() for side in ("src", "tgt"))
    known = sides.filter(sides != "").unique().implode()
    return pl.any_horizontal(key.is_in(known) for key in keys)


def stable_hashes(texts: pl.Series, seed: int) -> NDArray[np.uint64]:
    """Return a seeded 64-bit hash of each text.

    Unlike Polars' own hash, it is the same in every release.
    """
    seeded = (f"{seed} " + texts).cast(pl.Binary).to_list()
    digests = b"".join([blake2b(text, digest_size=8).digest() for text in seeded])
    return np.frombuffer(digests, ">u8").astype(np.uint64)
