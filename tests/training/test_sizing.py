"""The preset `auto` fits a model to its budget and its corpus."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.errors import UserError
from tamis.models.costs import translator_costs
from tamis.models.settings import Shape
from tamis.pipeline.param_merging import merge_params
from tamis.translation.choice import model_choice, most_merges
from tamis.translation.native.folder import save_model
from tests.support.toy import PARAMS, SHAPE, toy_pairs, toy_task

TOKENS = st.integers(3, 11).flatmap(lambda power: st.integers(10**power, 10 ** (power + 1)))


def chosen(budget, corpus_tokens, **auto):
    changes = {f"model.auto.{key}": value for key, value in auto.items()}
    return model_choice(PARAMS.with_values({"train.max_tokens": budget, **changes}), corpus_tokens)


def size(shape):
    return translator_costs(shape, 32_000, 1).parameters


@given(TOKENS, TOKENS, TOKENS)
def test_more_tokens_or_more_data_never_give_a_smaller_model(budget, corpus_tokens, more):
    shape = chosen(budget, corpus_tokens).shape
    longer = chosen(budget + more, corpus_tokens).shape
    richer = chosen(budget, corpus_tokens + more).shape
    assert size(longer) >= size(shape) <= size(richer)
    assert longer.dropout >= shape.dropout >= richer.dropout
    assert shape.head_width == 64


@pytest.mark.parametrize(("budget", "preset"), [(10**9, "base"), (10**10, "big")])
def test_the_rule_goes_on_to_the_size_of_the_large_presets(budget, preset):
    ratio = size(chosen(budget, 10**9).shape) / size(PARAMS.get(f"model.{preset}", Shape))
    assert 2 / 3 < ratio < 3 / 2


def test_only_a_run_that_repeats_its_corpus_is_regularised():
    once, often = (chosen(15_000_000, corpus) for corpus in (15_000_000, 500_000))
    assert (once.shape.dropout, once.by_model.weight_decay, once.by_model.consistency) == (0, 0, 0)
    assert min(often.shape.dropout, often.by_model.weight_decay, often.by_model.consistency) > 0


@given(st.integers(1, 600))
def test_any_even_width_may_be_set_and_the_other_sizes_follow(half):
    shape = chosen("auto", 10**6, width=2 * half, decoder_layers=1).shape
    assert (shape.width, shape.decoder_layers) == (2 * half, 1)
    assert shape.feed_forward % shape.width == 0


@pytest.mark.parametrize("auto", [{"width": 100, "heads": 4}, {"heads": 3}, {"width": 33}])
def test_heads_that_may_not_divide_the_width_are_refused(auto):
    with pytest.raises(UserError, match="heads"):
        chosen("auto", 10**6, **auto)


def test_a_pinned_model_follows_neither_the_budget_nor_the_corpus():
    pinned = {"for_tokens": 10**7, "for_corpus_tokens": 10**6}
    assert chosen(10**5, 10**8, **pinned).shape == chosen(10**7, 10**6).shape


def test_a_larger_budget_allows_a_larger_vocabulary():
    short, long = (most_merges(PARAMS.with_values({"train.max_tokens": n})) for n in (10**5, 10**8))
    assert short < long


def test_fine_tuning_keeps_the_parents_shape_with_its_own_dropout(tmp_path):
    save_model(toy_task(toy_pairs(100)).model, tmp_path)
    params = PARAMS.with_values({"train.init": str(tmp_path), "model.auto.dropout": 0.2})
    assert model_choice(params, 10**7).shape == replace(SHAPE, dropout=0.2)


def test_an_upgrade_keeps_the_projects_preset():
    edited = {"model": {"preset": "tiny", "max_bytes": 1}}
    old = {"model": {"preset": "tiny", "max_bytes": 1}}
    merge_params(edited, old, {"model": {"preset": "auto", "max_bytes": 2}})
    assert edited == {"model": {"preset": "tiny", "max_bytes": 2}}
