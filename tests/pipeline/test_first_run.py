"""A first run opens without DVC's warnings about the outputs that it is about to make."""

import re

import pytest

from tests.support.project import Project
from tests.support.toy import toy_pairs, write_aligned

OWN_STAGE = """\
stages:
  mine:
    cmd: echo mine > mine.txt
    outs:
      - mine.txt
"""


@pytest.fixture
def new_project(tmp_path, warm):
    write_aligned(tmp_path / "corpus", toy_pairs(300))
    options = ["--train", "corpus", "--src", "en", "--tgt", "fr"]
    Project(tmp_path, warm).run("tamis", "init", "project", *options)
    return Project(tmp_path / "project", warm)


def outputs_warned_of(printed):
    return re.findall(r"No file hash info found for '.*/(.*?)'", printed)


@pytest.mark.parametrize("command", ["repro", "exp run", "exp run --temp"])
def test_a_new_project_starts_without_warnings(new_project, command):
    printed = new_project.run("dvc", *command.split(), "download")
    assert "Running stage 'download'" in printed
    assert "WARNING" not in printed


@pytest.mark.parametrize("command", ["repro", "exp run"])
def test_a_clone_with_a_lock_file_and_no_cache_starts_without_warnings(new_project, command):
    new_project.run("dvc", "repro", "download")
    new_project.commit()
    clone = new_project.at(new_project.root.with_name("clone"))
    new_project.run("git", "clone", "--quiet", ".", str(clone.root))
    # The lock file has `download`, but not `repair`.
    printed = clone.run("dvc", *command.split(), "repair")
    assert "Running stage 'download'" in printed
    assert "WARNING" not in printed


def test_the_warning_still_shows_for_the_users_own_stage_and_for_a_checkout(new_project):
    definition = new_project.root / "dvc.yaml"
    definition.write_text(definition.read_text().replace("\nstages:\n", f"\n{OWN_STAGE}"))
    assert "train.parquet" in outputs_warned_of(new_project.run("dvc", "checkout", status=None))
    printed = new_project.run("dvc", "exp", "run", "mine", "download")
    assert outputs_warned_of(printed) == ["mine.txt"]
