"""Every smoothing gives a true distribution, and agrees with its textbook definition."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.lm.arpa import arpa_lines
from tamis.lm.predictors import NGramPredictor, fit_mixture, mix
from tamis.lm.settings import NGramSettings
from tamis.lm.stages.ngram import fit_ngram
from tamis.models.ngram import Stream
from tamis.models.smoothing import Counts, _discounts

SIZE = 7  # of the vocabulary; this is also the id of the start marker
END = 0
DOCUMENT = st.lists(st.integers(1, SIZE - 1), max_size=25).map(lambda ids: np.array(ids, int))
TEXT = st.lists(DOCUMENT, min_size=1, max_size=4)
SMOOTHINGS = ["kneser_ney", "interpolation", "laplace", "stupid_backoff"]


def fitted(text, order, smoothing):
    valid = [np.array([1, 2, 3, 1, 2])]
    return fit_ngram(text, valid, SIZE, END, NGramSettings(order, smoothing, 0.5, 0.4))


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@given(TEXT, st.integers(1, 10), DOCUMENT, st.booleans())
def test_next_tokens_sum_to_one_and_agree_with_scoring(smoothing, text, order, other, is_seen):
    predictor = NGramPredictor(fitted(text, order, smoothing))
    ids = text[0] if is_seen else other
    read = predictor.reader()
    following = [read([]), *(read([token]) for token in ids)]
    assert np.exp(following).sum(1) == pytest.approx(1, abs=1e-5)
    assert np.isfinite(following).all()
    one_by_one = [scores[token] for scores, token in zip(following, ids, strict=False)]
    together = predictor.score([other, ids])
    assert len(together) == len(other) + len(ids)
    assert together[len(other) :] == pytest.approx(one_by_one, abs=1e-5)


def test_a_laplace_bigram_gives_the_numbers_of_the_manuals_example():
    sentences = ["the cat sat on the mat", "the dog sat on the log", "the cat saw the dog"]
    words = sorted({word for sentence in sentences for word in sentence.split()})

    def stream(*texts):
        return Stream.of([np.array(list(map(words.index, t.split()))) for t in texts], marker=None)

    bigram = Counts(stream(*sentences), len(words), order=2).laplace(1)
    chances = np.exp(bigram.score(stream("the cat sat on the log")))
    assert chances == pytest.approx([1 / 8, 3 / 14, 2 / 10, 3 / 10, 3 / 10, 2 / 14])
    assert chances[1:].prod() ** (-1 / 5) == pytest.approx(4.485, abs=0.001)


def by_the_book(documents, order):
    """Return the function P(token | context) of modified Kneser-Ney, computed with dictionaries."""
    grams = Counter(
        tuple(ids[start : start + n])
        for ids in ([SIZE, *document, END] for document in documents)
        for n in range(1, order + 1)
        for start in range(len(ids) - n + 1)
    )
    followed = Counter(gram[1:] for gram in grams)
    counts = {
        gram: count if len(gram) == order or gram[0] == SIZE else followed[gram]
        for gram, count in grams.items()
        if gram != (SIZE,)
    }

    def chance(token, context):
        lower = chance(token, context[1:]) if context else 1 / SIZE
        level = {gram: count for gram, count in counts.items() if len(gram) == len(context) + 1}
        following = {gram[-1]: count for gram, count in level.items() if gram[:-1] == context}
        if not following:
            return lower
        discounts = _discounts(np.array(list(level.values())))
        taken = {after: discounts[min(count, 3)] for after, count in following.items()}
        kept = following.get(token, 0) - taken.get(token, 0)
        return (kept + sum(taken.values()) * lower) / sum(following.values())

    return chance


@given(TEXT, st.integers(1, 4), DOCUMENT)
def test_kneser_ney_is_that_of_the_book(text, order, ids):
    chance = by_the_book([document.tolist() for document in text], order)
    history = [SIZE, *ids.tolist()]
    expected = [
        chance(history[place], tuple(history[max(0, place - order + 1) : place]))
        for place in range(1, len(history))
    ]
    scores = NGramPredictor(fitted(text, order, "kneser_ney")).score([ids])
    assert np.exp(scores) == pytest.approx(expected, rel=1e-5)


def test_discounts_are_chen_and_goodmans():
    counts = np.repeat([0, 1, 2, 3, 4, 9], [5, 100, 40, 20, 10, 3])
    ratio = 100 / 180
    expected = [0, 1 - 2 * ratio * 0.4, 2 - 3 * ratio * 0.5, 3 - 4 * ratio * 0.5]
    assert _discounts(counts) == pytest.approx(expected)


def test_stupid_backoff_keeps_the_ratios_of_its_scores():
    table = fitted([np.array([1, 2, 1, 2, 1, 3, 4])], 2, "stupid_backoff")
    chances = np.exp(table.following([1]))
    unigram = (1 + 1) / (8 + SIZE)
    assert chances[[2, 3, 4]] / chances[2] == pytest.approx(
        np.array([2 / 3, 1 / 3, 0.4 * unigram]) * 1.5
    )


def test_fitted_weights_beat_their_neighbours_on_valid():
    random = np.random.default_rng(0)

    def random_walk():
        return Stream.of([np.cumsum(random.choice(3, 400, p=[0.1, 0.7, 0.2])) % SIZE], SIZE)

    train, valid = random_walk(), random_walk()
    counts = Counts(train, SIZE, 3)
    weights = np.array(counts.fit_weights(valid))
    best = counts.interpolation(weights).score(valid).sum()
    for step in (*np.eye(3) * 0.1, *np.eye(3) * -0.1):
        other = (weights + step).clip(0.01, 0.99)
        assert counts.interpolation(other).score(valid).sum() < best + 0.05


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@given(TEXT, st.integers(1, 4), DOCUMENT)
def test_an_arpa_file_gives_the_models_scores(smoothing, text, order, ids):
    table = fitted(text, order, smoothing)
    words = ["</s>", *"abcdef"]
    lines = list(arpa_lines(table, words))
    entries = [[*line.split("\t"), "0"] for line in lines if "\t" in line]
    by_gram = {tuple(entry[1].split()): (float(entry[0]), float(entry[2])) for entry in entries}
    declared_counts = [int(line.split("=")[1]) for line in lines if line.startswith("ngram ")]
    assert sum(declared_counts) == len(by_gram)

    def score(gram):
        if gram in by_gram:
            return by_gram[gram][0]
        return by_gram.get(gram[:-1], (0, 0))[1] + score(gram[1:])

    history = ("<s>", *(words[token] for token in ids))
    expected = [score(history[max(0, end - order) : end]) for end in range(2, len(history) + 1)]
    assert NGramPredictor(table).score([ids]) / math.log(10) == pytest.approx(expected, abs=1e-5)


def test_a_mixture_finds_the_weights_that_made_the_text():
    random = np.random.default_rng(0)
    models = {"a": np.array([0.8, 0.1, 0.1]), "b": np.array([0.1, 0.1, 0.8])}
    tokens = random.choice(3, 20_000, p=0.7 * models["a"] + 0.3 * models["b"])
    weights = fit_mixture({name: np.log(chances[tokens]) for name, chances in models.items()})
    assert weights == pytest.approx({"a": 0.7, "b": 0.3}, abs=0.02)
    logs = {name: np.log(chances) for name, chances in models.items()}
    assert np.exp(mix(logs, weights)).sum() == pytest.approx(1)
