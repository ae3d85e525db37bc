"""Tamis deletes only what it made, and a run records the data that it used."""

import json
import os
import shutil
import signal
from itertools import takewhile

import pytest

from tamis.pipeline.layout import PIPELINES
from tamis.pipeline.ownership import all_outputs
from tests.support.project import Project
from tests.support.toy import toy_pairs, write_aligned

MINE = b"The work of years\n"


def plant(project, pipeline):
    """Put a file of the user's in each output that is a folder, and in place of each other one."""
    places = [project.root / path for path in all_outputs((project.root / pipeline).read_text())]
    files = [place if place.suffix else place / "notes.txt" for place in places]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(MINE)
    return files


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_file_in_any_output_stops_the_run_and_stays(request, tmp_path, warm, name, has_run):
    if has_run:
        project = request.getfixturevalue("modelled" if name == "lm" else "finished")
        project = project.copy(tmp_path / "copy")
    else:
        project = Project(Project.create(tmp_path / "new", with_language_models=True).root, warm)
    files = plant(project, PIPELINES[name].file)
    assert len(files) > 20
    target = str(PIPELINES[name].file)
    for command in (("repro", target), ("exp", "run", target), ("repro", "--single-item", target)):
        printed = project.run("dvc", *command, status=None)
        assert f"and {len(files) - 10} more\nMove them elsewhere" in printed
        assert [file for file in files if file.read_bytes() != MINE] == []


def test_the_installed_dvc_has_the_guard_and_other_projects_are_left_alone(tmp_path):
    project = Project.create(tmp_path / "new")
    files = plant(project, "dvc.yaml")
    for command in (("exp", "run"), ("checkout",)):
        assert "Move them elsewhere" in project.run("dvc", *command, status=None)
    assert [file for file in files if file.read_bytes() != MINE] == []
    (project.root / "stages/source.py").write_text("raise SystemExit('a stage of its own')")
    assert "a stage of its own" in project.run("dvc", "repro", "-s", "source", status=None)


def test_the_checkout_of_an_experiment_leaves_files_in_the_outputs_folders(project):
    copies = {"models/final/model.safetensors": "old.safetensors"}
    copies |= {"models/translations/test.txt": "baseline.txt"}
    kept = [
        shutil.copy(project.root / a, (project.root / a).with_name(b)) for a, b in copies.items()
    ]
    printed = project.run("dvc", "exp", "run", "-S", "seed=2", status=None)
    project.run("dvc", "checkout", "--force")
    assert all(path.exists() and path.name in printed for path in kept)


def test_an_output_cannot_be_an_input(project):
    project.set({"corpus.files.train": "data/clean/train.parquet"})
    assert "is an input, but every run deletes" in project.run("dvc", "repro", status=None)
    assert (project.root / "data/clean/train.parquet").exists()


def test_a_file_that_comes_during_a_run_is_noticed_in_time(project):
    script = project.root / "stages/filter.py"
    edit = "import shutil; shutil.copy('params.yaml', 'models/final/mine')\nif __name__"
    script.write_text(script.read_text().replace("if __name__", edit))
    assert "  models/final/mine\n" in project.run("dvc", "repro", status=None)
    assert (project.root / "models/final/mine").exists()


def test_files_left_by_other_runs_or_by_a_killed_stage_count_as_ours(project):
    project.run("dvc", "exp", "run", "-S", "decode.beam=2")
    project.run("git", "checkout", "HEAD", "--", "dvc.lock", "params.yaml")
    shutil.rmtree(project.root / ".dvc/tmp/tamis")
    script = project.root / "stages/filter.py"
    whole = script.read_text()
    # The stage writes half a file, says so, and waits to be killed.
    half = "open('data/clean/train.parquet', 'w').write('half'); print('now', flush=True); input()"
    script.write_text(whole.replace(", filter_pairs)", f", lambda _: exec({half!r}))"))
    running = project.start("dvc", "repro")
    printed = list(takewhile(lambda line: line != "now\n", running.stdout))
    os.killpg(running.pid, signal.SIGKILL)
    running.communicate()
    assert (project.root / "data/clean/train.parquet").read_bytes() == b"half", printed
    script.write_text(whole)
    project.run("dvc", "repro")


def test_commands_overwrite_no_file_of_the_users(project):
    (project.root / "studies/mine").mkdir(parents=True)
    for name in ("page.html", "studies/mine/report.html"):
        (project.root / name).write_bytes(MINE)
    for command in (
        ("compare", "HEAD", "--html", "page.html"),
        ("attention", "red cat", "--html", "page.html"),
        ("study", "-S", "seed=1,2", "--name", "mine"),
    ):
        assert "Move it" in project.run("tamis", *command, status=1)
    assert (project.root / "page.html").read_bytes() == MINE
    for _ in range(2):
        project.run("tamis", "compare", "HEAD", "--html", "new.html")


def test_a_study_records_a_tracked_corpus_as_it_read_it_with_its_domains(project):
    def write(name, pairs):
        text = "".join(f"{src}\t{tgt}\n" for src, tgt in pairs)
        (project.root / f"data/{name}.tsv").write_bytes(text.encode("cp1252"))

    write("a", toy_pairs(300))
    write("b", toy_pairs(300, seed=1))
    project.run("dvc", "add", "data/a.tsv")
    project.set({"corpus.files.encoding": "cp1252", "train.max_tokens": 2000, "decode.beam": 1})
    project.set({"corpus.seed": 5})
    project.commit()
    write("a", toy_pairs(400))
    edited = (project.root / "data/a.tsv").read_bytes()
    arms = "corpus.files.train=[{path:data/a.tsv,domain:law}],[data/b.tsv]"
    project.run("tamis", "study", "-S", arms, "--seeds", "1", "--name", "s")
    assert project.run("git", "status", "--porcelain") == ""
    project.run("dvc", "exp", "apply", "s-arm1-seed1")
    assert (project.root / "data/a.tsv").read_bytes() == edited
    origins = json.loads((project.root / "data/raw/origins.json").read_text())
    assert origins["domains"]["studies/s/test-1.parquet"] == "law"
    references = (project.root / "models/translations/test.reference.txt").read_text()
    assert set(references.splitlines()) < {tgt for _, tgt in toy_pairs(400)}
    assert "été" in references


def test_a_run_to_one_stage_records_a_tracked_folder(project):
    write_aligned(project.root / "data/set/train", toy_pairs(300))
    project.run("dvc", "add", "data/set")
    project.set({"corpus.files.train": "data/set"})
    project.commit()
    write_aligned(project.root / "data/set/more", toy_pairs(50, seed=1))
    project.run("dvc", "exp", "run", "download")
    project.run("dvc", "checkout", "--force", "data/set.dvc")
    assert (project.root / "data/set/more.fr").exists()
