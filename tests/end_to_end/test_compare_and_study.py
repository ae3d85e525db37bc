"""Test `tamis compare` and `tamis study` on projects, as users run them."""

import csv
import json
import os
import signal
from itertools import takewhile

import polars as pl
import pytest

from tamis import api
from tamis.common.files import read_json
from tests.support.project import STAGES
from tests.support.toy import toy_pairs, write_aligned


def test_two_runs_are_compared_with_all_that_differs(project):
    ran = project.stages_run_by("exp", "run", "-S", "filter.preset=loose", "--name", "looser")
    assert ran == set(STAGES[STAGES.index("filter") :]) - {"tokenizer"}
    found = json.loads(project.run("tamis", "compare", "HEAD", "looser", "--json"))
    changed = project.metrics_diff()
    for metric in ("bleu", "chrf", "bits_per_byte"):
        scores = changed[f"test.{metric}"]
        assert (found[metric]["a"], found[metric]["b"]) == (scores["old"], scores["new"])
        assert found[metric]["low"] <= found[metric]["delta"] <= found[metric]["high"]
    differences = {entry["name"]: entry for entry in found["differences"]}
    assert differences["filter.preset"]["a"] == "strict"
    assert differences["filter.*.max_words"]["b"] == 400
    assert not {"tokenizer", "tokens trained"} & differences.keys()
    assert found["only_in"]["b"]["pairs"] == changed["pairs.kept"]["diff"]
    assert "length_ratio" in found["only_in"]["b"]["reasons"]
    assert found["only_in"]["a"]["pairs"] == 0
    assert "one seed on each side" in found["verdict"]
    printed = project.run("tamis", "compare", "HEAD", "looser")
    assert "filter.*.max_length_ratio" in printed
    assert "filter.*.max_mojibake" not in printed, "that rule drops nothing in either run"

    same = {"tokenizer.fingerprint", "train.budget", "train.steps", "test.fingerprint"}
    assert same <= project.metrics_diff("--all").keys() - changed.keys()
    assert project.stages_run_by("exp", "run", "-S", "filter.preset=strict") == set()
    assert project.metrics_diff() == {}

    project.set({"filter.preset": "none"})
    printed = project.run("tamis", "compare", "HEAD")
    assert "There is no difference" in printed
    assert "params.yaml has changed since the run (filter.preset)" in printed
    project.run("dvc", "repro", "filter")
    assert "was left part-way" in project.run("tamis", "compare", "HEAD", status=1)
    assert "is no commit" in project.run("tamis", "compare", "nothing", status=1)


def test_a_study_is_fair_to_two_corpora_and_survives_a_kill_and_a_failure(project):
    write_aligned(project.root / "data/other", toy_pairs(700, seed=3))
    (project.root / "data/broken.tsv").write_bytes(b"en\tfr\n\xff\t\xff\n")
    project.set({"train.by_model.tiny.min_tokens": 3000, "train.by_model.tiny.passes": 0.5})
    project.set({"train.checkpoints": 2, "decode.beam": 1})
    before = project.run("git", "diff"), project.run("git", "status", "--porcelain")
    corpora = "corpus.files.train='data/my corpus/train',data/other,data/broken.tsv"
    command = ("tamis", "study", "-S", corpora, "--seeds", "2", "--name", "data")

    running = project.start(*command)
    printed = "".join(takewhile(lambda line: "arm1-seed2 is finished" not in line, running.stdout))
    os.killpg(running.pid, signal.SIGKILL)
    running.communicate()
    assert (
        printed.index("data-arm3-seed2")
        < printed.index("Expected time")
        < printed.index("finished")
    )
    printed = project.run(*command, "--jobs", "2", status=1)

    folder = project.root / "studies/data"
    logs = [(folder / f"logs/data-arm1-seed{seed}.log").read_text() for seed in (1, 2)]
    assert [log.count("Running stage 'train'") for log in logs] == [1, 1]
    assert (project.run("git", "diff"), project.run("git", "status", "--porcelain")) == before
    runs = list(csv.DictReader((folder / "runs.csv").open()))
    assert all("byte 0xFF" in run["failure"] for run in runs[4:])
    assert len({(run["tokenizer"], run["tokens trained"]) for run in runs[:4]}) == 1
    results = read_json(folder / "results.json")
    [effect] = results["effects"]
    scores = [float(run["test.chrf"]) for run in runs[:4]]
    assert effect["chrf"]["value"] == pytest.approx(
        (sum(scores[2:]) - sum(scores[:2])) / 2, abs=0.02
    )
    assert (folder / "report.html").read_text().count("<svg") == 4
    assert "2 of the runs failed" in printed
    assert api.study_results(folder)["test.chrf"][:4].tolist() == scores
    assert api.study_results(folder, "effects")["chrf.value"][0] == effect["chrf"]["value"]

    said = project.run("tamis", "compare", "data-arm2-seed1", "data-arm2-seed2")
    assert said.partition("\n\n")[2].startswith("Only the seed differs")
    project.run("dvc", "exp", "apply", "data-arm2-seed2")
    assert project.metrics("eval")["test"]["chrf"] == scores[3]
    assert pl.read_parquet(project.root / "data/raw/train.parquet")["origin"][0] == "data/other"


def test_a_study_in_a_clone_runs_its_edited_library_and_keeps_its_links(clone):
    module = clone.root / "src/tamis/experiments/reports/translation.py"
    module.write_text(module.read_text().replace("It kept", "It spared"))
    clone.commit()
    clone.run("tamis", "study", "-S", "decode.beam=1", "--seeds", "1", "--name", "s")
    clone.run("dvc", "exp", "apply", "s-arm1-seed1")
    assert clone.run("git", "status", "--porcelain", "src") == ""
    assert "It spared" in (clone.root / "models/report.html").read_text()


def test_arms_share_a_tokenizer_whose_size_would_go_by_their_models(project):
    command = "tamis", "study", "-S", "model.tiny.width=48,144", "--dry-run"
    project.set({"tokenizer.auto_per_width": [1, 1]})
    assert "each gets tokenizer.file" in project.run(*command)
    sizes = []
    for width in (48, 144):
        project.set({"model.tiny.width": width})
        project.run("dvc", "repro", "tokenizer")
        sizes.append(project.metrics("tokenizer")["tokenizer"]["pieces"])
    assert sizes[0] < sizes[1]


def test_arms_share_the_shape_that_their_budgets_would_change(project):
    project.set({"model.preset": "auto", "model.auto.size.head_width": 8})
    project.run("tamis", "study", "-S", "train.max_tokens=500,3000", "--seeds", "1", "--name", "s")
    found = json.loads(project.run("tamis", "compare", "s-arm1-seed1", "s-arm2-seed1", "--json"))
    differing = {entry["name"] for entry in found["differences"]}
    assert "tokens trained" in differing
    assert not {"shape", "parameters"} & differing


def test_a_study_refuses_a_factor_that_could_not_matter(project):
    for factor, complaint in (
        ("model.big.width=512,1024", "has no effect in any arm"),
        ("model.tiny.widht=16,32", "params.yaml has no such param"),
    ):
        assert complaint in project.run("tamis", "study", "-S", factor, status=1)
