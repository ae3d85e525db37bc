"""The plain and the steered search agree with running the whole network on each output."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tamis.decoding.beam import beam_search
from tamis.decoding.decoder import PieceRules
from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.decoding.steering import Goal, Spelling, WordEdges, steered_search
from tamis.models.translator import Translator
from tamis.text.tidying import tidy
from tamis.tokens.tokenizer import EOS
from tests.support.toy import SHAPE, packed, toy_sentences, translated

BEAM = SearchSettings(5, 1.0, max_gap=4.0)
VOCABULARY = 7
RULES = PieceRules(list(range(EOS)), np.arange(VOCABULARY) <= EOS)


def random_network(seed):
    torch.manual_seed(seed)
    network = Translator(SHAPE, VOCABULARY).eval()
    for parameter in network.parameters():
        parameter.data = 0.25 * torch.randn_like(parameter)
    return network


@torch.no_grad()
def uncached_logits(network, source, target):
    """Return the logits for each piece of a target, from one full pass: [pieces, vocabulary]."""
    return network(packed([(source, target)])) @ network.embedding.weight.T


def all_outputs_of_up_to_three_pieces():
    return [list(ids) for n in (1, 2, 3) for ids in itertools.product((4, 5, 6), repeat=n)]


def uncached_score(network, source, ids, penalty):
    """Return the score that a search with this length penalty should give these ids."""
    target = [*ids, EOS]
    log_probabilities = uncached_logits(network, source, target).log_softmax(-1)
    return log_probabilities[range(len(target)), target].sum().item() / len(target) ** penalty


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_beam_wide_enough_finds_the_best_of_all_outputs(seed, penalty):
    network = random_network(seed)
    source = [4, 6, 5, EOS]
    outputs = all_outputs_of_up_to_three_pieces()
    best = max(outputs, key=lambda ids: uncached_score(network, source, ids, penalty))
    [[found]] = beam_search([network], [source], [3], SearchSettings(40, penalty), RULES)
    assert found.ids == best
    assert found.score == pytest.approx(uncached_score(network, source, best, penalty), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_uncached_greedy_search(seed):
    network = random_network(seed)
    source = [5, 5, 4, EOS]
    ids = []
    while len(ids) < 8:
        first = EOS if ids else EOS + 1  # A translation may not be empty.
        piece = first + int(uncached_logits(network, source, [*ids, EOS])[-1, first:].argmax())
        if piece == EOS:
            break
        ids.append(piece)
    assert beam_search([network], [source], [8], GREEDY, RULES)[0][0].ids == ids


@given(
    st.lists(st.lists(st.integers(4, 6), max_size=12), min_size=2, max_size=6), st.integers(0, 9)
)
def test_a_translation_does_not_depend_on_its_batch(sentences, seed):
    network = random_network(seed)
    sources = [[*ids, EOS] for ids in sentences]
    limits = [len(source) + 2 for source in sources]
    together = beam_search([network], sources, limits, BEAM, RULES)
    for source, limit, [found] in zip(sources, limits, together, strict=True):
        assert beam_search([network], [source], [limit], BEAM, RULES)[0][0].ids == found.ids
        assert found.score == pytest.approx(uncached_score(network, source, found.ids, 1), abs=1e-4)


@pytest.mark.parametrize("favourite", ["", " ", "\n", "\r"])
@pytest.mark.parametrize("search", [GREEDY, BEAM])
def test_a_model_that_would_say_nothing_still_gives_one_line(copy_model, favourite, search):
    network = copy.deepcopy(copy_model.network)
    pieces = copy_model.tokenizer.encode([favourite])[0]
    network.embedding.weight.data[pieces] = 1.0
    network.decoder_norm.bias.data += 5.0
    [found] = translated(replace(copy_model, network=network), ["red cat"], search)
    assert found.text == tidy(found.text) != ""


def test_blank_and_overlong_lines_keep_their_places(copy_model):
    sentences = toy_sentences(12, seed=5)
    lines = ["", sentences[0], " \t", " ".join(sentences), sentences[1]]
    found = translated(copy_model, lines, BEAM)
    assert [found[n].text for n in (0, 1, 2, 4)] == ["", sentences[0], " \t", sentences[1]]
    assert [each.warnings for each in found] == [(), (), (), ("split",), ()]
    assert len(found[3].text.split()) == pytest.approx(len(lines[3].split()), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_list_of_the_best_is_the_top_of_all_outputs(seed):
    network = random_network(seed)
    source = [4, 6, 5, EOS]
    outputs = all_outputs_of_up_to_three_pieces()
    outputs.sort(key=lambda ids: -uncached_score(network, source, ids, 1))
    [found] = beam_search([network], [source], [3], SearchSettings(40, 1.0, max_gap=0.1), RULES, 5)
    assert [each.ids for each in found] == outputs[:5]


def test_an_ensemble_takes_the_mean_of_the_probabilities():
    networks = [random_network(0), random_network(1)]
    source = [4, 6, 5, EOS]
    [[found]] = beam_search(networks, [source], [4], BEAM, RULES)
    target = [*found.ids, EOS]
    mean = sum(uncached_logits(network, source, target).softmax(-1) for network in networks) / 2
    expected = mean[range(len(target)), target].log().sum().item()
    assert found.log_probability == pytest.approx(expected, abs=1e-4)


def test_samples_follow_the_probabilities():
    network = random_network(2)
    source = [4, 6, 5, EOS]
    count = 2000
    draws = [np.random.default_rng(seed) for seed in range(count)]
    found = beam_search([network], [source] * count, [1] * count, BEAM, RULES, 1, draws)
    shares = np.bincount([each.ids[0] for [each] in found], minlength=VOCABULARY)[4:] / count
    expected = uncached_logits(network, source, [EOS])[0, 4:].softmax(-1).tolist()
    assert shares.tolist() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_a_stand_in_is_never_written_more_often_than_the_source_has_it(seed):
    rules = replace(RULES, copied=[5, 6])
    [found] = beam_search([random_network(seed)], [[4, 5, EOS]], [8], BEAM, rules, 5)
    assert all(each.ids.count(5) <= 1 and 6 not in each.ids for each in found)


def test_threads_and_batches_change_no_translation(copy_model, threads):
    sentences = toy_sentences(150, seed=7)
    alone = [translated(copy_model, [sentence], BEAM)[0].text for sentence in sentences[:40]]
    with threads(2):
        assert [each.text for each in translated(copy_model, sentences, BEAM)[:40]] == alone


def test_hopeless_beams_are_dropped_and_a_repeated_line_is_searched_once(copy_model, monkeypatch):
    real_step = Translator.step
    rows_by_step = []

    def counting_step(network, ids, *arguments):
        rows_by_step.append(len(ids))
        return real_step(network, ids, *arguments)

    monkeypatch.setattr(Translator, "step", counting_step)

    def texts_and_rows(settings, lines):
        rows_by_step.clear()
        translations = translated(copy_model, lines, settings)
        return [translation.text for translation in translations], sum(rows_by_step)

    lines = toy_sentences(5, seed=7)
    pruned_texts, pruned_rows = texts_and_rows(BEAM, lines)
    all_texts, all_rows = texts_and_rows(SearchSettings(5, 1.0), lines)
    assert pruned_texts == all_texts
    assert pruned_rows < all_rows / 2
    assert texts_and_rows(BEAM, lines * 3) == (pruned_texts * 3, pruned_rows)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_search_in_half_precision_leaves_the_model_as_it_is(copy_model, precision):
    lines = toy_sentences(60, seed=7)
    lowered = translated(copy_model, lines, replace(BEAM, precision=precision))
    exact = translated(copy_model, lines, BEAM)
    assert np.mean([a.text == b.text for a, b in zip(lowered, exact, strict=True)]) > 0.9
    assert {weight.dtype for weight in copy_model.network.parameters()} == {torch.float32}


NO_EDGES = WordEdges(*np.zeros((3, VOCABULARY), bool))


def has_once(ids, phrase):
    return sum(tuple(ids[start : start + len(phrase)]) == phrase for start in range(len(ids))) == 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("phrase", [(6,), (5, 4)])
def test_a_steered_search_finds_the_best_of_the_outputs_with_its_phrase(seed, phrase):
    network = random_network(seed)
    source = [4, 6, 5, EOS]
    outputs = [ids for ids in all_outputs_of_up_to_three_pieces() if has_once(ids, phrase)]
    best = max(outputs, key=lambda ids: uncached_score(network, source, ids, 0.0))
    goal = Goal([(Spelling(phrase),)], guide=[], limit=4)
    [[found]] = steered_search([network], [source], [goal], SearchSettings(40, 0), RULES, NO_EDGES)
    assert found.ids == best
    assert found.log_probability == pytest.approx(uncached_score(network, source, best, 0), 1e-4)


def test_piece_reward_keeps_a_steered_search_near_its_guide():
    goal = Goal([(Spelling((6,)),)], guide=[4, 4, 5, 5], limit=12)

    def searched(reward):
        settings = replace(BEAM, piece_reward=reward)
        networks = [random_network(0)]
        [[found]] = steered_search(networks, [[4, EOS]], [goal], settings, RULES, NO_EDGES)
        return sorted(found.ids)

    assert searched(0.0) == [6]
    assert searched(9.0) == [4, 4, 5, 5, 6]


@pytest.mark.parametrize("seed", range(4))
def test_a_phrase_with_a_space_never_follows_a_sign_that_joins_words(seed):
    apostrophe, word, term = 4, 5, 6
    is_piece = np.arange(VOCABULARY)
    edges = WordEdges(starts=is_piece == word, ends=is_piece >= word, spaced=is_piece == term)
    goal = Goal([(Spelling((term,)),)], guide=[apostrophe, word], limit=4)
    networks = [random_network(seed)]
    [found] = steered_search(networks, [[4, EOS]], [goal], SearchSettings(20, 0), RULES, edges, 20)
    assert len(found) > 5
    assert not any(has_once(hypothesis.ids, (apostrophe, term)) for hypothesis in found)
