"""Record all that has happened in a run so far, and how it ended."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from tamis.common.installation import training_versions
from tamis.training.plan import Plan
from tamis.training.task import Task, Validation

# The curve of the training loss has at most this many points in each phase of a run.
CURVE_POINTS = 200


@dataclass(frozen=True)
class Drop:
    """A drop is an update whose gradient was thrown away, as after a spike of the loss."""

    update: int
    tokens: int
    reason: str
    places: list[tuple[str, int]]  # the origin and line of the examples that caused it


@dataclass(frozen=True)
class CheckpointInfo:
    """This is the record of a checkpoint, with the validation that was made on it."""

    update: int
    tokens: int  # trained on so far
    validation: Validation
    sha256: str  # of its file


class Setup(NamedTuple):
    """A setup is the hardware and precision that a run trains with. Resuming may change it."""

    device: str
    precision: str
    processes: int


@dataclass
class History:
    """A history holds a run's progress, its loss curve, its validations and its dropped updates."""

    update: int = 0  # the number of updates so far
    tokens: int = 0  # the tokens in those updates
    curve: list[dict[str, float]] = field(default_factory=list)  # of the training loss
    checked: list[CheckpointInfo] = field(default_factory=list)  # every validation, in order
    drops: list[Drop] = field(default_factory=list)
    setups: list[Setup] = field(default_factory=list)
    unplotted_loss: float = 0.0  # summed over the tokens since the curve's last point
    unplotted_tokens: int = 0

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Rebuild a history from what `asdict` made of it, after a trip through JSON."""
        checked = []
        for stored in fields["checked"]:
            validation = Validation(**stored["validation"])
            checked.append(CheckpointInfo(**{**stored, "validation": validation}))
        drops = []
        for stored in fields["drops"]:
            places = [tuple(place) for place in stored["places"]]
            drops.append(Drop(**{**stored, "places": places}))
        setups = [Setup(*stored) for stored in fields.get("setups", [])]
        return cls(**{**fields, "checked": checked, "drops": drops, "setups": setups})

    @property
    def best(self) -> CheckpointInfo:
        """Return the checkpoint with the lowest valid loss."""
        return min(self.checked, key=lambda checkpoint: checkpoint.validation.loss)

    @property
    def valid_loss(self) -> float:
        """Return the loss of the latest validation, or infinity before the first."""
        return self.checked[-1].validation.loss if self.checked else math.inf

    @property
    def is_validated(self) -> bool:
        """Say whether the latest update has been followed by a validation."""
        return bool(self.checked) and self.checked[-1].update == self.update

    @property
    def since_best(self) -> int:
        """Return how many validations have followed the one with the lowest loss."""
        if not self.checked:
            return 0
        return len(self.checked) - 1 - self.checked.index(self.best)

    def kept(self, last: int) -> list[CheckpointInfo]:
        """Return the checkpoints that stay on disk: the best one, and the `last` latest ones."""
        if not self.checked:
            return []
        return [self.best, *self.checked[-last:]]

    def plot(self, rate: float) -> dict[str, float] | None:
        """Add a point to the loss curve, with the mean loss since the previous point.

        Return the new point, or None if every update since the previous point was dropped. `rate`
        is the learning rate.
        """
        if not self.unplotted_tokens:
            return None
        point = {
            "update": self.update,
            "tokens": self.tokens,
            "loss": round(self.unplotted_loss / self.unplotted_tokens, 4),
            "rate": float(f"{rate:.4g}"),
        }
        self.curve.append(point)
        self.unplotted_loss = 0.0
        self.unplotted_tokens = 0
        return point

    def valid_curve(self) -> list[dict[str, float]]:
        """Return a row for each validation, with its update, tokens, loss and other scores."""
        return [
            {
                "update": checkpoint.update,
                "tokens": checkpoint.tokens,
                "loss": round(checkpoint.validation.loss, 4),
                **checkpoint.validation.scores,
            }
            for checkpoint in self.checked
        ]


# An ending says why a run ended:
#   budget    It trained on its whole budget of tokens.
#   extended  It did so, and trained on the tokens of `train.extend` too.
#   halted    It reached `train.halt_at`.
#   early     Its valid loss stopped improving, and its patience ran out.
Ending = Literal["budget", "extended", "halted", "early"]


@dataclass(frozen=True)
class Outcome:
    """An outcome is a finished run's history, with why it ended and how long it took."""

    history: History
    ended: Ending
    seconds: float  # in total, including the time before any resume

    def metrics(self, plan: Plan, task: Task) -> dict[str, object]:
        """Return the figures of the run for its stage's file of metrics."""
        setups = self.history.setups
        devices = dict.fromkeys(setup.device for setup in setups)
        precisions = dict.fromkeys(setup.precision for setup in setups)
        return {
            "budget": plan.tokens,
            "tokens": self.history.tokens,
            "steps": self.history.update,
            "ended": self.ended,
            "dropped_updates": len(self.history.drops),
            "seconds": round(self.seconds, 1),
            "tokens_per_second": round(self.history.tokens / self.seconds),
            "parameters": sum(parameter.numel() for parameter in task.network.parameters()),
            "device": " and ".join(devices),
            "processes": max(setup.processes for setup in setups),
            "precision": " and ".join(precisions),
            "libraries": training_versions(),
        }
