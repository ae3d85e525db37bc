"""`tamis compare` and `tamis study`, as users run them."""

import csv
import json
import os
import re
import signal
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from typer.testing import CliRunner

from tamis import api
from tamis.cli.main import app
from tamis.common.files import read_json, write_csv
from tamis.evaluation.bootstrap import Difference
from tamis.evaluation.metrics.bleu import BLEU
from tamis.experiments.compare.comparison import Comparison
from tamis.experiments.compare.differences import Change, _settings
from tamis.experiments.compare.verdict import verdict
from tests.support.project import STAGES
from tests.support.toy import natural_pairs, toy_pairs, write_aligned

REFERENCES = [source for source, _ in natural_pairs(150)]
HOSTILE = "<img src=x> | `a` @someone [link](x)"


def compare_files(tmp_path, a, b, *options, status=0):
    for name, content in (("ref", "\n".join(REFERENCES) + "\n"), ("a", a), ("b", b)):
        (tmp_path / name).write_bytes(content.encode())
    files = [str(tmp_path / name) for name in ("ref", "a", "b")]
    done = CliRunner().invoke(app, ["compare", "--lang", "en", *options, "--ref", *files])
    assert done.exit_code == status, done.output
    return done.stderr if status else done.stdout


def test_files_are_compared_however_they_were_saved(tmp_path):
    worse = [" ".join(text.split()[::-1]) if n % 3 else text for n, text in enumerate(REFERENCES)]
    plain = compare_files(tmp_path, "\n".join(REFERENCES), "\n".join(worse), "--json")
    saved = compare_files(
        tmp_path, "\ufeff" + "\r\n".join(REFERENCES), " \n".join(worse) + "\n\n\n", "--json"
    )
    assert plain == saved
    found = json.loads(plain)
    assert found["bleu"]["a"] == 100
    assert found["bleu"]["low"] < found["bleu"]["delta"] < found["bleu"]["high"] < 0
    assert found["chrf"]["p"] < 0.01
    assert found["verdict"].startswith("B is worse")
    assert (found["gained"], len(found["lost"])) == ([], 5)


def test_files_of_other_lengths_are_refused(tmp_path):
    said = compare_files(tmp_path, "\n".join(REFERENCES), "\n".join(REFERENCES[1:]), status=1)
    assert re.search(r"b has 149 lines, and .*ref has 150", said)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([*REFERENCES[:40], *REFERENCES[41:], "End"], "B has slipped by 1 line from line 41 on"),
        (["", "", *REFERENCES[:-2]], "B has slipped by 2 lines from line 3 on"),
        (REFERENCES[:30] + [" "] * 120, "B is empty on 120 of 150 lines, first on line 31"),
        (sorted(REFERENCES), "B is in another order"),
    ],
)
def test_a_faulty_output_gets_its_cause_and_no_verdict(tmp_path, lines, cause):
    found = json.loads(compare_files(tmp_path, "\n".join(REFERENCES), "\n".join(lines), "--json"))
    assert cause in found["verdict"]
    assert not found["bleu"]["significant"]


def test_a_merely_bad_output_is_called_worse(tmp_path):
    unrelated = "\n".join(source for source, _ in natural_pairs(150, seed=9))
    assert "B is worse" in compare_files(tmp_path, "\n".join(REFERENCES), unrelated)


def test_documents_are_resampled_whole(tmp_path):
    (tmp_path / "documents").write_text("".join(f"talk {n // 15}\n" for n in range(150)))
    a, b = (
        "\n".join(REFERENCES),
        "\n".join([text[::-1] for text in REFERENCES[:30]] + REFERENCES[30:]),
    )
    options = ("--json", "--documents", str(tmp_path / "documents"))
    by_line, by_document = (
        json.loads(compare_files(tmp_path, a, b, *given)) for given in (options[:1], options)
    )
    assert (by_line["bleu"]["significant"], by_document["bleu"]["significant"]) == (True, False)
    assert by_document["clusters"] == 10
    (tmp_path / "documents").write_text("one\n")
    assert "has 1 names" in compare_files(tmp_path, a, b, *options, status=1)


def test_text_stays_text_in_markdown_on_a_page_and_in_a_sheet(tmp_path):
    b = "\n".join([HOSTILE, *REFERENCES[1:]])
    page = tmp_path / "page.html"
    printed = compare_files(tmp_path, "\n".join(REFERENCES), b, "--markdown", "--html", str(page))
    assert "| `` <img src=x> \\| `a` @someone [link](x) `` |" in printed
    assert "&lt;img src=x&gt;" in page.read_text()
    write_csv(tmp_path / "sheet.csv", [{"name": "=1+1", "number": -1.5}])
    assert (tmp_path / "sheet.csv").read_text() == "name,number\n'=1+1,-1.5\n"


def test_three_systems_are_ranked_in_groups(tmp_path):
    def damaged(every, first=0):
        return "\n".join(
            t.partition(" ")[2] if n % every == first else t for n, t in enumerate(REFERENCES)
        )

    third = tmp_path / "c_1"
    third.write_text(damaged(10))
    options = damaged(2), damaged(2, 1), str(third)
    groups = json.loads(compare_files(tmp_path, *options, "--json"))["groups"]
    assert [sorted(Path(name).name for name in group) for group in groups] == [["c_1"], ["a", "b"]]
    table = compare_files(
        tmp_path, *options, "--latex", "--metric", "TER", "--svg", str(tmp_path / "f")
    )
    assert "Group & System & TER & BLEU & chrF" in table
    assert r"c\_1" in table
    assert r"nrefs:1\textbar{}" in table
    assert ElementTree.parse(tmp_path / "f/ranking.svg").getroot().tag.endswith("svg")
    assert "There is no metric comet" in compare_files(
        tmp_path, *options, "--metric", "comet", status=1
    )


def test_only_settings_in_effect_are_set_side_by_side():
    a = {"model": {"preset": "tiny", "tiny": {"width": 1}, "big": {"width": 2}}}
    b = {"model": {"preset": "big", "tiny": {"width": 3}, "big": {"width": 4}}}
    assert [side["model.*.width"] for side in _settings(a, b)] == [1, 4]
    assert all(len(side) == 2 for side in _settings(a, b))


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
    assert (differences["filter.preset"]["a"], differences["filter.*.max_words"]["b"]) == (
        "strict",
        400,
    )
    assert not {"tokenizer", "tokens trained"} & differences.keys()
    assert found["only_in"]["b"]["pairs"] == changed["pairs.kept"]["diff"]
    assert "length_ratio" in found["only_in"]["b"]["reasons"]
    assert found["only_in"]["a"]["pairs"] == 0
    assert "one seed on each side" in found["verdict"]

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


def test_a_study_refuses_a_factor_that_could_not_matter(project):
    for factor, complaint in (
        ("model.big.width=512,1024", "has no effect in any arm"),
        ("model.tiny.widht=16,32", "params.yaml has no such param"),
    ):
        assert complaint in project.run("tamis", "study", "-S", factor, status=1)


def test_a_seed_gets_the_blame_only_if_nothing_else_differs():
    seed = Change("setting", "seed", 1, 2)
    comparison = Comparison(
        ("a", "b"), 500, {BLEU: Difference(1, 4, 3, 2, 4, 0.001)}, [], [], "test"
    )
    assert verdict(replace(comparison, changes=[seed])).startswith("Only the seed differs")
    for other in (Change("outcome", "device", "cpu", "H100"), Change("data", "train", "a", "b")):
        said = verdict(replace(comparison, changes=[seed, other]))
        assert said.endswith(("also differ in: device.", "also differ in: data."))
