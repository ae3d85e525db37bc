"""Learning rates by update, counted from 1."""

from dataclasses import dataclass

from tamis.training.plan import Phase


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
    """In each phase a linear rise, a plateau, and a linear fall to zero just after its end."""

    peak: float
    warmup_share: float
    decay_share: float
    phases: tuple[Phase, ...]

    def __call__(self, update: int) -> float:
        phase = next(phase for phase in reversed(self.phases) if phase.start < update)
        update -= phase.start
        rise = update / phase.share(self.warmup_share)
        fall = (phase.updates + 1 - update) / phase.share(self.decay_share)
        return self.peak * min(1.0, rise, fall)
