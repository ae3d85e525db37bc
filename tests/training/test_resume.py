"""However a run is cut off, it ends with the bytes of one that was not."""

import errno
import os
import random
import signal
from contextlib import suppress
from dataclasses import replace

import pytest
import torch

from tamis.common.files import write_json
from tamis.errors import Stopped, UserError
from tamis.training.resume import run_folders
from tamis.training.resume.run_folders import claim, reopen, saved_update, saves_in
from tamis.training.settings import BatchTokens
from tamis.training.step import Stepper
from tamis.translation.native.task import TranslationTask
from tests.support.toy import SHAPE, TRAIN, run_task, toy_identity, toy_pairs, toy_task

UPDATES = 24


class PowerLoss(BaseException):
    """This ends a run as abruptly as a power cut, since no handler catches it."""


def new_task(**changes):
    defaults = {
        "max_tokens": 100 * UPDATES,
        "update_tokens": 100,
        "checkpoints": 6,
        "average_last": 2,
        "validation": replace(TRAIN.validation, rare_every=1, sentences=2),
    }
    return toy_task(toy_pairs(200), replace(SHAPE, dropout=0.1), **defaults | changes)


def published(root):
    """Return the bytes of each file that a finished run has published."""
    return {path.name: path.read_bytes() for path in (root / "checkpoints").iterdir()}


def saves(root):
    """Return the saves of the one run under `root`, newest first."""
    [folder] = (root / ".resume").iterdir()
    return saves_in(folder)


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    root = tmp_path_factory.mktemp("uninterrupted")
    run_task(new_task(), root)
    return published(root)


@pytest.fixture
def stop_at(monkeypatch):
    """Return a function that starts a run, and sends it signals during the given update."""

    def run(update, root, numbers=(signal.SIGINT,), raised=Stopped, **changes):
        conclude = Stepper.conclude

        def signalled(stepper, number, *others):
            if number == update:
                for to_send in numbers:
                    signal.raise_signal(to_send)
            return conclude(stepper, number, *others)

        with monkeypatch.context() as patch:
            patch.setattr(Stepper, "conclude", signalled)
            with pytest.raises(raised) as stop:
                run_task(new_task(**changes), root)
        return stop.value

    return run


def test_each_signal_saves_and_the_run_goes_on(tmp_path, uninterrupted, stop_at, capsys):
    for update, number in ((3, signal.SIGINT), (8, signal.SIGTERM), (UPDATES, signal.SIGHUP)):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
        assert stop_at(update, tmp_path, (number,)).number == number
        assert saved_update(saves(tmp_path)[0]) == update
    run_task(new_task(), tmp_path)
    assert published(tmp_path) == uninterrupted
    printed = capsys.readouterr().err
    assert all(f"Resuming from update {update}\n" in printed for update in (3, 8, UPDATES))


def test_a_second_ctrl_c_quits_at_once(tmp_path, stop_at):
    stop_at(3, tmp_path, (signal.SIGINT, signal.SIGINT), KeyboardInterrupt)
    assert saves(tmp_path) == []


def test_power_may_fail_during_any_write(tmp_path, uninterrupted, monkeypatch):
    draw = random.Random(0)
    failures = []

    def failing(_):
        if draw.random() < 0.1:
            failures.append(None)
            raise PowerLoss

    monkeypatch.setattr(os, "fsync", failing)
    while not (tmp_path / "checkpoints").exists():
        with suppress(PowerLoss):
            run_task(new_task(save_seconds=0), tmp_path)
    assert len(failures) > 8
    assert published(tmp_path) == uninterrupted


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_save_falls_back_to_the_one_before(
    tmp_path, uninterrupted, stop_at, capsys, damage
):
    stop_at(5, tmp_path)
    stop_at(18, tmp_path)
    path = saves(tmp_path)[0]
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content[:-2000] if damage == "cut" else content)
    capsys.readouterr()
    run_task(new_task(), tmp_path)
    printed = capsys.readouterr().err
    assert "update 18 is damaged, and is not used.\nResuming from update 5" in printed
    assert published(tmp_path) == uninterrupted


def test_neither_a_lost_checkpoint_nor_a_damaged_older_save_loses_the_run(
    tmp_path, stop_at, capsys
):
    stop_at(9, tmp_path)
    stop_at(10, tmp_path)
    saves(tmp_path)[1].write_bytes(b"")
    for checkpoint in saves(tmp_path)[0].parent.glob("update-*"):
        checkpoint.unlink()
    outcome, _ = run_task(new_task(), tmp_path)
    assert "Resuming from update 10" in capsys.readouterr().err
    assert [info.update for info in outcome.history.checked] == [12, 16, 20, 24]


def test_the_furthest_run_is_resumed(tmp_path, stop_at, capsys):
    stop_at(10, tmp_path)
    stop_at(2, tmp_path, halt_at=5)
    _, metrics = run_task(new_task(halt_at=10), tmp_path)
    assert "Resuming from update 10" in capsys.readouterr().err
    assert (metrics["device"], metrics["precision"], metrics["processes"]) == ("cpu", "float32", 1)


def test_other_params_start_afresh_and_say_why(tmp_path, uninterrupted, stop_at, capsys):
    stop_at(5, tmp_path, label_smoothing=0.2)
    run_task(new_task(), tmp_path)
    printed = capsys.readouterr().err
    assert "saved at update 5: train.label_smoothing was 0.2 and is 0.1. It takes" in printed
    assert "Resuming" not in printed
    assert published(tmp_path) == uninterrupted
    run_task(new_task(label_smoothing=0.2), tmp_path)
    assert "Resuming from update 5" in capsys.readouterr().err


def test_other_code_or_data_is_another_run():
    identity = toy_identity(new_task())
    for part in ("code", "data"):
        other = replace(identity, **{part: {"a": "1"}})
        assert other.key != identity.key
        assert not other.passes_through(identity, 1)
        assert other.changes_since(identity) == f"the {part} changed (a)"


def test_two_runs_cannot_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(run_folders, "LOCK_WAIT_SECONDS", 0)
    with claim(tmp_path, toy_identity(new_task())), pytest.raises(UserError, match="already"):
        run_task(new_task(), tmp_path)


def test_a_full_disk_keeps_the_last_good_save(tmp_path, uninterrupted, stop_at, monkeypatch):
    stop_at(5, tmp_path)
    [good] = saves(tmp_path)

    def full(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(UserError, match=r"no room .* The save of update 5 is whole"):
            run_task(new_task(save_seconds=0), tmp_path)
    assert saves(tmp_path) == [good]
    assert not list(good.parent.glob("*.partial"))
    run_task(new_task(), tmp_path)
    assert published(tmp_path) == uninterrupted


def test_a_lack_of_memory_saves_and_a_smaller_batch_resumes(tmp_path, monkeypatch, capsys):
    real_loss = TranslationTask.loss
    seventh_update = list(new_task().updates())[6]

    def loss_that_runs_out_of_memory(task, rows):
        if set(rows) == set(seventh_update):
            return torch.empty(2**60)
        return real_loss(task, rows)

    monkeypatch.setattr(TranslationTask, "loss", loss_that_runs_out_of_memory)
    with pytest.raises(UserError, match=r"out of memory. Lower train.batch_tokens.cpu"):
        run_task(new_task(), tmp_path)
    run_task(new_task(batch_tokens=BatchTokens(60, 1, 1)), tmp_path)
    assert "Resuming from update 6" in capsys.readouterr().err


def test_a_stopped_run_can_be_halted_and_then_finished(tmp_path, uninterrupted, stop_at, capsys):
    stop_at(10, tmp_path)
    _, metrics = run_task(new_task(halt_at=10), tmp_path)
    assert (metrics["ended"], metrics["steps"], metrics["budget"]) == ("halted", 10, 100 * UPDATES)
    assert "update-0000010.safetensors" in published(tmp_path)
    run_task(new_task(), tmp_path)
    assert capsys.readouterr().err.count("Resuming from update 10") == 2
    assert published(tmp_path) == uninterrupted


@pytest.mark.parametrize("preset", ["muon", "classic"])
def test_an_extension_goes_on_from_the_published_run(tmp_path, capsys, preset):
    first, again, afresh = (tmp_path / name for name in ("first", "again", "afresh"))
    write_json(tmp_path / "train.json", {"train": run_task(new_task(preset=preset), first)[1]})
    longer = {"preset": preset, "extend": 800}
    reopen(again, first / "checkpoints", tmp_path / "train.json", new_task(**longer).settings)
    _, metrics = run_task(new_task(**longer), again)
    assert f"Resuming from update {UPDATES}" in capsys.readouterr().err
    assert (metrics["ended"], metrics["extension_tokens"]) == ("extended", 800)
    assert metrics["tokens"] >= metrics["budget"] == 100 * UPDATES + 800
    run_task(new_task(**longer), afresh)
    assert published(again) == published(afresh)


def test_another_run_is_not_extended_and_leaves_nothing_behind(tmp_path, capsys):
    first, again = tmp_path / "first", tmp_path / "again"
    write_json(tmp_path / "train.json", {"train": run_task(new_task(), first)[1]})
    other = new_task(extend=100, label_smoothing=0.2)
    reopen(again, first / "checkpoints", tmp_path / "train.json", other.settings)
    run_task(other, again)
    assert "starting afresh: train.label_smoothing was 0.1 and is 0.2" in capsys.readouterr().err
    assert len(list((again / ".resume").iterdir())) == 1


def test_a_finished_run_is_kept_until_dvc_has_recorded_it(tmp_path, stop_at):
    stop_at(2, tmp_path)
    folder = saves(tmp_path)[0].parent
    lock = tmp_path / "dvc.lock"
    run_folders.mark_finished(folder, "5eb63bbb")
    for recorded, is_kept in (("md5: 01234567", True), ("md5: 5eb63bbb", False)):
        lock.write_text(recorded)
        run_folders.clear_recorded(tmp_path, lock)
        assert folder.exists() == is_kept
