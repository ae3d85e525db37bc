"""Test `tamis study --ablate` and `--search`, as users run them."""

import os
import shlex
import signal
from itertools import takewhile

from tamis import api
from tamis.common.files import read_json
from tests.support.toy import toy_pairs, write_aligned

# These settings make each run as short as it can be.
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
    wrong_numbers = [(f"{source} 12", f"{target} 34") for source, target in toy_pairs(40, 8)]
    write_aligned(project.root / "data/one", toy_pairs(700, seed=3) + wrong_numbers)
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
    command = shlex.split("tamis study --search --runs 2 --seeds 1 --name s --jobs 1")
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
