"""Projects of earlier releases, each with edited params, two commits, a model and a study."""

import json
import tarfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tamis.api import study_results
from tamis.common.files import flatten
from tests.support.project import STAGES, Project

STORED = sorted((Path(__file__).parents[1] / "stored").glob("project-*.tar.xz"))
# The test BLEU that each release gave for the tags `baseline` and `unfiltered` of its project.
RECORDED_BLEU = {"project-0.2.0.tar.xz": (3.88, 1.0), "project-0.3.0.tar.xz": (7.82, 6.73)}


def params_of(project):
    return flatten(YAML(typ="safe").load(project.root / "params.yaml"))


def metrics_of(project):
    return flatten(
        {path.stem: project.metrics(path.stem) for path in project.root.glob("metrics/*.json")}
    )


@pytest.mark.parametrize("archive", STORED, ids=lambda path: path.name)
def test_an_old_project_works_after_an_upgrade(archive, tmp_path, warm):
    baseline_bleu, unfiltered_bleu = RECORDED_BLEU[archive.name]
    project = Project(tmp_path / "project", warm)
    with tarfile.open(archive) as stored:
        stored.extractall(project.root, filter="data")
    params = params_of(project)
    metrics = metrics_of(project)
    files = [path for top in ("data", "models") for path in project.root.glob(f"{top}/**/*")]
    sources = (project.root / "models/translations/test.source.txt").read_text()
    scored = (project.root / "models/translations/test.txt").read_text()
    assert "tamis upgrade" in project.run("dvc", "repro", status=None)
    audit = "import tamis.api; print(tamis.api.audit('pairs.tsv', src='en', tgt='fr')['pairs'])"
    (project.root / "pairs.tsv").write_text("One\tUn\nTwo\tDeux\n")
    assert "'kept': 2" in project.run("python", "-c", audit)
    project.run("tamis", "upgrade")

    edited = ("model.tiny.width", "train.max_tokens", "decode.beam", "filter.strict.max_words")
    assert [params_of(project)[key] for key in edited] == [16, 20_000, 2, 150]
    assert params.keys() <= params_of(project).keys()
    assert project.run("tamis", "translate", input=sources) == scored
    assert "BLEU" in project.run("tamis", "summary")
    old = json.loads(project.run("tamis", "compare", "baseline", "unfiltered", "--json"))
    assert (old["bleu"]["a"], old["bleu"]["b"]) == (baseline_bleu, unfiltered_bleu)
    assert old["only_in"]["b"]["reasons"].keys() == {"length_ratio"}
    assert list(study_results(project.root / "studies/beams")["decode.beam"]) == ["1", "2"]
    project.run("tamis", "compare", "beams-arm1-seed1", "beams-arm2-seed1")

    assert project.stages_run_by("repro") == set(STAGES)
    assert metrics.keys() <= metrics_of(project).keys()
    assert metrics_of(project)["eval.test.fingerprint"] == metrics["eval.test.fingerprint"]
    assert [path.name for path in files if not (path.exists() or "checkpoints" in path.parts)] == []
    with_workspace = json.loads(project.run("tamis", "compare", "baseline", "--json"))
    assert with_workspace["bleu"]["a"] == baseline_bleu
    project.commit()
    project.run("dvc", "exp", "run", "-S", "decode.beam=3")
    project.run("dvc", "checkout")
