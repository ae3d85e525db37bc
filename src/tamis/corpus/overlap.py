"""When a text gives a held-out line away. Every check for leaks goes by this module.

A line has several *keys*: one for all of it, one without its tags and its number in a list, and one
for each of its sentences. Two lines overlap if they share a key, or if a long key of one is inside
the other. Keys ignore case, spacing, punctuation and the values of numbers.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.corpus.characters import containment
from tamis.corpus.matching import sentence_key, stable_hashes, without_numbers
from tamis.corpus.spans import TAG

Hashes = NDArray[np.uint64]

# A shorter key may be a stock phrase such as "Thank you", and counts only as much of a line.
MIN_TELLING_BYTES, MIN_SHARE_OF_A_LINE = 20, 1 / 3

# As in "12. ", "2.1 The", "(b) " and "iv. ". The group is the first letter of the text itself.
_LIST_NUMBER = (
    r"^\W*(?:(?:\d+(?:\.\d+)*|[a-zA-Z]|[ivxIVX]+)[.):\]]\W*\s|\d+(?:\.\d+)*\W*\s(\p{Lu}))"
)
_SENTENCE_END = r"""[.!?…؟।]["'”»)\]]*\s|[。！？]"""


def line_keys(texts: pl.Series, whole: pl.Series | None = None) -> pl.DataFrame:
    """Return each line's keys, as rows of its `line` number and a `key`.

    `whole` has each line's `sentence_key`, if that is known already.
    """
    text, key = pl.col("text"), without_numbers(sentence_key("text"))
    lines = texts.to_frame("text").with_row_index("line")
    whole_key = key if whole is None else without_numbers(pl.lit(whole))
    whole_lines = lines.select("line", key=whole_key)

    has_parts = text.str.contains(f"<|(?:{_SENTENCE_END}).") | text.str.contains(_LIST_NUMBER)
    bare = lines.filter(has_parts).with_columns(
        text.str.replace_all(TAG, " ").str.replace(_LIST_NUMBER, "$1")
    )
    bare = bare.with_columns(key=key).with_columns(line_bytes=pl.col("key").str.len_bytes())
    sentences = (
        bare.with_columns(text.str.replace_all(_SENTENCE_END, "\n").str.split("\n"))
        .explode("text", empty_as_null=False)
        .with_columns(key=key)
    )
    size = pl.col("key").str.len_bytes()
    is_telling = (size >= MIN_TELLING_BYTES) | (size >= MIN_SHARE_OF_A_LINE * pl.col("line_bytes"))
    parts = pl.concat([bare, sentences.filter(is_telling)]).select("line", "key")
    parts = parts.filter(pl.col("key").str.contains(r"\p{L}"))
    return pl.concat([whole_lines.filter(pl.col("key") != ""), parts])


class HeldOutLines:
    def __init__(self, texts: pl.Series) -> None:
        self._keys = line_keys(texts)["key"].unique().rechunk()

    def overlap(self, texts: pl.Series, whole: pl.Series | None = None) -> NDArray[np.bool_]:
        """Return whether each text overlaps a held-out line. `whole` is as for `line_keys`."""
        found = np.zeros(len(texts), bool)
        if self._keys.is_empty():
            return found
        lines, keys = line_keys(texts, whole)
        _, has_one = containment(self._keys, keys, MIN_TELLING_BYTES)
        is_a_part, _ = containment(keys, self._keys, MIN_TELLING_BYTES, 1 / MIN_SHARE_OF_A_LINE)
        is_same = keys.is_in(self._keys.implode()).to_numpy()
        found[lines.to_numpy()[is_same | has_one | is_a_part]] = True
        return found


def key_hashes(pairs: pl.DataFrame) -> Hashes:
    """Return the hashes of all keys of both sides. A model keeps those in the place of its text."""
    return _hashed_keys(pairs)[1]


def is_seen(pairs: pl.DataFrame, seen: Hashes) -> NDArray[np.bool_]:
    """Return whether each pair has a key whose hash is among the sorted ones in `seen`."""
    rows, hashes = _hashed_keys(pairs)
    found = np.zeros(pairs.height, bool)
    if len(seen):
        found[rows[seen.take(np.searchsorted(seen, hashes), mode="clip") == hashes]] = True
    return found


def _hashed_keys(pairs: pl.DataFrame) -> tuple[NDArray[np.uint32], Hashes]:
    rows, keys = pl.concat(line_keys(pairs[side]) for side in ("src", "tgt"))
    return rows.to_numpy(), stable_hashes(keys, seed=0)
