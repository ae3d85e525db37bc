import os
import shutil
from contextlib import contextmanager

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from tamis.training import forecast
from tamis.translation.native.folder import load_model, save_model
from tests.support.project import STAGES, Project, copy_code
from tests.support.scored import Cleaning
from tests.support.toy import CPU, natural_pairs, toy_sentences, train_toy_model
from tests.support.warm import warm_commands

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# The models here are so small that threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
forecast.REHEARSAL_SECONDS = 0.001

GPT = {"width": 16, "heads": 1, "layers": 1, "feed_forward": 32, "context": 16, "dropout": 0.1}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """Or a test's random weights would depend on the tests that ran before it."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """A folder that one of pytest's processes fills, and all of them read."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)
                fill(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def copy_model(made_once):
    """A model trained to copy its input."""

    def train(folder):
        save_model(train_toy_model(toy_sentences(3000), folder), folder)

    return load_model(made_once("copy model", train), CPU)


@pytest.fixture(scope="session")
def warm(tmp_path_factory):
    with warm_commands(tmp_path_factory.mktemp("commands")) as folder:
        yield folder


@pytest.fixture(scope="session")
def finished(made_once, warm):
    """A project in which `dvc repro` has run, with the real `python`."""

    def run(root):
        project = Project.create(root)
        assert project.stages_run_by("repro") == set(STAGES)
        project.commit()

    return Project(made_once("été 2026", run), warm)


@pytest.fixture(scope="session")
def modelled(made_once, warm):
    def run(root):
        project = Project(Project.create(root, with_language_models=True).root, warm)
        (root / "data/my text.txt").write_text("\n".join(src for src, _ in natural_pairs(1500)))
        project.set({"lm.corpus.preset": "files", "lm.corpus.files.train": "data/my text.txt"})
        project.set({"lm.corpus.held_out_share": 0.1})
        project.set({"lm.lowercase": True, "lm.tokenizer.merges": 100, "lm.sweep": [0, 100]})
        project.set({"lm.gpt.tiny": {**GPT, "shared_heads": 1, "latent": 4}})
        for name in ("gpt", "neural_ngram"):
            sizes = {"max_tokens": 15_000, "update_tokens": 400, "checkpoints": 2}
            project.set({f"lm.{name}.train.{key}": value for key, value in sizes.items()})
        project.run("dvc", "repro", "stages/lm/dvc.yaml")
        project.commit()

    return Project(made_once("language models", run), warm)


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "a copy")


@pytest.fixture
def clone(project):
    """With the library in `src/`, as in this repository. Git and DVC are slower there."""
    copy_code("src", project.root)
    project.commit()
    return project


@pytest.fixture
def threads():
    @contextmanager
    def running_on(count):
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(1)

    return running_on


@pytest.fixture
def cleaning(tmp_path):
    return Cleaning(tmp_path)
