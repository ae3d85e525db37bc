"""No score flatters a model, and what a run warns of reaches every verdict and report."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import sacrebleu
from typer.testing import CliRunner

from tamis.cleaning.filtering import Tally, report_unusual_drops
from tamis.cleaning.measure import Filtering
from tamis.cleaning.measures.copies import DUPLICATE
from tamis.cli.main import app
from tamis.common.findings import findings_in, write_metrics
from tamis.corpus.origins import Origins
from tamis.evaluation.metrics.bleu import BLEU
from tamis.experiments.scored import Scored, on_unseen_lines
from tamis.text.finding import without_spans
from tamis.translation.findings import run_findings
from tests.support.toy import toy_pairs, write_aligned

LINK = '<a href="https://example.org/help/{}">{}</a>'


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ("Open <b>%(name)s</b> at www.example.org now", "Open at now"),
        ("Page %1 of {total}, 50% off", "Page of , 50% off"),
        ("{n, plural, one {# cat} other {# cats}}", "cat cats"),
    ],
)
def test_prose_is_what_is_left_without_spans(text, prose):
    assert without_spans(text) == prose


@pytest.mark.parametrize(("form", "deciding"), [(LINK, "prose.bleu"), ("{1}", "bleu")])
def test_prose_decides_where_there_are_many_spans(tmp_path, form, deciding):
    """A has the markup right and the words wrong, and B the reverse."""
    sources, targets = zip(*toy_pairs(60), strict=True)
    texts = {"ref": targets, "a": sources}
    lines = {name: [form.format(n, t) for n, t in enumerate(some)] for name, some in texts.items()}
    for name, some in {**lines, "b": targets}.items():
        (tmp_path / name).write_text("\n".join(some))
    ref, a, b = (str(tmp_path / name) for name in ("ref", "a", "b"))
    printed = CliRunner().invoke(app, ["compare", "--ref", ref, a, b, "--lang", "fr", "--json"])
    result = json.loads(printed.stdout)
    assert (result["metric"], result["verdict"][:11]) == (deciding, "B is better")
    assert (result["bleu"]["delta"] < 0) == (deciding == "prose.bleu")


def test_a_run_on_markup_shows_three_scores_and_says_that_copying_is_as_good(project):
    pairs = [(LINK.format(n, s), LINK.format(n, t)) for n, (s, t) in enumerate(toy_pairs(400))]
    write_aligned(project.root / "data/my corpus/train", pairs)
    project.set({"train.max_tokens": 300, "decode.beam": 1})
    project.run("dvc", "repro")
    sources, references, outputs = (
        (project.root / f"models/translations/test{part}.txt").read_text().splitlines()
        for part in (".source", ".reference", "")
    )
    prose = [list(map(without_spans, lines)) for lines in (outputs, references)]
    scores = project.metrics("eval")["test"]
    for key, score in (("bleu", sacrebleu.corpus_bleu), ("chrf", sacrebleu.corpus_chrf)):
        assert scores[key] == round(score(outputs, [references]).score, 2)
        assert scores["prose"][key] == round(score(prose[0], [prose[1]]).score, 2)
        assert scores["copy"][key] == round(score(sources, [references]).score, 2)

    project.run("tamis", "export", "--format", "huggingface", "card")
    pages = [(project.root / name).read_text() for name in ("models/report.html", "card/README.md")]
    for page in (*pages, " ".join(project.run("tamis", "summary").split())):
        for words in ("prose BLEU", "copy BLEU", "no better than copying", "too large for this"):
            assert words in page


def test_an_arm_whose_teacher_has_seen_test_lines_is_judged_on_the_others(project):
    shutil.copytree(project.root / "models/final", project.root / "data/teacher")
    shutil.copy(project.root / "models/final.hashes", project.root / "data/teacher.hashes")
    seen = pl.read_parquet(project.root / "data/clean/train.parquet")["src", "tgt"].rows()
    new = [pair for pair in toy_pairs(300, seed=8) if len(pair[0]) > 30 and pair not in seen]
    write_aligned(project.root / "data/test", seen[:20] + new[:30])
    project.set({"corpus.files.test": "data/test", "filter.preset": "none"})
    project.set({"train.max_tokens": 3000, "decode.beam": 1})
    project.commit()

    arms = "synthetic.teacher='',data/teacher"
    project.run("tamis", "study", "-S", arms, "--seeds", "1", "--name", "s")
    study = json.loads((project.root / "studies/s/results.json").read_text())
    compared = json.loads(project.run("tamis", "compare", "s-arm1-seed1", "s-arm2-seed1", "--json"))
    assert compared["sentences"] == 30
    assert compared["bleu"]["b"] == study["runs"][1]["test.bleu"]
    for verdict in (study["verdict"], compared["verdict"]):
        assert "The teacher was trained on 40.0% of the test set" in verdict
        assert "on 30 of the 50 test lines" in verdict
        assert "In every run" in verdict


def test_a_system_that_has_seen_nearly_all_lines_gets_a_fault_and_the_others_none():
    clean = Scored("set", {BLEU: np.ones((40, 10))})
    judged = on_unseen_lines([clean, replace(clean, seen=np.arange(40) > 2)])
    assert [(len(each.counts[BLEU]), bool(each.fault)) for each in judged] == [
        (40, False),
        (40, True),
    ]


def test_a_language_model_that_was_trained_on_its_test_text_gets_a_fault():
    systems = [Scored("set", {BLEU: np.ones((40, 10))}, seen_share=n) for n in (0.1, 0.105, 0.9)]
    assert [bool(each.fault) for each in on_unseen_lines(systems)] == [False, False, True]


def test_the_findings_of_each_stage_are_read_and_an_old_run_has_those_of_its_figures():
    overfits = {"findings": [{"kind": "overfitting", "text": "It overfits."}]}
    old = {"valid": {}, "test": {}, "test_seen_by": {"teacher": 0.95}}
    stored = {"train": overfits, "reverse": overfits, "eval": old}
    assert [text for _, text in run_findings(lambda path: stored.get(path.stem))] == [
        "The teacher was trained on 95.0% of the test set.",
        "It overfits.",
        "In training the reverse model: It overfits.",
    ]


@pytest.mark.parametrize(("several", "findings"), [([], 1), (["train"], 40)])
def test_the_many_origins_of_one_corpus_make_one_finding(tmp_path, several, findings):
    path = tmp_path / "metrics.json"
    write_metrics(path, {})  # this forgets what other tests found
    tally = Tally(["duplicate"])
    for part in range(40):
        tally.counts.update(
            {(f"part {part}", None, "duplicate"): 30, (f"part {part}", None, None): 5}
        )
    report_unusual_drops(tally, [DUPLICATE], Filtering("strict", {}, 1000), Origins(several))
    write_metrics(path, {})
    assert len(findings_in(json.loads(path.read_text()))) == findings
