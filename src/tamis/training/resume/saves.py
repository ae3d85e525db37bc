"""Write and load saves. A save is the whole state of a run, in one safetensors file.

Unlike a pickle, such a file cannot run code when a run resumes from it.
"""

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

# This many saves are kept. The older one stands in if the newer is damaged.
KEPT_SAVES = 2
# A save's name has this many digits of its SHA-256, by which damage is noticed.
HASH_DIGITS = 16


def write_save(folder: Path, stepper: Stepper, history: History, keep_last: int) -> None:
    """Save the weights, the optimizers, the guard and the history, and delete old saves.

    Nothing else is needed: the data order, the learning rate and dropout all follow from the
    number of the update.
    """
    facts = {
        "history": asdict(history),
        "guard": {name: value for name, value in vars(stepper.guard).items() if name != "settings"},
        "loss_scales": {str(stepper.precision): float(stepper.loss_scale)},
        "checkpoints": [info.update for info in history.kept(keep_last)],
    }
    content = safetensors.torch.save(_tensors(stepper), {"facts": json.dumps(facts)})
    digest = hashlib.sha256(content).hexdigest()[:HASH_DIGITS]
    write_durably(folder / f"save-{history.update:07}-{digest}.safetensors", content)
    for old in saves_in(folder)[KEPT_SAVES:]:
        old.unlink()


def newest_whole_save(folder: Path) -> Path | None:
    """Return the newest save in a folder that is not damaged, or None.

    Damaged saves are deleted, so that they are never taken for newer than the saves that the
    resumed run writes.
    """
    for save in saves_in(folder):
        if not save.stem.endswith(file_sha256(save)[:HASH_DIGITS]):
            say(f"The save of update {saved_update(save):,} is damaged, and is not used.")
            save.unlink()
    whole_saves = saves_in(folder)
    return whole_saves[0] if whole_saves else None


def forget_lost_checkpoints(folder: Path, history: History, keep_last: int) -> list[int]:
    """Remove missing or damaged checkpoints from the history, and return their updates.

    A lost checkpoint is no reason to lose the run.
    """

    def is_lost(info: CheckpointInfo) -> bool:
        path = checkpoint_path(folder, info.update)
        return not path.exists() or file_sha256(path) != info.sha256

    forgotten = []
    # Removing a checkpoint moves an earlier one into the kept set, and that file may be gone too.
    while lost := {info.update for info in history.kept(keep_last) if is_lost(info)}:
        history.checked = [info for info in history.checked if info.update not in lost]
        forgotten += sorted(lost)
    return forgotten


def checkpoints_of(save: Path) -> set[Path]:
    """Return the checkpoints that a run would need if it resumed from this save."""
    return {checkpoint_path(save.parent, update) for update in _facts(save)["checkpoints"]}


def load_save(save: Path, stepper: Stepper) -> History:
    """Restore a stepper's weights, optimizers, guard and loss scale, and return the history."""
    stored = safetensors.torch.load_file(save)
    for name, tensor in _tensors(stepper).items():
        tensor.copy_(stored[name])
    facts = _facts(save)
    stepper.guard = Guard(stepper.guard.settings, **facts["guard"])
    # A run that resumes in another precision starts from that precision's first loss scale.
    if str(stepper.precision) in facts["loss_scales"]:
        stepper.loss_scale.fill_(facts["loss_scales"][str(stepper.precision)])
    return History.from_dict(facts["history"])


def _tensors(stepper: Stepper) -> dict[str, Tensor]:
    """Return the network's and the optimizers' own tensors, by their names in a save."""
    weights = stepper.task.network.state_dict()
    tensors = {f"network/{name}": tensor for name, tensor in weights.items()}
    states = []
    for scheduled in stepper.recipe:
        for optimizer in scheduled.optimizers:
            states += optimizer.state
    return tensors | {f"optimizer/{number}": state for number, state in enumerate(states)}


def _facts(save: Path) -> dict[str, Any]:
    """Return a save's JSON metadata, such as the history, without loading its tensors."""
    with safe_open(save, "pt") as content:
        return json.loads(content.metadata()["facts"])
