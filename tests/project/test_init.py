"""`tamis init`, and projects that run an installed Tamis."""

import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import asdict

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from tamis import scaffold
from tamis.cli.main import app
from tamis.errors import UserError
from tamis.pipeline.layout import PIPELINES
from tamis.project import template
from tests.support.project import STAGES, Project, set_params
from tests.support.toy import ROOT, SHAPE, toy_pairs, write_aligned

NO_IDENTITY = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_SYSTEM": "/dev/null"}


def tamis(*arguments, status=0):
    """Run a command in this process, check its status, and return its messages."""
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == status, (done.stderr, done.exception)
    return done.stderr


def commands_of(page, heading):
    """Return the language and the code of each example under a heading of the manual."""
    section = (ROOT / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```(sh|python)\n(.*?)```", section, re.DOTALL)


def test_a_wheel_makes_a_project_that_runs_the_manual_and_notices_an_upgrade(tmp_path, warm):
    for name in ("src", "stages"):
        skip = shutil.ignore_patterns("*.egg-info")
        shutil.copytree(ROOT / name, tmp_path / "tree" / name, symlinks=True, ignore=skip)
    (tmp_path / "tree/.dvc").mkdir()
    for name in (
        "pyproject.toml",
        "setup.py",
        "README.md",
        "params.yaml",
        "dvc.yaml",
        *template.HIDDEN,
    ):
        shutil.copy(ROOT / name, tmp_path / "tree" / name)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "tree", check=True)
    library = tmp_path / "installed"
    zipfile.ZipFile(*tmp_path.glob("*.whl")).extractall(library)
    assert (library / "tamis/py.typed").exists()
    assert list(library.glob("*.data/purelib/tamis-dvc-guard.pth"))

    # The warm `python` would not read PYTHONPATH, but it looks in the folder that it starts in.
    (tmp_path / "tamis").symlink_to(library / "tamis")
    (tmp_path / "pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in toy_pairs(500)))
    options = ("--train", "pairs.tsv", "--src", "en", "--tgt", "fr")
    Project(tmp_path, warm).run("tamis", "init", "mon été", *options)
    project = Project(tmp_path / "mon été", warm)
    made = project.run("git", "ls-files").split()
    assert set(made) == {".tamis.json", *template.template_files()}
    (project.root / "tamis").symlink_to(library / "tamis")
    for name in (".git/info/exclude", ".dvcignore"):
        (project.root / name).write_text(f"/tamis\n{(project.root / name).read_text()}")
    project.set({"model.tiny": asdict(SHAPE), "train.max_tokens": 3000, "train.checkpoints": 1})
    (project.root / "plugins").mkdir()
    (project.root / "plugins/mine.py").write_text(
        commands_of("docs/plugins.md", "A filter rule")[0][1]
    )
    project.set({"plugins": ["plugins/mine.py"], "filter.strict.max_shouting": 2})
    assert project.stages_run_by("repro") == set(STAGES)
    assert "shouting" in project.metrics("filter")["dropped"]

    for language, code in (
        *commands_of("docs/training.md", "Scores"),
        *commands_of("docs/serving.md", "CTranslate2"),
        *commands_of("docs/python.md", "Translating"),
        *commands_of("docs/formats.md", "Corpus tables"),
    ):
        (project.root / "example.py").write_text(code)
        project.run(*(["sh", "-ec", code] if language == "sh" else ["python", "-m", "example"]))

    module = library / "tamis/cleaning/selection.py"
    module.write_text(module.read_text().replace("STREAM = 2", "STREAM = 3"))
    assert project.stages_run_by("repro") == {"filter"}
    script = library / "tamis/template/stages/noise.py"
    script.write_text(script.read_text() + "print()\n")
    assert "Run `tamis upgrade`" in project.run("dvc", "repro", status=None)
    project.run("tamis", "upgrade")
    assert project.stages_run_by("repro") == {"noise"}


def test_nothing_is_overwritten_and_no_identity_is_needed(tmp_path, monkeypatch):
    for name, value in NO_IDENTITY.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "params.yaml").write_text("mine")
    assert "params.yaml exists already" in tamis("init", tmp_path, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["params.yaml"]
    (tmp_path / "params.yaml").rename(tmp_path / ".gitignore")
    (tmp_path / "private.txt").write_text("text")
    tamis("init", tmp_path, "--text", tmp_path / "private.txt", "--tgt", "no")
    assert (tmp_path / ".gitignore").read_text().startswith("mine\n/.venv/")
    params = YAML(typ="safe").load(tmp_path / "params.yaml")
    assert params["corpus"]["tgt"] == "no"
    assert params["lm"]["corpus"]["files"]["train"] == "private.txt"
    assert Project(tmp_path).run("git", "status", "--porcelain") == "?? private.txt\n"


def test_the_command_alone_makes_a_project_that_dvc_knows(tmp_path):
    """A process of its own has imported only what `tamis init` itself needs."""
    Project(tmp_path).run("tamis", "init", "project")
    assert (tmp_path / "project/.dvc/config").read_text() == (ROOT / ".dvc/config").read_text()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--train", "corpus.tsv"], "give all of --train, --src and --tgt"),
        (["--train", "absent", "--src", "en", "--tgt", "de"], "Check --train"),
        (["--src", "fr"], "must differ"),
        (["--text", "absent"], "absent does not exist"),
    ],
)
def test_bad_options_make_no_project(tmp_path, options, complaint):
    assert complaint in tamis("init", tmp_path / "new", *options, status=1)
    assert not (tmp_path / "new").exists()


def test_an_upgrade_keeps_the_users_edits(tmp_path, monkeypatch):
    installed = tmp_path / "installed"
    shutil.copytree(template.TEMPLATE, installed)
    monkeypatch.setattr(template, "TEMPLATE", installed)
    tamis("init", tmp_path / "project")
    root = tmp_path / "project"
    monkeypatch.chdir(root)

    def edit(path, old, new):
        path.write_text(path.read_text().replace(old, new))

    set_params(root / "params.yaml", {"decode.beam": 2, "seed": 7})
    edit(root / "stages/noise.py", "from tamis.pipeline", "# mine\nfrom tamis.pipeline")
    edit(root / "stages/filter.py", "if __name__", "if mine")
    set_params(installed / "params.yaml", {"decode": {"beam": 4, "new": 1}, "device": "cpu"})
    edit(installed / "stages/noise.py", ", inject_noise)", ", inject_noise)  # theirs")
    edit(installed / "stages/filter.py", "if __name__", "if theirs")
    (installed / "stages/encode.py").rename(installed / "stages/pack.py")
    with pytest.raises(UserError, match="tamis upgrade"):
        scaffold.refuse_outdated(root)

    assert "the same lines of stages/filter.py." in tamis("upgrade", status=1)
    params = YAML(typ="safe").load(root / "params.yaml")
    assert params["decode"] == {"beam": 2, "new": 1}
    assert params["seed"] == 7
    assert params["device"] == "cpu"
    assert re.search("# mine.*# theirs", (root / "stages/noise.py").read_text(), re.DOTALL)
    assert re.search("if mine.*if theirs", (root / "stages/filter.py").read_text(), re.DOTALL)
    assert [(root / f"stages/{name}.py").exists() for name in ("encode", "pack")] == [False, True]
    assert "up to date" in tamis("upgrade")


def test_init_takes_every_corpus_and_keeps_to_the_repository_around_it(tmp_path, warm):
    outer = Project(tmp_path, warm)
    outer.run("git", "init", "--quiet")
    for seed, name in enumerate("ab"):
        write_aligned(tmp_path / name, toy_pairs(200, seed))
    options = ["--train", "a", "--train", "b", "--src", "en", "--tgt", "fr"]
    outer.run("tamis", "init", "deep/project", *options)
    project = outer.at(tmp_path / "deep/project")
    assert not (project.root / ".git").exists()
    project.commit()
    project.run("dvc", "exp", "run", "download")
    assert sum(project.metrics("corpus")["corpus"].values()) == 400
    assert "more than once" in tamis("init", "x", "--src", "en", "--src", "de", status=2)
    (tmp_path / "full/models/final").mkdir(parents=True)
    (tmp_path / "full/models/final/mine").touch()
    assert "a run would delete it" in tamis("init", tmp_path / "full", status=1)


@pytest.mark.parametrize("used", PIPELINES)
def test_dvc_says_nothing_of_the_pipeline_that_a_project_does_not_use(tmp_path, warm, used):
    write_aligned(tmp_path / "c", toy_pairs(400))
    options = ["--text", "c.en"] if used == "lm" else ["--train", "c", "--src", "en", "--tgt", "fr"]
    Project(tmp_path, warm).run("tamis", "init", "project", *options)
    project = Project(tmp_path / "project", warm)
    project.set({"model.tiny": asdict(SHAPE), "train.max_tokens": 2000, "lm.sweep": [0]})
    project.set({f"lm.{name}.train.max_tokens": 2000 for name in ("gpt", "neural_ngram")})
    project.run("dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    project.run("dvc", "exp", "run", str(PIPELINES[used].file), "--name", "one")
    project.commit()
    printed = "".join(
        project.run("dvc", *command.split())
        for command in ("exp apply one", "checkout", "push", "pull", "metrics diff", "plots diff")
    )
    assert not re.search("WARNING|ERROR", printed)
    assert used == "lm" or not re.search(r"\blm\b", printed.replace(str(tmp_path), ""))

    [other] = PIPELINES.keys() - {used}
    pipeline = PIPELINES[other].file
    assert f"tamis enable {other}" in project.run("dvc", "repro", str(pipeline), status=None)
    project.run("tamis", "enable", other)
    for path in (pipeline.file for pipeline in PIPELINES.values()):
        assert (project.root / path).read_text() == template.template_files()[path.as_posix()]
