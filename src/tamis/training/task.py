"""Define what the training loop needs to know of a model and its data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tamis.tokens.arrays import Indices


@dataclass(frozen=True)
class Validation:
    """A validation is the result of scoring a network on the valid set during its training."""

    loss: float  # the mean cross-entropy per token
    scores: dict[str, float] = field(default_factory=dict)  # further figures, such as BLEU
    # Each sample maps labels, such as "source" and "translation", to texts.
    samples: list[dict[str, str]] = field(default_factory=list)


class Task(Protocol):
    """A task is a network with its training examples. An example is known by its row number."""

    @property
    def network(self) -> nn.Module:
        """Return the network that is trained."""

    @property
    def device(self) -> torch.device:
        """Return the device that the network is on."""

    def updates(self) -> Iterator[Indices]:
        """Yield the examples of each update from the run's start, the same ones on every call."""

    def tokens(self, rows: Indices) -> Indices:
        """Return how many tokens the model predicts in each of these examples."""

    def sizes(self, rows: Indices) -> Indices:
        """Return how many tokens each of these examples counts towards a batch's limit."""

    def loss(self, rows: Indices) -> Tensor:
        """Return the training loss of one batch of examples, summed over its tokens."""

    def example_losses(self, rows: Indices) -> NDArray[np.float64]:
        """Return the loss of each example, summed over its tokens, to find what caused a spike."""

    def place(self, row: int) -> tuple[str, int]:
        """Return the origin and the line number of an example, so that a user can look it up."""

    def validate(self, is_last: bool = False) -> Validation:
        """Score the network on the valid set. A task may take more time for a run's last one."""

    def rehearse_scoring(self) -> tuple[float, float]:
        """Estimate the seconds of one validation, and those of scoring the finished model."""

    def reason_to_stop(self, update: int, validation: Validation) -> str | None:
        """Return a message if this validation shows that it is pointless to go on, or else None."""
