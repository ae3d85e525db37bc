"""Decide whether a text leaks a held-out line. Every check for leaks uses this module.

A *key* is a text normalised to ignore case, spacing, punctuation and the values of numbers. A line
has several keys: one for the whole line, one for the line without its tags and its list number
("2.", "(b)"), and one for each of its sentences. Two lines overlap if they share a key, or if a
long key of one line is a substring of a key of the other.

A model stores only the hashes of its training lines' keys. So a check against a model finds shared
keys, but not substrings.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.text.characters import containment
from tamis.text.keys import null_if_ascii, sentence_key, stable_hashes, without_numbers
from tamis.text.spans import TAG

Hashes = NDArray[np.uint64]

# A key with at least this many letters is *telling*: it is unlikely to occur in another line by
# chance.
MIN_TELLING_LETTERS = 20
# This threshold has two uses. A sentence that is too short to be telling gets a key of its own only
# if it makes up this share of its line. And a substring of a held-out key counts as an overlap only
# if it makes up this share of that key.
MIN_SHARE_OF_A_LINE = 1 / 3
# A short key that occurs in at least this many lines is a *stock phrase*. An example is "Please try
# again later."
MIN_STOCK_LINES = 5
# Only a key within these sizes can be a stock phrase.
MIN_STOCK_BYTES = 4
MAX_STOCK_LETTERS = 40

# This matches markup: <b>, &lt;b&gt;, [b], and the {1} that stands for a translation memory's tag.
_MARKUP = rf"{TAG}|&lt;/?\w+[^&]{{0,80}}&gt;|\[/?[a-z]+(?:=[^\]]*)?\]|\{{\d+\}}"
# These tags end a sentence.
_BLOCK_TAG = r"(?i)</?(?:p|div|br|li|td|th|tr|h[1-6]|title|para|seg)\b[^<>]*>"
_NUMBER = r"\d+(?:\.\d+)*"
# This matches a list number, as in "12. ", "2.1 The", "(b) " and "iv. ". In "2.1 The", the group
# captures the "T", so that it can be put back.
_LIST_NUMBER = rf"^\W*(?:(?:{_NUMBER}|[a-zA-Z]|[ivxIVX]+)[.):\]]\W*\s|{_NUMBER}\W+(\p{{Lu}}))"
_SENTENCE_END = r"""[.!?…؟।:]["'”»)\]]*\s|[。！？：\n]"""
# A line that does not match this has no markup, and only one sentence.
_MIGHT_HAVE_PARTS = rf"[<\[{{]|&lt;|(?:{_SENTENCE_END})."


def _letters(key: pl.Expr) -> pl.Expr:
    """Return a key's length in letters. A Chinese or Korean character counts as three letters."""
    dense = null_if_ascii(key).str.count_matches(r"[\p{Han}\p{Hangul}]").fill_null(0)
    return key.str.len_chars() + 2 * dense


_IS_TELLING = _letters(pl.col("key")) >= MIN_TELLING_LETTERS
_MAY_BE_STOCK = _letters(pl.col("key")) <= MAX_STOCK_LETTERS


def line_keys(texts: pl.Series, whole: pl.Series | None = None) -> pl.DataFrame:
    """Return a table with a row for each key of each text.

    Its columns are `line` (the text's index), `key`, and `is_whole`, which is false for the key of
    a single sentence of a longer line. To save time, pass each text's `sentence_key` as `whole` if
    it has been computed already.
    """
    text = pl.col("text")
    key = without_numbers(sentence_key("text"))
    lines = texts.to_frame("text").with_row_index("line")
    whole_key = key if whole is None else without_numbers(pl.lit(whole))
    whole_lines = lines.select("line", key=whole_key, is_whole=True).filter(pl.col("key") != "")

    # A bare line is a whole line without its markup and its list number.
    bare = lines.filter(text.str.contains(_MIGHT_HAVE_PARTS) | text.str.contains(_LIST_NUMBER))
    without_markup = text.str.replace_all(_BLOCK_TAG, "\n").str.replace_all(_MARKUP, " ")
    bare = bare.with_columns(without_markup.str.replace(_LIST_NUMBER, "$1"))
    bare = bare.with_columns(key=key, is_whole=True)

    split_text = text.str.replace_all(_SENTENCE_END, "\n").str.split("\n")
    sentences = (
        bare.select("line", split_text, key_of_line="key")
        .explode("text", empty_as_null=False)
        .with_columns(key=key, is_whole=False)
    )
    size = pl.col("key").str.len_bytes()
    line_size = pl.col("key_of_line").str.len_bytes()
    sentences = sentences.filter(
        size < line_size, _IS_TELLING | (size >= MIN_SHARE_OF_A_LINE * line_size)
    )

    parts = pl.concat([bare.select(whole_lines.columns), sentences.select(whole_lines.columns)])
    has_a_letter = pl.col("key").str.contains(r"\p{L}")
    return pl.concat([whole_lines, parts.filter(has_a_letter)])


class HeldOutLines:
    """This holds the keys of the held-out lines, and finds the texts that overlap them."""

    def __init__(self, texts: pl.Series) -> None:
        self._keys = line_keys(texts).group_by("key").agg(pl.col("is_whole").any())

    def overlap(self, texts: pl.Series, whole: pl.Series | None = None) -> NDArray[np.bool_]:
        """Return whether each text overlaps a held-out line. `whole` is as for `line_keys`.

        A short phrase that many of `texts` contain is a stock phrase, and sharing it is no overlap
        unless it is the whole of both lines.
        """
        overlaps = np.zeros(len(texts), bool)
        if self._keys.is_empty():
            return overlaps
        keys = line_keys(texts, whole)
        # The first pass finds all suspects. The second excuses those with only a stock phrase.
        suspect_lines = self._overlapping_lines(keys, stock_phrases=[])
        suspects = keys.filter(pl.col("line").is_in(suspect_lines.implode()))
        overlaps[self._overlapping_lines(suspects, self._stock_phrases(suspects))] = True
        return overlaps

    def _overlapping_lines(self, keys: pl.DataFrame, stock_phrases: list[str]) -> pl.Series:
        """Return the `line` value of each row of `keys` that overlaps a held-out line.

        A stock phrase counts only if it is the whole line, both in `keys` and in the held-out set.
        """
        key = pl.col("key")
        is_stock = key.is_in(stock_phrases)
        rare = self._keys.filter(~is_stock)
        telling = rare.filter(_IS_TELLING)["key"]

        _, contains_held_out = containment(telling, keys["key"], MIN_TELLING_LETTERS)
        max_ratio = 1 / MIN_SHARE_OF_A_LINE
        times_contained, _ = containment(keys["key"], telling, MIN_TELLING_LETTERS, max_ratio)
        is_inside_held_out = pl.lit(pl.Series(times_contained > 0)) & _IS_TELLING & ~is_stock

        whole_lines = self._keys.filter("is_whole")["key"]
        is_same_line = pl.col("is_whole") & key.is_in(whole_lines.implode())
        is_same = key.is_in(rare["key"].implode()) | is_same_line
        return keys.filter(is_same | is_inside_held_out | pl.Series(contains_held_out))["line"]

    def _stock_phrases(self, keys: pl.DataFrame) -> list[str]:
        """Return the short keys that occur in at least `MIN_STOCK_LINES` of the lines in `keys`.

        The candidates are the short keys of the held-out lines, and the short keys in `keys`.
        """
        lines = keys.filter("is_whole").unique("line", keep="last")["key"].unique()
        short = pl.concat(table.filter(_MAY_BE_STOCK)["key"] for table in (self._keys, keys))
        short = short.unique()
        times_contained, _ = containment(short, lines, MIN_STOCK_BYTES)
        return short.filter(times_contained >= MIN_STOCK_LINES).to_list()


def key_hashes(pairs: pl.DataFrame) -> Hashes:
    """Return the hashes of the keys of both sides. A model stores them instead of its corpus."""
    _, hashes = _hashed_keys(pairs)
    return hashes


def is_seen(pairs: pl.DataFrame, seen: Hashes) -> NDArray[np.bool_]:
    """Return whether each pair has a key whose hash is in `seen`, which must be sorted."""
    rows, hashes = _hashed_keys(pairs)
    is_pair_seen = np.zeros(pairs.height, bool)
    if len(seen):
        is_key_seen = seen.take(np.searchsorted(seen, hashes), mode="clip") == hashes
        is_pair_seen[rows[is_key_seen]] = True
    return is_pair_seen


def _hashed_keys(pairs: pl.DataFrame) -> tuple[NDArray[np.uint32], Hashes]:
    """Return two arrays: for each key of either side, its pair's row and the key's hash.

    The key of a single sentence is left out if it is a stock phrase.
    """
    keys = pl.concat(line_keys(pairs[side]) for side in ("src", "tgt"))
    short_sentences = keys.filter(~pl.col("is_whole"), _MAY_BE_STOCK)
    stock_phrases = short_sentences.filter(pl.len().over("key") >= MIN_STOCK_LINES)["key"]
    keys = keys.filter(pl.col("is_whole") | ~pl.col("key").is_in(stock_phrases.implode()))
    return keys["line"].to_numpy(), stable_hashes(keys["key"], seed=0)
