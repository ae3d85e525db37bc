"""`tamis study --ablate` and `--search`, as users run them."""

import os
import shlex
import signal
from itertools import takewhile

import pytest
from dvc.utils.hydra import to_hydra_overrides
from hypothesis import given
from hypothesis import strategies as st

from tamis import api
from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.experiments.study.grid import as_override
from tamis.experiments.study.space import Space, split_ranges
from tests.support.toy import PARAMS, toy_pairs, write_aligned

QUICK = {"train.max_tokens": 2000, "train.checkpoints": 2, "decode.beam": 1}


def test_each_corpus_is_left_out_in_turn_with_the_same_held_out_sets(project):
    write_aligned(project.root / "data/one", toy_pairs(700, seed=3))
    write_aligned(project.root / "data/two", toy_pairs(500, seed=4))
    project.set({**QUICK, "corpus.files.valid": "", "corpus.files.test": ""})
    corpora = "corpus.files.train=[data/one,{path:data/two,domain:two}]"
    printed = project.run(
        "tamis", "study", "--ablate", "corpora", "-S", corpora, "--seeds", "1", "--name", "a"
    )
    assert "without data/two" in printed
    effects = api.study_results(project.root / "studies/a", "effects").set_index("change")
    assert sorted(effects.index) == ["without data/one", "without data/two"]
    assert (
        effects["other_corpora.value"]["without data/one"]
        == effects["parts.data/two.value"]["without data/one"]
    )
    runs = api.study_results(project.root / "studies/a")
    assert runs["tokenizer"].nunique() == runs["tokens trained"].nunique() == 1
    assert (project.root / "studies/a/figures/effects.svg").exists()


def test_rules_that_touch_few_pairs_are_skipped_and_the_others_get_controls(project):
    pairs = toy_pairs(700, seed=3)
    write_aligned(
        project.root / "data/one", pairs + [(f"{a} 12", f"{b} 34") for a, b in toy_pairs(40, 8)]
    )
    options = "--ablate", "rules", "--control", "-S", "corpus.files.train=data/one", "--dry-run"
    printed = project.run("tamis", "study", *options)
    assert "without numbers" in printed
    assert "control for numbers" in printed
    assert "without leak" not in printed
    assert "addresses (0)" in printed
    assert "it can see an effect of" in printed
    assert "needs corpus.preset=files, with two" in project.run(
        "tamis", "study", "--ablate", "corpora", status=1
    )


def test_a_search_resumes_and_confirms_its_winner_on_fresh_seeds(project):
    project.set({**QUICK, "filter.preset": "loose"})
    command = (
        "tamis",
        "study",
        "--search",
        "--runs",
        "2",
        "--seeds",
        "1",
        "--name",
        "s",
        "--jobs",
        "1",
    )
    running = project.start(*command)
    printed = "".join(takewhile(lambda line: "s-trial1 has" not in line, running.stdout))
    assert "Expected time" in printed
    next(line for line in running.stdout if "trial2" in line)
    os.killpg(running.pid, signal.SIGKILL)
    running.communicate()
    assert "s-trial1 is finished" not in project.run(*command)
    results = read_json(project.root / "studies/s/results.json")
    assert [trial["experiment"] for trial in results["trials"]] == ["s-trial1", "s-trial2"]
    best = max(results["finalists"], key=lambda trial: trial["valid"])
    assert results["arms"][1]["settings"] == best["settings"]
    assert {(run["seed"], run["tokens trained"]) for run in results["runs"]} == {(2, 4000)}
    project.run(*shlex.split(results["command"]), "filter")
    assert project.metrics("filter")["pairs"]["kept"] == results["runs"][1]["pairs kept"]


def test_a_range_is_of_the_params_own_kind_and_a_weight_rewrites_its_list():
    ranges, others = split_ranges(["a=0..0.3", "b=interval(1e-4, 2)", "c=../x", "d=1,2"])
    assert (ranges, others) == ({"a": ("0", "0.3"), "b": ("1e-4", "2")}, ["c=../x", "d=1,2"])
    space = Space(PARAMS)
    for key in ("model.tiny.dropout", "decode.beam", "corpus.files.train.0.weight"):
        space.add_range(key, "0", "1")
    assert space.settings(space.ends()[1]) == {
        "model.tiny.dropout": "1.0",
        "decode.beam": "1",
        "corpus.files.train": "[{path:'',weight:1.0}]",
    }
    with pytest.raises(UserError, match="names no corpus"):
        space.add_range("corpus.files.train.1.weight", "1", "2")


@given(
    st.lists(
        st.text("a é'\"\\,[]:", max_size=8)
        | st.fixed_dictionaries({"path": st.text("a '"), "n": st.none() | st.integers()})
    )
)
def test_a_value_is_written_as_dvc_reads_it(value):
    assert to_hydra_overrides([f"key={as_override(value)}"])[0].value() == value
