"""All that has happened in a run so far, and how it ended."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from tamis.common.installation import training_versions
from tamis.training.plan import Plan
from tamis.training.task import Task, Validation

CURVE_POINTS = 200


@dataclass(frozen=True)
class Drop:
    update: int
    tokens: int
    reason: str
    places: list[tuple[str, int]]  # the origin and line of the examples that caused it


@dataclass(frozen=True)
class CheckpointInfo:
    """A validation, and the checkpoint that it was made on."""

    update: int
    tokens: int
    validation: Validation
    sha256: str


@dataclass
class History:
    update: int = 0
    tokens: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    checked: list[CheckpointInfo] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
    setups: list[list[Any]] = field(default_factory=list)  # device, precision and processes
    unplotted_loss: float = 0.0  # summed over the tokens since the curve's last point
    unplotted_tokens: int = 0

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        checked = [
            CheckpointInfo(**info | {"validation": Validation(**info["validation"])})
            for info in fields["checked"]
        ]
        drops = [Drop(**d | {"places": list(map(tuple, d["places"]))}) for d in fields["drops"]]
        return cls(**{**fields, "checked": checked, "drops": drops})

    @property
    def best(self) -> CheckpointInfo:
        return min(self.checked, key=lambda entry: entry.validation.loss)

    @property
    def valid_loss(self) -> float:
        return self.checked[-1].validation.loss if self.checked else math.inf

    @property
    def since_best(self) -> int:
        """Validations since the lowest loss."""
        return len(self.checked) - 1 - self.checked.index(self.best) if self.checked else 0

    def kept(self, last: int) -> list[CheckpointInfo]:
        """The checkpoints that are worth their room."""
        return [self.best, *self.checked[-last:]] if self.checked else []

    def plot(self, rate: float) -> dict[str, float] | None:
        """Add the mean loss since the last point to the curve, unless all of it was dropped."""
        if not self.unplotted_tokens:
            return None
        loss = round(self.unplotted_loss / self.unplotted_tokens, 4)
        point = {"update": self.update, "tokens": self.tokens, "loss": loss}
        self.curve.append({**point, "rate": float(f"{rate:.4g}")})
        self.unplotted_loss, self.unplotted_tokens = 0.0, 0
        return self.curve[-1]

    def valid_curve(self) -> list[dict[str, float]]:
        return [
            {"update": info.update, "tokens": info.tokens, "loss": round(info.validation.loss, 4)}
            | info.validation.scores
            for info in self.checked
        ]


Ending = Literal["budget", "extended", "halted", "early"]


@dataclass(frozen=True)
class Outcome:
    history: History
    ended: Ending
    seconds: float

    def metrics(self, plan: Plan, task: Task) -> dict[str, object]:
        devices, precisions, processes = zip(*self.history.setups, strict=True)
        return {
            "budget": plan.tokens,
            "tokens": self.history.tokens,
            "steps": self.history.update,
            "ended": self.ended,
            "dropped_updates": len(self.history.drops),
            "seconds": round(self.seconds, 1),
            "tokens_per_second": round(self.history.tokens / self.seconds),
            "parameters": sum(parameter.numel() for parameter in task.network.parameters()),
            "device": " and ".join(dict.fromkeys(devices)),
            "processes": max(processes),
            "precision": " and ".join(dict.fromkeys(precisions)),
            "libraries": training_versions(),
        }
