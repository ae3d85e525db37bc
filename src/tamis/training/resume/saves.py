"""The whole state of a run in one safetensors file, so that resuming runs no code."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import safe_open
from torch import Tensor

from tamis.common.files import file_sha256, write_durably
from tamis.common.progress import say
from tamis.training.checkpoints import checkpoint_path
from tamis.training.guard import Guard
from tamis.training.history import CheckpointInfo, History
from tamis.training.resume.run_folders import saved_update, saves_in
from tamis.training.step import Stepper

# The older one stands in if the newer is damaged.
KEPT_SAVES = 2
HASH_DIGITS = 16


def write_save(folder: Path, stepper: Stepper, history: History, keep_last: int) -> None:
    """The data order, the schedule and dropout all follow from the number of the update."""
    facts = {
        "history": asdict(history),
        "guard": {k: v for k, v in vars(stepper.guard).items() if k != "settings"},
        "loss_scales": {str(stepper.precision): float(stepper.loss_scale)},
        "checkpoints": [info.update for info in history.kept(keep_last)],
    }
    content = safetensors.torch.save(_tensors(stepper), {"facts": json.dumps(facts)})
    digest = hashlib.sha256(content).hexdigest()[:HASH_DIGITS]
    write_durably(folder / f"save-{history.update:07}-{digest}.safetensors", content)
    for old in saves_in(folder)[KEPT_SAVES:]:
        old.unlink()


def newest_whole_save(folder: Path) -> Path | None:
    """Damaged saves are deleted, so that none outranks a later good one."""
    for save in saves_in(folder):
        if not save.stem.endswith(file_sha256(save)[:HASH_DIGITS]):
            say(f"The save of update {saved_update(save):,} is damaged, and is not used.")
            save.unlink()
    return next(iter(saves_in(folder)), None)


def forget_lost_checkpoints(folder: Path, history: History, keep_last: int) -> list[int]:
    """A lost checkpoint is no reason to lose the run. Return their updates."""

    def is_lost(info: CheckpointInfo) -> bool:
        path = checkpoint_path(folder, info.update)
        return not path.exists() or file_sha256(path) != info.sha256

    forgotten = []
    while lost := {info.update for info in history.kept(keep_last) if is_lost(info)}:
        history.checked = [info for info in history.checked if info.update not in lost]
        forgotten += sorted(lost)
    return forgotten


def checkpoints_of(save: Path) -> set[Path]:
    """The checkpoints that a save counts on."""
    return {checkpoint_path(save.parent, update) for update in _facts(save)["checkpoints"]}


def load_save(save: Path, stepper: Stepper) -> History:
    stored = safetensors.torch.load_file(save)
    for name, tensor in _tensors(stepper).items():
        tensor.copy_(stored[name])
    facts = _facts(save)
    stepper.guard = Guard(stepper.guard.settings, **facts["guard"])
    stepper.loss_scale.fill_(facts["loss_scales"].get(str(stepper.precision), stepper.loss_scale))
    return History.from_dict(facts["history"])


def _tensors(stepper: Stepper) -> dict[str, Tensor]:
    tensors = {f"network/{k}": v for k, v in stepper.task.network.state_dict().items()}
    states = (t for part in stepper.recipe for each in part.optimizers for t in each.state)
    return tensors | {f"optimizer/{number}": state for number, state in enumerate(states)}


def _facts(save: Path) -> dict[str, Any]:
    with safe_open(save, "pt") as content:
        return json.loads(content.metadata()["facts"])
