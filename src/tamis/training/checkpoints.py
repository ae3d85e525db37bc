"""The weights at a run's validations, and their average."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import safetensors.torch
from torch import Tensor, nn

from tamis.common.files import read_json, write_durably, write_json
from tamis.training.history import History

INDEX = "checkpoints.json"


def checkpoint_path(folder: Path, update: int) -> Path:
    return folder / f"update-{update:07}.safetensors"


def write_checkpoint(folder: Path, update: int, network: nn.Module) -> str:
    """Return the file's hash."""
    content = safetensors.torch.save(network.state_dict())
    write_durably(checkpoint_path(folder, update), content)
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Checkpoints:
    """Those of a finished run."""

    folder: Path
    history: History
    keep_last: int

    @classmethod
    def open(cls, folder: Path) -> Self:
        index = read_json(folder / INDEX)
        return cls(folder, History.from_dict(index["history"]), index["keep_last"])

    def write_index(self) -> None:
        index = {"keep_last": self.keep_last, "history": asdict(self.history)}
        write_json(self.folder / INDEX, index)

    @property
    def best(self) -> int:
        return self.history.best.update

    @property
    def last(self) -> list[int]:
        return [info.update for info in self.history.checked[-self.keep_last :]]

    def weights(self, update: int) -> dict[str, Tensor]:
        return safetensors.torch.load_file(checkpoint_path(self.folder, update))

    def average(self) -> dict[str, Tensor]:
        """The mean of the last checkpoints. Tied weights are one tensor, so they count once."""
        loaded: Iterator[dict[str, Tensor]] = map(self.weights, self.last)
        sums = {name: tensor.double() for name, tensor in next(loaded).items()}
        for weights in loaded:
            for name, tensor in weights.items():
                sums[name] += tensor
        return {name: (total / len(self.last)).float() for name, total in sums.items()}
