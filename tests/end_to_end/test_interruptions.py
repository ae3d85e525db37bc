"""Real processes and real signals, through the real `dvc`."""

import os
import signal
import time

import psutil

from tamis.training.resume.run_folders import saved_update, saves_in
from tests.support.project import BIN, Project
from tests.support.toy import ROOT


def wait_for_save(project, running, after=0):
    """The first saved update past this one."""
    while running.poll() is None:
        for folder in project.root.glob(".resume/*"):
            if (saves := saves_in(folder)) and saved_update(saves[0]) > after:
                return saved_update(saves[0])
        time.sleep(0.01)
    raise AssertionError(running.stdout.read())


def test_ctrl_c_and_a_kill_end_in_the_same_model(project):
    wanted = (project.root / "models/final/model.safetensors").read_bytes()
    project.set({"train.save_seconds": 0})
    for made in ("dvc.lock", ".dvc/cache/runs"):  # or there would be nothing to train
        project.run("rm", "-r", made)
    running = Project(project.root).start("dvc", "repro")
    update = wait_for_save(project, running)
    os.killpg(running.pid, signal.SIGINT)
    assert "Stopped, and saved at update" in project.outcome(running, status=None)

    running = project.start("dvc", "exp", "run")
    wait_for_save(project, running, update + 20)
    os.killpg(running.pid, signal.SIGKILL)
    assert "Resuming from update" in project.outcome(running, status=None)

    assert "Resuming from update" in project.run("dvc", "repro")
    assert (project.root / "models/final/model.safetensors").read_bytes() == wanted
    assert not list(project.root.glob(".resume/*"))


def test_two_processes_give_the_gradient_of_one_and_drop_together():
    command = [
        BIN / "torchrun",
        "--standalone",
        "--local-addr",
        "localhost",
        "--nproc-per-node",
        "2",
    ]
    printed = Project(ROOT).run(*command, "-m", "tests.support.two_processes")
    assert all(f"process {rank} of 2 agrees" in printed for rank in (0, 1))


def test_an_extension_on_two_processes_outlives_one_and_ends_on_one(project):
    done = project.metrics("train")["train"]["steps"]
    project.set({"train.extend": 20_000, "train.parallel.processes": 2, "train.save_seconds": 0})
    running = Project(project.root).start("dvc", "repro")
    wait_for_save(project, running, done + 3)
    family = psutil.Process(running.pid).children(recursive=True)
    next(process for process in family if process.environ().get("RANK") == "1").kill()
    printed = project.outcome(running, status=None)
    assert "in 2 processes.\n" in printed
    assert f"Resuming from update {done}\n" in printed
    assert "Training process 1 was killed by SIGKILL" in printed

    project.set({"train.parallel.processes": 1, "train.save_seconds": 100})
    printed = project.run("dvc", "repro", "train")
    assert int(printed.partition("Resuming from update ")[2].split()[0]) > done + 3
    assert project.metrics("train")["train"]["ended"] == "extended"
