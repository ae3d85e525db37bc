"""The meaning score works with trusted pairs, among near misses, and with an encoder."""

import sys
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from tamis.cleaning.meaning import encoder
from tamis.corpus.tables import make_pairs
from tamis.errors import UserError
from tests.support.scored import SCORE
from tests.support.toy import FRENCH, natural_pairs, toy_pairs


def near_misses(pairs):
    """Return pairs whose targets start rightly, and go on as another of the same length does."""
    pairs = sorted(pairs, key=lambda pair: len(pair[1].split()))
    targets = [tgt.split() for _, tgt in pairs]
    return [
        (src, " ".join(own[: len(own) // 4] + other[len(own) // 4 :]))
        for (src, _), own, other in zip(pairs, targets, targets[1:] + targets[:1], strict=True)
    ]


def dropped(cleaning):
    """Say of each pair whether the meaning rule drops it."""
    return np.array([reason == "meaning" for reason in cleaning.reasons()])


def as_table(pairs):
    return make_pairs(*zip(*pairs, strict=True), "trusted")


@pytest.mark.parametrize(("trusted", "misses"), [(0, 400), (2000, 2000)])
def test_one_threshold_spares_translations_with_and_without_near_misses(cleaning, trusted, misses):
    pairs = natural_pairs(2000 + misses)
    more = {}
    if trusted:
        more["trusted"] = as_table(natural_pairs(trusted, seed=1))
    assert dropped(cleaning.score(pairs[:2000], "qaa", "qab", **more)).mean() < 0.01
    found = dropped(cleaning.score(pairs[:2000] + near_misses(pairs[2000:]), "qaa", "qab", **more))
    assert found[:2000].mean() < 0.02
    assert found[2000:].mean() > 0.85


@pytest.mark.parametrize(("size", "wrong"), [(20, 5), (600, 600)])
def test_trusted_pairs_judge_a_corpus_that_could_teach_nothing(cleaning, size, wrong):
    sources, targets = zip(*natural_pairs(size), strict=True)
    targets = targets[1:wrong] + targets[:1] + targets[wrong:]
    trusted = as_table(natural_pairs(3000, seed=1))
    cleaning.score(list(zip(sources, targets, strict=True)), "qaa", "qab", trusted=trusted)
    is_low = (pl.read_parquet(cleaning.scores)["meaning"] < 0.1).to_numpy()
    assert is_low[:wrong].mean() >= 0.8
    assert not is_low[wrong:].any()


def test_held_out_pairs_teach_nothing_even_if_they_are_trusted(cleaning):
    pairs = natural_pairs(300)
    trusted = natural_pairs(600, seed=1)
    held_out = natural_pairs(600, seed=2)
    scores = []
    for given in (trusted, trusted + held_out):
        cleaning.score(pairs, "qaa", "qab", trusted=as_table(given), held_out=as_table(held_out))
        scores.append(pl.read_parquet(cleaning.scores)["meaning"])
    assert scores[0].null_count() == 0
    assert scores[0].equals(scores[1])


def test_meaning_is_learned_even_where_most_pairs_are_misaligned(cleaning):
    sources, targets = zip(*natural_pairs(4000), strict=True)
    # All targets after the first 1,400 are in reverse order.
    pairs = list(zip(sources, targets[:1400] + targets[:1399:-1], strict=True))
    kept = np.array([reason is None for reason in cleaning.score(pairs, "qaa", "qab").reasons()])
    assert kept[:1400].mean() > 0.9
    assert kept[1400:].mean() < 0.1


def test_misaligned_boilerplate_does_not_vouch_for_itself(cleaning):
    pairs = natural_pairs(2000)
    source, target = next((a[0], b[1]) for a, b in pairwise(pairs) if len(a[0]) == len(b[1]) > 70)
    boilerplate = [(f"{source} {n}", f"{target} {n}") for n in range(1000, 1400)]
    cleaning.score(pairs[500:] + boilerplate, "qaa", "qab")
    meaning = pl.read_parquet(cleaning.scores)["meaning"]
    assert meaning[1500:].median() < 0.1 < 0.9 < meaning[:1500].median()


def test_meaning_drops_nothing_where_it_cannot_be_learned(cleaning, capsys):
    sources, targets = zip(*natural_pairs(1500), strict=True)
    for count, why in ((300, "too few"), (1499, "cannot tell")):
        cleaning.score(list(zip(sources[:count], targets[::-1], strict=False)), "qaa", "qab")
        assert "meaning" not in cleaning.reasons()
        assert why in capsys.readouterr().err


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """Replace the encoder by one that knows the toy lexicon. Return the list of what it reads."""
    english = {french: word for word, french in FRENCH.items()}
    read = []

    class WordCounter:
        def __init__(self, name, device, trust_remote_code, model_kwargs):
            assert not trust_remote_code
            assert model_kwargs["use_safetensors"]

        def encode(self, sentences, **_):
            read.extend(sentence for sentence in sentences if sentence != encoder.PROBE)
            split = [[english.get(word, word) for word in text.split()] for text in sentences]
            return np.array([[words.count(word) for word in FRENCH] for words in split], float)

    module = SimpleNamespace(SentenceTransformer=WordCounter)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    monkeypatch.setattr(encoder, "user_cache_path", lambda _: tmp_path / "cache")
    return read


ENCODER = replace(SCORE, meaning="encoder", min_pairs=50)
WITH_ONE_WRONG = [*toy_pairs(1500), ("red cat sees", "eau hiver route")]


def test_an_encoder_judges_each_pair_once(cleaning, encoded):
    first = dropped(cleaning.score(WITH_ONE_WRONG, "qaa", "qab", settings=ENCODER))
    assert np.flatnonzero(first).tolist() == [1500]
    assert {src for src, _ in WITH_ONE_WRONG} <= set(encoded)
    encoded.clear()
    assert (dropped(cleaning.score(WITH_ONE_WRONG, "qaa", "qab", settings=ENCODER)) == first).all()
    assert not encoded


def test_an_encoder_can_be_spared_the_pairs_that_the_lexicon_is_sure_of(cleaning, encoded):
    cleaning.score(WITH_ONE_WRONG, "qaa", "qab", settings=replace(ENCODER, encoder_pairs="unsure"))
    assert dropped(cleaning)[1500]
    assert len({src for src, _ in WITH_ONE_WRONG} & set(encoded)) < 700


def test_a_missing_encoder_names_its_extra(cleaning, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match="needs an extra"):
        cleaning.score(WITH_ONE_WRONG, settings=ENCODER)
