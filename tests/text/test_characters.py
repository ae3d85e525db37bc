"""The kernels for text and for the lexicon, against plain forms of the same."""

import re
import unicodedata
from collections import Counter, defaultdict
from io import BufferedReader, BytesIO
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.cleaning import lexicon
from tamis.cleaning.measures import language, repetition
from tamis.errors import UserError
from tamis.text import keys as matching
from tamis.text import lines as text_module
from tamis.text.characters import counts_of
from tamis.text.stems import bag_stems, bag_words
from tests.support.toy import natural_pairs, toy_pairs

ANY_TEXTS = st.lists(
    st.text(st.characters(codec="utf-8") | st.sampled_from("aÉß Σ.猫😀İ"), max_size=30)
)


def plain_key(text):
    lowered = unicodedata.normalize("NFKC", text).lower().replace("ß", "ss").replace("ı", "i")
    kept = (c for c in lowered if unicodedata.category(c)[0] in "LMN" and c != "\u0307")
    return "".join(kept) or text


def keys_of(texts):
    return pl.DataFrame({"src": pl.Series(texts, dtype=pl.String)}).select(
        matching.sentence_key("src")
    )


def test_the_keys_that_stored_hashes_rest_on_stay_as_they_are():
    usual = re.findall(f"[{matching._USUAL}]", "".join(map(chr, range(0x10000))))
    letters = [character for character in usual if not "\u4e10" < character < "\u9ff0"]
    texts = [*map("".join, product(letters, letters[::7])), "ΟΔΟΣ e\u0301 ﬁ", "Ａ😀", "…", ""]
    assert keys_of(texts).to_series().to_list() == list(map(plain_key, texts))


@given(ANY_TEXTS)
def test_any_characters_are_changed_and_counted_as_polars_would(texts):
    column, patterns = pl.Series("src", ["first", *texts])[1:], (" ", r"\p{Han}", r"\p{L}")
    wanted = column.to_frame().select(
        matching._bare(pl.first()).replace("", None).fill_null(column)
    )
    assert keys_of(texts).equals(wanted)
    assert counts_of(column, patterns).T.tolist() == [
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
def test_stems(first, second, stems, shared):
    one, other = bag_stems(pl.Series([first])), bag_stems(pl.Series([second]))
    assert (one.nnz, len(set(one.indices) & set(other.indices))) == (stems, shared)
    assert lexicon.shared_weight(one, other, np.ones(one.shape[1], "f4")).tolist() == [shared]


def plain_chances(given_bags, explained_bags):
    frequency = Counter(stem for bag in explained_bags for stem in bag)
    chances = defaultdict(lambda: 1e-3)
    for _ in range(lexicon.ITERATIONS):
        counts, totals = Counter(), Counter()
        for bag, others in zip(given_bags, explained_bags, strict=True):
            for other in others:
                alone = lexicon.ODDS_OF_NO_PARTNER * frequency[other] / frequency.total() * len(bag)
                total = alone + sum(chances[stem, other] for stem in bag)
                for stem in bag:
                    counts[stem, other] += chances[stem, other] / total
                    totals[stem] += chances[stem, other] / total
        chances = {k: n / (totals[k[0]] + lexicon.PRIOR_COUNT) for k, n in counts.items()}
    return chances


def test_the_alignment_is_ibm_model_1():
    pairs = [*toy_pairs(60), ("", "chat"), ("cat", "")]
    src, tgt = (bag_stems(pl.Series(side)) for side in zip(*pairs, strict=True))
    sides = [np.split(side.indices, side.indptr[1:-1]) for side in (src, tgt)]
    found = lexicon.align(src, tgt)
    entries = list(zip(found.sources, found.targets, strict=True))
    assert len(entries) >= 20
    for chances, order in zip(found.chances.T, (1, -1), strict=True):
        wanted = plain_chances(*sides[::order])
        assert chances == pytest.approx([wanted[entry[::order]] for entry in entries], rel=1e-4)


def test_a_pair_gets_no_support_from_its_own_fold():
    pairs = [*toy_pairs(200), *[("zebra", "okapi")] * 5]
    src, tgt = (bag_stems(pl.Series(side)) for side in zip(*pairs, strict=True))
    folds = np.array([0, 1] * 100 + [0] * 5, np.int32)
    found = lexicon.Lexicon.fit(src, tgt, folds, 2)
    assert (found.evidence(src, tgt, folds)[:200, :, 0] > 0).all()
    assert (found.evidence(src, tgt, folds)[200:, :, 0] == 0).all()
    assert (found.evidence(src, tgt, 1 - folds)[200:, :, 0] > 3).all()


@given(
    st.lists(st.sampled_from("abcdefgh"), max_size=8, unique=True),
    st.integers(1, 4),
    st.integers(1, 4),
)
def test_a_phrase_that_comes_again_at_once_is_counted(words, size, times):
    phrase = words[1 : 1 + size]
    stuttering = words[:1] + phrase * (1 + times) + words[1 + size :]
    found = repetition._repeats(pl.Series([" ".join(words), " ".join(stuttering)]))
    assert found.T.tolist() == [[0, 0], [times * len(phrase), times * bool(phrase)]]


def test_only_sentences_of_unfamiliar_words_are_identified(monkeypatch):
    read = []
    is_target = re.compile("[ouynprstvwz]").search
    monkeypatch.setattr(
        language, "identify", lambda text: read.append(text) or ("fr" if is_target(text) else "en")
    )
    monkeypatch.setattr(language, "doubt", lambda *_: 1.0)
    pairs = pl.DataFrame(natural_pairs(5000), ["src", "tgt"], orient="row")
    # A tenth of the targets are in the wrong language, and must not make it familiar.
    is_wrong = pl.int_range(pl.len()) % 10 == 0
    pairs = pairs.with_columns(tgt=pl.when(is_wrong).then(pl.col("src").reverse()).otherwise("tgt"))
    familiar = language.familiar_words(pairs["tgt"][:4000], pairs["src"][:4000], {"fr"})
    others = pairs[4000:].with_columns(tgt_prose="tgt")
    side = "tgt", "src", {"fr"}, language.other_side_odds(pairs["tgt"], pairs["src"])
    wanted = language.SideLanguage(*side, None).doubts(others)
    read.clear()
    assert language.SideLanguage(*side, familiar).doubts(others).equals(wanted)
    assert 80 < wanted.sum() < len(read) < 500
    assert not (bag_words(pairs["src"]) @ familiar).any()


@given(st.text("aé😀\n\r", max_size=60), st.integers(1, 9), st.sampled_from(["utf-8", "utf-16"]))
def test_lines_do_not_depend_on_where_blocks_end(text, size, encoding):
    text = f"first\n{text}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "BLOCK_BYTES", size)
        lines = text_module.read_lines(BufferedReader(BytesIO(text.encode(encoding))), "", encoding)
        assert list(lines) == re.findall(r"[^\n]*\n|[^\n]+", text)
        before = []
        with pytest.raises(UserError, match=f"line {text.count(chr(10)) + 1}: byte 0xFF"):
            before += text_module.read_lines(BytesIO(text.encode() + b"\xff\nmore"), "")
        assert before == re.findall(r"[^\n]*\n", text)
