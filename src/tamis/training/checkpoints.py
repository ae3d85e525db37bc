"""Write and read checkpoints, which are the weights at a run's validations, and average them."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import safetensors.torch
from torch import Tensor, nn

from tamis.common.files import read_json, write_durably, write_json
from tamis.training.history import History

# This file, beside a finished run's checkpoints, holds the run's history.
INDEX = "checkpoints.json"


def checkpoint_path(folder: Path, update: int) -> Path:
    """Return the path of the checkpoint that was made after this update."""
    return folder / f"update-{update:07}.safetensors"


def write_checkpoint(folder: Path, update: int, network: nn.Module) -> str:
    """Write the network's weights as this update's checkpoint, and return the file's SHA-256."""
    content = safetensors.torch.save(network.state_dict())
    write_durably(checkpoint_path(folder, update), content)
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Checkpoints:
    """These are the checkpoints that a finished run has left in a folder, with its history."""

    folder: Path
    history: History
    keep_last: int  # how many of the last checkpoints are averaged

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the index of a finished run's folder."""
        index = read_json(folder / INDEX)
        return cls(folder, History.from_dict(index["history"]), index["keep_last"])

    def write_index(self) -> None:
        """Write the index that `open` reads."""
        index = {"keep_last": self.keep_last, "history": asdict(self.history)}
        write_json(self.folder / INDEX, index)

    @property
    def best(self) -> int:
        """Return the update of the checkpoint with the lowest valid loss."""
        return self.history.best.update

    @property
    def last(self) -> list[int]:
        """Return the updates of the last checkpoints, which are the ones to average."""
        return [info.update for info in self.history.checked[-self.keep_last :]]

    def weights(self, update: int) -> dict[str, Tensor]:
        """Load the weights of this update's checkpoint."""
        return safetensors.torch.load_file(checkpoint_path(self.folder, update))

    def average(self) -> dict[str, Tensor]:
        """Return the mean of the last checkpoints' weights, summed in float64.

        Tied weights are stored as one tensor, so they count once.
        """
        first, *others = self.last
        sums = {name: tensor.double() for name, tensor in self.weights(first).items()}
        for update in others:
            for name, tensor in self.weights(update).items():
                sums[name] += tensor
        return {name: (total / len(self.last)).float() for name, total in sums.items()}
