"""Tell a poisoned batch from an ordinary one, by the jump in its loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tamis.tokens.arrays import Indices
from tamis.training.settings import GuardSettings

# As a bound, this lets every finite loss pass, and no other.
MAX_FLOAT32 = np.finfo(np.float32).max


@dataclass
class Guard:
    """A guard keeps a moving average of the loss, and has updates dropped that spike above it.

    A save stores its fields by their names.
    """

    settings: GuardSettings
    average: float = 0.0  # of the loss per token
    seen: int = 0  # the updates in that average
    spikes_in_a_row: int = 0
    not_finite_in_a_row: int = 0

    def limit(self, tokens: int) -> float:
        """Return the highest mean loss that a healthy batch with this many tokens may have.

        A small batch has a higher limit, since the mean of few tokens strays further by chance.
        """
        if not self.seen:
            return math.inf
        chance = self.settings.noise / math.sqrt(tokens)
        return max(self.settings.ratio * self.average, self.average + chance)

    def bounds(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Return the highest summed loss of each batch with which the next update is kept.

        `tokens` has each batch's size. After too many spikes in a row, any finite loss is kept.
        """
        if self._drops_spikes:
            return self._healthy_bounds(tokens)
        return np.full(len(tokens), MAX_FLOAT32)

    @property
    def _drops_spikes(self) -> bool:
        return self.spikes_in_a_row < self.settings.max_in_a_row

    def _healthy_bounds(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Return each batch's limit as a summed loss in float32, so host and device judge alike."""
        bounds = [self.limit(count) * count for count in tokens]
        return np.minimum(bounds, MAX_FLOAT32).astype(np.float32)

    def suspects(self, losses: Sequence[float], tokens: Sequence[int]) -> list[int]:
        """Return the batches for which an update is dropped, and count the spikes in a row.

        `losses` has each batch's loss, summed over its tokens.
        """
        not_finite = [batch for batch, loss in enumerate(losses) if not math.isfinite(loss)]
        if not_finite:
            return not_finite
        spiking = np.flatnonzero(np.array(losses) > self._healthy_bounds(tokens)).tolist()
        if spiking and self._drops_spikes:
            self.spikes_in_a_row += 1
            return spiking
        if spiking:
            self.seen = 0  # The loss has moved for good, so its average starts anew.
        self.spikes_in_a_row = 0
        return []

    def observe(self, mean_loss: float) -> None:
        """Add an update's loss per token to the moving average.

        A dropped update counts too, up to the limit, so frequent drops raise that limit.
        """
        if self.seen:
            mean_loss = min(mean_loss, self.settings.ratio * self.average)
        self.seen += 1
        # It is a plain mean at first, or the first update's loss would linger for hundreds.
        weight = max(self.settings.smoothing, 1 / self.seen)
        self.average += weight * (mean_loss - self.average)

    def count_not_finite(self, is_finite: bool) -> None:
        """Count an update whose loss or gradient is not finite. A finite one resets the count."""
        if is_finite:
            self.not_finite_in_a_row = 0
        else:
            self.not_finite_in_a_row += 1

    @property
    def has_diverged(self) -> bool:
        """Say whether so many updates in a row were not finite that the run must end."""
        return self.not_finite_in_a_row > self.settings.max_in_a_row

    def culprits(
        self, losses: NDArray[np.float64], tokens: Indices, is_spike: bool = True
    ) -> Indices:
        """Return the places in a batch of the examples that are to blame for its loss.

        These are all whose loss is not finite, or else as many of the worst as must go for the rest
        to be ordinary. `losses` has each example's loss, summed over its `tokens`. `is_spike` is
        false if the batch was dropped for a loss that was not finite.
        """
        if not np.isfinite(losses).all():
            return np.flatnonzero(~np.isfinite(losses))
        limit = self.settings.ratio * self.average
        worst_first = np.argsort(limit * tokens - losses, kind="stable")
        excess = (losses - limit * tokens)[worst_first]
        if excess[0] <= 0 or (excess.sum() <= 0 and not is_spike):
            return worst_first[:0]  # None is to blame, as when only float16 overflowed on them.
        # This is the excess that is left once an example and all worse ones are gone.
        excess_of_rest = excess.sum() - np.cumsum(excess)
        return worst_first[: 1 + np.count_nonzero(excess_of_rest[:-1] > 0)]
