"""Tell a poisoned batch from an ordinary one, by the jump in its loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tamis.tokens.arrays import Indices
from tamis.training.settings import GuardSettings

FINITE = np.finfo(np.float32).max


@dataclass
class Guard:
    settings: GuardSettings
    average: float = 0.0  # of the loss for each token
    seen: int = 0  # updates in that average
    spikes_in_a_row: int = 0
    not_finite_in_a_row: int = 0

    def limit(self, tokens: int) -> float:
        """The highest mean loss of a healthy batch. The mean of few tokens strays further."""
        if not self.seen:
            return math.inf
        chance = self.settings.noise / math.sqrt(tokens)
        return max(self.settings.ratio * self.average, self.average + chance)

    def bounds(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """The highest summed loss of each batch with which the next update is kept."""
        is_patient = self.spikes_in_a_row < self.settings.max_in_a_row
        return self._healthy(tokens) if is_patient else np.full(len(tokens), FINITE)

    def _healthy(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """In float32, so that the device and the host judge alike."""
        return np.minimum([self.limit(count) * count for count in tokens], FINITE).astype("f4")

    def suspects(self, losses: Sequence[float], tokens: Sequence[int]) -> list[int]:
        """The batches for which an update is to be dropped. `losses` are sums over tokens."""
        if broken := [batch for batch, loss in enumerate(losses) if not math.isfinite(loss)]:
            return broken
        spiking = np.flatnonzero(np.array(losses) > self._healthy(tokens)).tolist()
        if spiking and self.spikes_in_a_row < self.settings.max_in_a_row:
            self.spikes_in_a_row += 1
            return spiking
        if spiking:
            self.seen = 0  # the loss has moved for good, so its average starts anew
        self.spikes_in_a_row = 0
        return []

    def observe(self, mean_loss: float) -> None:
        """A dropped update counts too, up to the limit, so frequent drops raise that limit."""
        if self.seen:
            mean_loss = min(mean_loss, self.settings.ratio * self.average)
        self.seen += 1
        # A plain mean at first, or the first update's loss would linger for hundreds.
        self.average += max(self.settings.smoothing, 1 / self.seen) * (mean_loss - self.average)

    def culprits(
        self, losses: NDArray[np.float64], tokens: Indices, is_spike: bool = True
    ) -> Indices:
        """The worst examples of a batch, as many as must go for the rest to be ordinary."""
        if not np.isfinite(losses).all():
            return np.flatnonzero(~np.isfinite(losses))
        limit = self.settings.ratio * self.average
        worst_first = np.argsort(limit * tokens - losses, kind="stable")
        excess = (losses - limit * tokens)[worst_first]
        excess_of_rest = excess.sum() - np.cumsum(excess)
        if excess[0] <= 0 or (excess.sum() <= 0 and not is_spike):
            return worst_first[:0]  # as when only float16 overflowed on them
        return worst_first[: 1 + np.count_nonzero(excess_of_rest[:-1] > 0)]
