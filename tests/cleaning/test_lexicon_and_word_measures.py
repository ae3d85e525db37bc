"""The lexicon, the count of repeated phrases and the language identifier work on hashed words."""

import re
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.cleaning import lexicon
from tamis.cleaning.measures import language, repetition
from tamis.text.stems import bag_stems, bag_words
from tests.support.toy import natural_pairs, toy_pairs


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("Économie, economy!", "E\u0301CONOMIQUE", 1),
        ("abc123 12 (x", "abc 123", 2),
        ("猫が好きです", "好猫", 2),
        ("", "...", 0),
        (" ".join(map(str, range(200))), "79 80", 1),
    ],
)
def test_the_shared_weight_of_two_sentences_is_that_of_their_common_stems(first, second, shared):
    one, other = bag_stems(pl.Series([first])), bag_stems(pl.Series([second]))
    assert lexicon.shared_weight(one, other, np.ones(one.shape[1], "f4")).tolist() == [shared]


def stems_of_both_sides(pairs):
    sources, targets = zip(*pairs, strict=True)
    return bag_stems(pl.Series(sources)), bag_stems(pl.Series(targets))


def plain_chances(given_bags, explained_bags):
    """Return IBM Model 1's probability for each (given stem, explained stem), by plain loops."""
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
        chances = {
            (stem, other): count / (totals[stem] + lexicon.PRIOR_COUNT)
            for (stem, other), count in counts.items()
        }
    return chances


def test_the_alignment_is_ibm_model_1():
    src, tgt = stems_of_both_sides([*toy_pairs(60), ("", "chat"), ("cat", "")])
    src_bags = np.split(src.indices, src.indptr[1:-1])
    tgt_bags = np.split(tgt.indices, tgt.indptr[1:-1])
    alignment = lexicon.align(src, tgt)
    entries = list(zip(alignment.sources, alignment.targets, strict=True))
    assert len(entries) >= 20

    forward, backward = alignment.chances.T
    expected = plain_chances(src_bags, tgt_bags)
    assert forward == pytest.approx([expected[s, t] for s, t in entries], rel=1e-4)
    expected = plain_chances(tgt_bags, src_bags)
    assert backward == pytest.approx([expected[t, s] for s, t in entries], rel=1e-4)


def test_a_pair_gets_no_support_from_its_own_fold():
    # Only fold 0 has the last five pairs' words.
    src, tgt = stems_of_both_sides([*toy_pairs(200), *[("zebra", "okapi")] * 5])
    folds = np.array([0, 1] * 100 + [0] * 5, np.int32)
    fitted = lexicon.Lexicon.fit(src, tgt, folds, 2)
    assert (fitted.evidence(src, tgt, folds)[:200, :, 0] > 0).all()
    assert (fitted.evidence(src, tgt, folds)[200:, :, 0] == 0).all()
    assert (fitted.evidence(src, tgt, 1 - folds)[200:, :, 0] > 3).all()


@given(
    st.lists(st.sampled_from("abcdefgh"), max_size=8, unique=True),
    st.integers(1, 4),
    st.integers(1, 4),
)
def test_a_phrase_that_comes_again_at_once_is_counted(words, size, times):
    phrase = words[1 : 1 + size]
    stuttering = words[:1] + phrase * (1 + times) + words[1 + size :]
    repeats = repetition._repeats(pl.Series([" ".join(words), " ".join(stuttering)]))
    assert repeats.T.tolist() == [[0, 0], [times * len(phrase), times if phrase else 0]]


def test_only_sentences_of_unfamiliar_words_are_identified(monkeypatch):
    identified = []

    def identify(text):
        identified.append(text)
        return "fr" if re.search("[ouynprstvwz]", text) else "en"

    monkeypatch.setattr(language, "identify", identify)
    monkeypatch.setattr(language, "doubt", lambda *_: 1.0)
    pairs = pl.DataFrame(natural_pairs(5000), ["src", "tgt"], orient="row")
    # A tenth of the targets are in the wrong language, and must not make it familiar.
    is_wrong = pl.int_range(pl.len()) % 10 == 0
    pairs = pairs.with_columns(tgt=pl.when(is_wrong).then(pl.col("src").reverse()).otherwise("tgt"))
    familiar = language.familiar_words(pairs["tgt"][:4000], pairs["src"][:4000], {"fr"})
    others = pairs[4000:].with_columns(tgt_prose="tgt")
    side = "tgt", "src", {"fr"}, language.other_side_odds(pairs["tgt"], pairs["src"])
    expected = language.SideLanguage(*side, None).doubts(others)
    identified.clear()
    assert language.SideLanguage(*side, familiar).doubts(others).equals(expected)
    assert 80 < expected.sum() < len(identified) < 500
    assert not (bag_words(pairs["src"]) @ familiar).any()
