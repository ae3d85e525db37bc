"""Detect a bad batch by the spike in its loss, so that its update can be dropped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tamis.tokens.arrays import Indices
from tamis.training.settings import GuardSettings

# Every finite loss is at most this bound, while infinity and NaN fail the comparison.
MAX_FLOAT32 = np.finfo(np.float32).max


@dataclass
class Guard:
    """A guard keeps a moving average of the loss, and says which updates spike far above it.

    Its fields are written to a run's saves by name, so renaming a field breaks older saves.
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
        """Return for each batch the highest summed loss at which the next update is still kept.

        `tokens` has each batch's size. After too many spikes in a row, any finite loss is kept.
        """
        if self._drops_spikes:
            return self._healthy_bounds(tokens)
        return np.full(len(tokens), MAX_FLOAT32)

    @property
    def _drops_spikes(self) -> bool:
        return self.spikes_in_a_row < self.settings.max_in_a_row

    def _healthy_bounds(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Return each batch's `limit` as a bound on its summed loss.

        The bounds are float32, so that the host and the device reach the same verdict.
        """
        bounds = [self.limit(count) * count for count in tokens]
        return np.minimum(bounds, MAX_FLOAT32).astype(np.float32)

    def suspects(self, losses: Sequence[float], tokens: Sequence[int]) -> list[int]:
        """Return the indices of the batches that cause this update to be dropped, if any do.

        `losses` has each batch's loss, summed over its tokens. The count of spikes in a row is
        updated too.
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

        A dropped update counts too, with its loss capped at `ratio` times the average. So frequent
        drops raise the average, and with it the limit.
        """
        if self.seen:
            mean_loss = min(mean_loss, self.settings.ratio * self.average)
        self.seen += 1
        # The average starts as a plain mean. Otherwise the first update's loss would dominate it
        # for hundreds of updates.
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
        """Return the indices in a batch of the examples that are to blame for its high loss.

        If some examples have a loss that is not finite, those are returned. Otherwise the worst
        examples are returned, as many as must be removed to bring the mean loss of the rest down to
        `ratio` times the average. `losses` has each example's loss, summed over its `tokens`.
        `is_spike` is false if the batch was dropped for a loss that was not finite.
        """
        if not np.isfinite(losses).all():
            return np.flatnonzero(~np.isfinite(losses))
        limit = self.settings.ratio * self.average
        worst_first = np.argsort(limit * tokens - losses, kind="stable")
        excess = (losses - limit * tokens)[worst_first]
        if excess[0] <= 0 or (excess.sum() <= 0 and not is_spike):
            # No example is to blame. This happens if the loss only overflowed in float16.
            return worst_first[:0]
        # For each example, this is the loss above the limit that remains once that example and all
        # worse ones are removed.
        excess_of_rest = excess.sum() - np.cumsum(excess)
        return worst_first[: 1 + np.count_nonzero(excess_of_rest[:-1] > 0)]
