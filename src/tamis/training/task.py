"""What the loop needs to know of a model and its data. An example is known by its row."""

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
    loss: float
    scores: dict[str, float] = field(default_factory=dict)
    samples: list[dict[str, str]] = field(default_factory=list)  # each maps a role to its text


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    @property
    def device(self) -> torch.device: ...

    def updates(self) -> Iterator[Indices]:
        """The rows of each update from the run's start, the same ones on every call."""

    def tokens(self, rows: Indices) -> Indices:
        """How many tokens each example has the model predict."""

    def sizes(self, rows: Indices) -> Indices:
        """How much of a batch each example takes."""

    def loss(self, rows: Indices) -> Tensor:
        """The training loss of one batch, summed over tokens."""

    def example_losses(self, rows: Indices) -> NDArray[np.float64]:
        """The loss of each example, summed over its tokens."""

    def place(self, row: int) -> tuple[str, int]:
        """The origin and the line of an example."""

    def validate(self) -> Validation: ...

    def rehearse_scoring(self) -> tuple[float, float]:
        """About the seconds of one validation, and of all that scores the finished model."""

    def trouble(self, update: int, validation: Validation) -> str | None:
        """A finding that makes it pointless to go on."""
