"""Sentence keys, character counts and stems agree with plain forms of the same work."""

import re
import unicodedata
from itertools import product

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.text import keys
from tamis.text.characters import count_matching_characters
from tamis.text.stems import bag_stems

ANY_TEXTS = st.lists(
    st.text(st.characters(codec="utf-8") | st.sampled_from("aÉß Σ.猫😀İ"), max_size=30)
)


def plain_key(text):
    """Return a sentence's key, worked out with the standard library alone."""
    lowered = unicodedata.normalize("NFKC", text).lower().replace("ß", "ss").replace("ı", "i")
    kept = (c for c in lowered if unicodedata.category(c)[0] in "LMN" and c != "\u0307")
    return "".join(kept) or text


def keys_of(texts):
    table = pl.DataFrame({"src": pl.Series(texts, dtype=pl.String)})
    return table.select(keys.sentence_key("src"))


def test_the_keys_that_stored_hashes_rest_on_stay_as_they_are():
    usual = re.findall(f"[{keys._USUAL}]", "".join(map(chr, range(0x10000))))
    # Only the ends of the range of Chinese characters are tried.
    letters = [character for character in usual if not "\u4e10" < character < "\u9ff0"]
    texts = [*map("".join, product(letters, letters[::7])), "ΟΔΟΣ e\u0301 ﬁ", "Ａ😀", "…", ""]
    assert keys_of(texts).to_series().to_list() == list(map(plain_key, texts))


@given(ANY_TEXTS)
def test_any_characters_are_changed_and_counted_as_polars_would(texts):
    column = pl.Series("src", ["first", *texts])[1:]  # A slice starts inside Arrow's buffers.
    patterns = (" ", r"\p{Han}", r"\p{L}")
    expected = column.to_frame().select(keys._bare(pl.first()).replace("", None).fill_null(column))
    assert keys_of(texts).equals(expected)
    assert count_matching_characters(column, patterns).T.tolist() == [
        column.str.count_matches(pattern).to_list() for pattern in patterns
    ]


@pytest.mark.parametrize(
    ("first", "second", "stems", "shared"),
    [
        ("Économie, economy!", "E\u0301CONOMIQUE", 2, 1),
        ("abc123 12 (x", "abc 123", 5, 2),
        ("猫が好きです", "好猫", 5, 2),
        ("", "...", 0, 0),
        (" ".join(map(str, range(200))), "79 80", 80, 1),
    ],
)
def test_a_bag_has_each_stem_once_whatever_its_case_and_accents(first, second, stems, shared):
    one, other = bag_stems(pl.Series([first])), bag_stems(pl.Series([second]))
    assert (one.nnz, len(set(one.indices) & set(other.indices))) == (stems, shared)
