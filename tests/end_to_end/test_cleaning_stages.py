"""What reruns the cleaning stages, with the real `dvc`."""

import json

import polars as pl

from tests.support.toy import toy_pairs, write_aligned


def test_each_corpus_has_its_own_filter_and_each_edit_reruns_only_what_it_reaches(project):
    def rerun(changes):
        project.set(changes)
        return project.stages_run_by("repro", "filter")

    def kept():
        table = pl.read_parquet(project.root / "data/clean/train.parquet")
        return table.filter(origin="data/manual")["tgt"].to_list()

    manual = [
        ("Step 1", "Étape 2"),
        ("Press it and hold it down", "Appuyez"),
        ("Winter", "L&apos;hiver 7"),
    ]
    write_aligned(project.root / "data/manual", manual)
    write_aligned(project.root / "data/good", toy_pairs(600, seed=3))
    corpora = ["data/my corpus/train", {"path": "data/manual", "filter": "loose"}]
    project.set({"filter.loose.min_meaning": None})  # the toy corpus has none of its words
    rerun({"corpus.files.train": corpora, "score.trusted": ["data/good"]})
    assert kept() == ["Étape 2", "Appuyez", "L'hiver 7"]
    counts = project.metrics("filter")
    assert counts["repaired"] == {"entities": 1, "mojibake": 0, "soft_hyphens": 0}
    assert counts["origins"]["data/my corpus/train"]["dropped"]["length_ratio"] >= 5
    assert counts["pairs"]["raw"] == 453
    assert "L&apos;hiver 7" in pl.read_parquet(project.root / "data/raw/train.parquet")["tgt"]
    assert "filter.loose.max_words" in (project.root / "data/clean/review.html").read_text()

    assert rerun({"filter.oracle.max_words": 1}) == set()
    assert rerun({"filter.loose.max_words": 4}) == {"filter"}
    assert kept() == ["Étape 2", "L'hiver 7"]

    def mark(src, tgt, action):
        marks = {"format_version": 1, "pairs": [{"src": src, "tgt": tgt, "action": action}]}
        (project.root / "overrides.json").write_text(json.dumps(marks))
        return rerun({"filter.overrides": "overrides.json"})

    assert mark(*manual[0], "drop") == mark(*manual[1], "keep") == {"filter"}
    assert len(kept()) == 3

    write_aligned(project.root / "data/good", toy_pairs(600, seed=4))
    assert rerun({}) == {"score", "filter"}
    assert rerun({"repair.entities": False}) >= {"repair", "score", "filter"}
    assert kept()[-1] == "L&apos;hiver 7"


def test_a_study_names_the_corpora_that_its_filter_does_not_reach(project):
    write_aligned(project.root / "data/manual", [("Step 1", "Étape 1")])
    own = {"path": "data/manual", "filter": "loose"}
    study = ("tamis", "study", "-S", "filter.preset=strict,none", "--dry-run")
    project.set({"corpus.files.train": ["data/my corpus/train", own]})
    assert "does not reach corpora with their own filter: data/manual (loose)" in project.run(
        *study
    )
    project.set({"corpus.files.train": own})
    assert "filter.preset has no effect in any arm" in project.run(*study, status=1)
    project.set({"corpus.files.train": own | {"filter": "lose"}})
    assert "the filter 'lose', which is not one of" in project.run(*study, status=1)
