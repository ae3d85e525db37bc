"""Learning rates by update, counted from 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Noam:
    """A linear rise, then a fall with the inverse square root, down to a floor."""

    peak: float
    warmup: int
    floor: float

    def __call__(self, update: int) -> float:
        if update <= self.warmup:
            return self.peak * update / self.warmup
        return max(self.floor, float(self.peak * (self.warmup / update) ** 0.5))


@dataclass(frozen=True)
class LinearDecay:
    """A linear rise, a plateau, and a linear fall that reaches zero just after the last update."""

    peak: float
    warmup: int
    decay: int
    updates: int

    def __call__(self, update: int) -> float:
        return self.peak * min(1.0, update / self.warmup, (self.updates + 1 - update) / self.decay)
