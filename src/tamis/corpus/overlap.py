"""When a text gives a held-out line away. Every check for leaks goes by this module.

A line has several *keys*: one for all of it, one without its tags and its number in a list, and one
for each of its sentences. Two lines overlap if they share a key, or if a long key of one is inside
the other. Keys ignore case, spacing, punctuation and the values of numbers.

A model keeps only the hashes of its training lines' keys, so for it only a shared key can count.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.text.characters import containment
from tamis.text.keys import beyond_ascii, sentence_key, stable_hashes, without_numbers
from tamis.text.spans import TAG

Hashes = NDArray[np.uint64]

# A key with fewer letters says little, and counts only as much of a line.
MIN_TELLING_LETTERS, MIN_SHARE_OF_A_LINE = 20, 1 / 3
# A short key that this many lines have is a stock phrase, such as "Please try again later."
MIN_STOCK_BYTES, MAX_STOCK_LETTERS, MIN_STOCK_LINES = 4, 40, 5

# Tags, also escaped or in square brackets, and the codes that stand for a memory's tags.
_MARKUP = rf"{TAG}|&lt;/?\w+[^&]{{0,80}}&gt;|\[/?[a-z]+(?:=[^\]]*)?\]|\{{\d+\}}"
_BLOCK_TAG = r"(?i)</?(?:p|div|br|li|td|th|tr|h[1-6]|title|para|seg)\b[^<>]*>"
# As in "12. ", "2.1 The", "(b) " and "iv. ". The group is the first letter of the text itself.
_NUMBER = r"\d+(?:\.\d+)*"
_LIST_NUMBER = rf"^\W*(?:(?:{_NUMBER}|[a-zA-Z]|[ivxIVX]+)[.):\]]\W*\s|{_NUMBER}\W+(\p{{Lu}}))"
_SENTENCE_END = r"""[.!?…؟।:]["'”»)\]]*\s|[。！？：\n]"""
_MIGHT_HAVE_PARTS = rf"[<\[{{]|&lt;|(?:{_SENTENCE_END})."


def _letters(key: pl.Expr) -> pl.Expr:
    """A Chinese or Korean character says about as much as three letters."""
    dense = beyond_ascii(key).str.count_matches(r"[\p{Han}\p{Hangul}]").fill_null(0)
    return key.str.len_chars() + 2 * dense


_IS_TELLING = _letters(pl.col("key")) >= MIN_TELLING_LETTERS
_MAY_BE_STOCK = _letters(pl.col("key")) <= MAX_STOCK_LETTERS


def line_keys(texts: pl.Series, whole: pl.Series | None = None) -> pl.DataFrame:
    """Return each line's keys, as rows of its `line` number, a `key`, and whether that `is_whole`.

    `whole` has each line's `sentence_key`, if that is known already.
    """
    text, key = pl.col("text"), without_numbers(sentence_key("text"))
    lines = texts.to_frame("text").with_row_index("line")
    whole_key = key if whole is None else without_numbers(pl.lit(whole))
    whole_lines = lines.select("line", key=whole_key, is_whole=True).filter(pl.col("key") != "")

    bare = lines.filter(text.str.contains(_MIGHT_HAVE_PARTS) | text.str.contains(_LIST_NUMBER))
    without_markup = text.str.replace_all(_BLOCK_TAG, "\n").str.replace_all(_MARKUP, " ")
    bare = bare.with_columns(without_markup.str.replace(_LIST_NUMBER, "$1"))
    bare = bare.with_columns(key=key, is_whole=True)
    sentences = (
        bare.select(
            "line", text.str.replace_all(_SENTENCE_END, "\n").str.split("\n"), of_line="key"
        )
        .explode("text", empty_as_null=False)
        .with_columns(key=key, is_whole=False)
    )
    size, line_size = (pl.col(name).str.len_bytes() for name in ("key", "of_line"))
    sentences = sentences.filter(
        size < line_size, _IS_TELLING | (size >= MIN_SHARE_OF_A_LINE * line_size)
    )
    parts = pl.concat(each.select(whole_lines.columns) for each in (bare, sentences))
    return pl.concat([whole_lines, parts.filter(pl.col("key").str.contains(r"\p{L}"))])


class HeldOutLines:
    def __init__(self, texts: pl.Series) -> None:
        self._keys = line_keys(texts).group_by("key").agg(pl.col("is_whole").any())

    def overlap(self, texts: pl.Series, whole: pl.Series | None = None) -> NDArray[np.bool_]:
        """Return whether each text overlaps a held-out line. `whole` is as for `line_keys`.

        The texts themselves show which phrases are stock ones.
        """
        found = np.zeros(len(texts), bool)
        if self._keys.is_empty():
            return found
        own = line_keys(texts, whole)
        suspects = own.filter(pl.col("line").is_in(self._sharing(own, stock=[]).implode()))
        found[self._sharing(suspects, self._stock_phrases(suspects))] = True
        return found

    def _sharing(self, own: pl.DataFrame, stock: list[str]) -> pl.Series:
        """Return the lines that are held-out ones, or share a key with one that is not `stock`."""
        key, is_stock = pl.col("key"), pl.col("key").is_in(stock)
        rare = self._keys.filter(~is_stock)
        telling, most_ratio = rare.filter(_IS_TELLING)["key"], 1 / MIN_SHARE_OF_A_LINE
        _, has_one = containment(telling, own["key"], MIN_TELLING_LETTERS)
        uses, _ = containment(own["key"], telling, MIN_TELLING_LETTERS, most_ratio)
        is_a_part = pl.lit(pl.Series(uses > 0)) & _IS_TELLING & ~is_stock
        whole_lines = self._keys.filter("is_whole")["key"]
        is_same = key.is_in(rare["key"].implode()) | pl.col("is_whole") & key.is_in(
            whole_lines.implode()
        )
        return own.filter(is_same | is_a_part | pl.Series(has_one))["line"]

    def _stock_phrases(self, own: pl.DataFrame) -> list[str]:
        lines = own.filter("is_whole").unique("line", keep="last")["key"].unique()
        short = pl.concat(keys.filter(_MAY_BE_STOCK)["key"] for keys in (self._keys, own)).unique()
        uses, _ = containment(short, lines, MIN_STOCK_BYTES)
        return short.filter(uses >= MIN_STOCK_LINES).to_list()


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
    keys = pl.concat(line_keys(pairs[side]) for side in ("src", "tgt"))
    sentences = keys.filter(~pl.col("is_whole"), _MAY_BE_STOCK)
    stock = sentences.filter(pl.len().over("key") >= MIN_STOCK_LINES)["key"]
    keys = keys.filter(pl.col("is_whole") | ~pl.col("key").is_in(stock.implode()))
    return keys["line"].to_numpy(), stable_hashes(keys["key"], seed=0)
