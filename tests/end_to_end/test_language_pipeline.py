"""The language-model pipeline, through the real `dvc`."""

import json
import shutil

import pytest

from tamis.common.files import read_json
from tamis.lm.folder import NAMES
from tests.support.project import run_alone

PIPELINE = "stages/lm/dvc.yaml"
STAGES = ["text", "tokens", "vocabulary", "ngram", "neural_ngram", "gpt", "mixture", "report"]


def test_all_models_are_ranked_on_one_text_and_the_mixture_is_best_on_valid(modelled):
    scores = modelled.metrics("lm")
    on_valid = {name: scores[name]["valid"]["bits_per_byte"] for name in NAMES}
    assert on_valid["mixture"] <= min(on_valid.values()) <= max(on_valid.values()) < 5
    assert modelled.metrics("lm/text")["text"]["test"]["in_train"] == 0
    assert (modelled.root / "models/lm/report.html").read_text().count("<svg") == 4
    assert f"{scores['gpt']['test']['bits_per_byte']:.3f}" in modelled.run(
        "tamis", "summary", "--lm"
    )
    assert modelled.run("git", "status", "--porcelain") == ""


@pytest.mark.parametrize("name", NAMES)
def test_a_model_copied_alone_scores_as_it_was_scored(modelled, tmp_path, name):
    shutil.copytree(modelled.root / "models/lm" / name, tmp_path / "model")
    [text] = read_json(modelled.root / "data/lm/text/test.json")
    command = ("tamis", "perplexity", "--model", "model", "--json", "-")
    found = json.loads(modelled.at(tmp_path).run(*command, input=text.upper()).partition("\n")[2])
    assert found["bytes"] == len(text.encode())
    assert found.items() >= modelled.metrics("lm")[name]["test"].items()


def test_the_commands(modelled, tmp_path):
    command = (
        "tamis",
        "generate",
        "--model",
        "mixture",
        "--seed",
        "1",
        "--max-tokens",
        "20",
        "A b",
    )
    assert len(written := modelled.run(*command)) > 20
    assert written.startswith("A b")
    rows = modelled.run("tamis", "perplexity", "--lines", "-", input="ab\n\nab\n").splitlines()[1:]
    assert [row.split("\t")[:3:2] for row in rows[1:]] == [["1", "2"], ["2", "0"], ["3", "2"]]
    assert rows[1][1:] == rows[3][1:]
    assert json.loads(modelled.run("tamis", "tokens", "--json", "-", input="a b A"))["words"] == 3
    costs = json.loads(modelled.run("tamis", "estimate", "--json"))
    assert (
        costs["multi_head"]["parameters"]
        == modelled.metrics("lm/gpt")["gpt"]["train"]["parameters"]
    )
    modelled.run("tamis", "export", "--format", "arpa", str(tmp_path / "lm.arpa"))
    assert "\\5-grams:" in (tmp_path / "lm.arpa").read_text()
    assert "tamis generate" in modelled.run(
        "tamis", "translate", "--model", "models/lm/gpt", status=1
    )
    assert "no model models/gtp" in modelled.run(
        "tamis", "generate", "--model", "models/gtp", status=1
    )


def test_a_study_and_a_comparison_of_ngram_orders(modelled, tmp_path):
    project = modelled.copy(tmp_path / "copy")
    project.run("tamis", "study", "-S", "lm.ngram.order=1,3", "--seeds", "1", "--name", "orders")
    results = read_json(project.root / "studies/orders/results.json")
    assert results["winner"] == {"lm.ngram.order": "3"}
    assert not results["effects"][0]["bits_per_byte"]["significant"], "one seed claims nothing"
    names = ("orders-arm1-seed1", "orders-arm2-seed1")
    found = json.loads(project.run("tamis", "compare", *names, "--lm", "ngram", "--json"))
    assert found["bits_per_byte"]["delta"] == results["effects"][0]["bits_per_byte"]["value"] < 0
    assert [entry["name"] for entry in found["differences"]] == ["lm.ngram.order"]


def test_a_gpt_is_fine_tuned_from_its_parents_weights_and_tokenizer(modelled, tmp_path):
    project = modelled.copy(tmp_path / "copy")
    shutil.copytree(project.root / "models/lm/gpt", project.root / "data/parent")
    project.set({"lm.gpt.init": "data/parent", "lm.gpt.tiny.width": 64, "lm.tokenizer.merges": 9})
    project.set({"lm.gpt.train.max_tokens": 800})
    project.run("dvc", "repro", f"{PIPELINE}:gpt")
    before, after = (
        float((made.root / "metrics/lm/gpt-curve.csv").read_text().split(",")[-1])
        for made in (modelled, project)
    )
    assert 0 < abs(after - before) < 0.02


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_needs_only_what_it_declares_and_writes_the_same_bytes(modelled, tmp_path, name):
    run_alone(modelled, "stages/lm", name, tmp_path)
