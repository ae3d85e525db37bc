"""Keep the last checkpoints and the best one, and average them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from safetensors.torch import load_file
from torch import Tensor, nn

from tamis.model_folder import ModelConfig, save_weights
from tamis.storage import read_json, write_json

INDEX = "checkpoints.json"


@dataclass
class Checkpoints:
    folder: Path
    config: ModelConfig
    keep_last: int
    valid_losses: dict[int, float] = field(default_factory=dict)  # by update, in order

    @classmethod
    def open(cls, folder: Path) -> Self:
        index = read_json(folder / INDEX)
        losses = {int(update): loss for update, loss in index["valid_losses"].items()}
        return cls(folder, ModelConfig.from_dict(index["config"]), index["keep_last"], losses)

    @property
    def best(self) -> int:
        return min(self.valid_losses, key=self.valid_losses.__getitem__)

    @property
    def last(self) -> list[int]:
        return list(self.valid_losses)[-self.keep_last :]

    def add(self, update: int, network: nn.Module, valid_loss: float) -> None:
        self.valid_losses[update] = valid_loss
        save_weights(network.state_dict(), self._path(update))
        for old in self.valid_losses.keys() - {self.best, *self.last}:
            self._path(old).unlink(missing_ok=True)
        index = {
            "config": asdict(self.config),
            "keep_last": self.keep_last,
            "valid_losses": self.valid_losses,
        }
        write_json(self.folder / INDEX, index)

    def weights(self, update: int) -> dict[str, Tensor]:
        return load_file(self._path(update))

    def average(self) -> dict[str, Tensor]:
        """The mean of the last checkpoints. Tied weights are one tensor, so they count once."""
        loaded: Iterator[dict[str, Tensor]] = map(self.weights, self.last)
        sums = {name: tensor.double() for name, tensor in next(loaded).items()}
        for weights in loaded:
            for name, tensor in weights.items():
                sums[name] += tensor
        return {name: (total / len(self.last)).float() for name, total in sums.items()}

    def _path(self, update: int) -> Path:
        return self.folder / f"update-{update:07}.safetensors"
