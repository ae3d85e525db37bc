"""How a run ended, and its metrics."""

from dataclasses import dataclass
from typing import Literal

from tamis.training.history import History
from tamis.training.plan import Plan
from tamis.training.task import Task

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
        }
