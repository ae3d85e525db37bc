"""Test which differences between two runs `tamis compare` shows, and what it concludes."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tamis.common.files import flatten
from tamis.evaluation.bootstrap import Difference
from tamis.evaluation.metrics.bleu import BLEU
from tamis.experiments.compare import differences
from tamis.experiments.compare.comparison import Comparison
from tamis.experiments.compare.description import describe
from tamis.experiments.compare.differences import Change, outcome_changes, setting_changes
from tamis.experiments.compare.settings import RunSettings, keys_side_by_side
from tamis.experiments.compare.verdict import verdict
from tamis.experiments.runs import TranslationRun
from tests.support.toy import PARAMS

COMPARISON = Comparison(("a", "b"), 500, {BLEU: Difference(1, 4, 3, 2, 4, 0.001)}, [], [], "test")
STRICT = {
    "filter.preset": "strict",
    "filter.strict.max_words": 200,
    "filter.strict.max_length_ratio": 2.0,
}
LOOSE = {
    "filter.preset": "loose",
    "filter.loose.max_words": 400,
    "filter.loose.max_length_ratio": 5.0,
}
NO_DROPS = {"too_many_words": 0, "length_ratio": 0, "injected": 0}


def shown_settings(a, b):
    """Return the names of the settings that get a row, which must not depend on the order."""
    forwards, backwards = (
        {change.name for change in setting_changes(*runs) if not change.is_idle}
        for runs in ((a, b), (b, a))
    )
    assert forwards == backwards
    return forwards


def test_only_settings_in_effect_are_set_side_by_side():
    a = flatten({"model": {"preset": "tiny", "tiny": {"width": 1}, "big": {"width": 2}}})
    b = flatten({"model": {"preset": "big", "tiny": {"width": 3}, "big": {"width": 4}}})
    keys_a, keys_b = keys_side_by_side(RunSettings(a), RunSettings(b))
    assert [a[keys_a["model.*.width"]], b[keys_b["model.*.width"]]] == [1, 4]
    assert len(keys_a) == len(keys_b) == 2


@pytest.mark.parametrize(
    "other", [LOOSE, {"filter.preset": "none", "filter.none.drop_injected": False}]
)
def test_a_threshold_gets_a_row_only_if_its_rule_dropped_pairs(other):
    strict = RunSettings(STRICT, NO_DROPS | {"length_ratio": 10})
    assert shown_settings(strict, RunSettings(other, NO_DROPS)) == {
        "filter.preset",
        "filter.*.max_length_ratio",
    }
    assert shown_settings(RunSettings(STRICT, NO_DROPS), RunSettings(other, NO_DROPS)) == set()


@pytest.mark.parametrize(("dropped", "shown"), [(0, set()), (3, {"filter.*.min_shouting"})])
def test_an_added_threshold_of_a_plugin_gets_a_row_if_it_dropped_pairs(dropped, shown):
    added = {"filter.strict.min_shouting": 1, "filter.strict.max_shouting": None}
    with_plugin = RunSettings(STRICT | added, NO_DROPS | {"shouting": dropped})
    assert shown_settings(RunSettings(STRICT, NO_DROPS), with_plugin) == shown


def test_a_repair_gets_a_row_unless_it_is_known_to_have_changed_nothing():
    off, on = {"repair.entities": False}, {"repair.entities": True}
    assert shown_settings(RunSettings(off), RunSettings(on, repaired={"entities": 0})) == set()
    assert shown_settings(RunSettings(off), RunSettings(on, repaired={"entities": 2})) == {*on}
    text = {"synthetic.back_translate": "news.fr"}
    assert shown_settings(RunSettings(off | text), RunSettings(on | text)) == {*on}


def test_a_param_that_is_idle_by_its_marks_gets_a_row_only_where_one_run_uses_it():
    def run(rate, kind):
        return RunSettings({"noise.rate": rate, "noise.kinds": [kind]})

    assert shown_settings(run(0, "misaligned"), run(0, "cut_short")) == set()
    assert "noise.kinds" in shown_settings(run(0, "misaligned"), run(0.1, "cut_short"))


def test_a_key_that_one_run_lacks_gets_a_row_only_if_the_user_has_set_it():
    old = RunSettings({"seed": 1})
    default = PARAMS.tree["decode"]["max_gap"]
    new = {"seed": 1, "decode.max_gap": default, "filter.random_share": None, "plugins": []}
    assert shown_settings(old, RunSettings(new)) == set()
    edited = {"decode.max_gap": default + 1, "filter.random_share": 0.5}
    assert shown_settings(old, RunSettings(new | edited)) == {*edited}


def test_an_outcome_that_one_run_did_not_record_gets_a_row_only_if_it_is_a_confound():
    old = {"pairs kept": 5, "processes": None, "precision": None}
    new = {"pairs kept": 6, "processes": 1, "precision": "float32"}
    shown = [change.name for change in outcome_changes(old, new) if not change.is_idle]
    assert shown == ["pairs kept", "precision"]


def test_a_default_that_comes_with_another_preset_gets_a_row():
    tiny = RunSettings({"model.preset": "tiny"})
    scarce = RunSettings({"model.preset": "scarce", "train.by_model.scarce.consistency": 2.0})
    assert shown_settings(tiny, scarce) == {"model.preset", "train.by_model.*.consistency"}


def test_idle_settings_and_long_lists_of_code_are_only_in_the_json():
    strict = RunSettings(STRICT, NO_DROPS | {"length_ratio": 10})
    changes = setting_changes(strict, RunSettings(LOOSE, NO_DROPS))
    changes += [Change("code", f"module_{n}.py", "old", "new") for n in range(40)]
    comparison = replace(COMPARISON, changes=changes)
    printed = describe(comparison).as_text()
    assert "filter.*.max_length_ratio" in printed
    assert "40 files" in printed
    assert "max_words" not in printed
    assert "module_" not in printed
    listed = comparison.as_json("")["differences"]
    assert len(listed) == 43
    assert {"kind": "setting", "name": "filter.*.max_words", "a": 200, "b": 400} in listed


def test_a_seed_gets_the_blame_only_if_nothing_else_differs():
    seed = Change("setting", "seed", 1, 2)
    idle = Change("setting", "filter.strict.max_words", 200, 400, is_idle=True)
    for changes in ([seed], [seed, idle]):
        assert verdict(replace(COMPARISON, changes=changes)).startswith("Only the seed differs")
    for other in (Change("outcome", "device", "cpu", "H100"), Change("data", "train", "a", "b")):
        said = verdict(replace(COMPARISON, changes=[seed, other]))
        assert said.endswith(("also differ in: device.", "also differ in: data."))


def recorded_run(params, corpus_filters, synthetic):
    """Return the settings of a run whose filter dropped none of the real pairs."""
    files = {"filter": {"dropped": NO_DROPS}, "synthetic": {"synthetic": synthetic}}
    run = TranslationRun.__new__(TranslationRun)
    run.record = SimpleNamespace(
        params=params, stamp=lambda _: corpus_filters, json=lambda path: files[path.stem]
    )
    return differences._run_settings(run)


def test_a_threshold_counts_if_only_one_corpus_uses_it_and_only_synthetic_pairs_were_dropped():
    params = STRICT | {"corpus.preset": "files"}
    params["corpus.files.train"] = ["news", {"path": "web", "filter": "loose"}]
    synthetic = {"distilled": {"dropped": {"too_many_words": 3}}}
    a, b = (
        recorded_run(params, {"web": ["loose", {"max_words": limit}]}, synthetic)
        for limit in (400, 4)
    )
    assert shown_settings(a, b) == {"filter.loose.max_words"}
