"""The vocabulary projection and its loss, a chunk of tokens at a time.

All the logits of a batch would be its largest tensor by far. Here each chunk's gradient is
taken as soon as its loss is, while the chunk is still in the cache, and the logits are let go.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tamis.models.candidates import Candidates
from tamis.models.dispatch import LANES, has_kernel, product_dtype
from tamis.models.embedding import look_up
from tamis.models.products import ROW_MULTIPLE, linear, weight_gradient

LOGITS_PER_CHUNK = {"cpu": 2**21, "cuda": 2**28, "mps": 2**25}


def chunks(states: Tensor, embeddings: Tensor) -> list[slice]:
    step = max(
        256, LOGITS_PER_CHUNK[states.device.type] // len(embeddings) // ROW_MULTIPLE * ROW_MULTIPLE
    )
    return [slice(start, start + step) for start in range(0, len(states), step)]


@torch.no_grad()
def token_losses(states: Tensor, embeddings: Tensor, labels: Tensor) -> Tensor:
    """The negative log-likelihood of each label, [tokens], without smoothing."""

    def of_chunk(logits: Tensor, wanted: Tensor) -> Tensor:
        if not _has_kernel(logits):
            return functional.cross_entropy(logits.float(), wanted, reduction="none")
        from tamis.models.kernels.softmax import cross_entropy_in_place

        return cross_entropy_in_place(logits, wanted, 0.0, None)

    parts = chunks(states, embeddings)
    return torch.cat([of_chunk(linear(states[part], embeddings), labels[part]) for part in parts])


def _has_kernel(logits: Tensor) -> bool:
    return has_kernel(logits) and logits.shape[1] >= LANES


def cross_entropy(
    logits: Tensor, labels: Tensor, smoothing: float, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Each row's loss, and its gradient, for which the logits may be overwritten.

    A column stands for as many pieces as its weight says. That of a label is 1.
    """
    if _has_kernel(logits):
        from tamis.models.kernels.softmax import cross_entropy_in_place

        return cross_entropy_in_place(logits, labels, smoothing, weights), logits
    scores, labels, spread = logits.float(), labels[:, None], smoothing * weights / weights.sum()
    wanted = (1 - smoothing) * scores.gather(1, labels) + (scores * spread).sum(1, keepdim=True)
    highest = scores.amax(1, keepdim=True)
    powers = scores.sub_(highest).exp_().mul_(weights)
    totals = powers.sum(1, keepdim=True)
    gradient = powers.div_(totals).scatter_add_(1, labels, torch.full_like(totals, smoothing - 1))
    return (totals.log() + highest - wanted)[:, 0], gradient.sub_(spread).type_as(logits)


Softmax = Callable[[Tensor, Tensor, float, Tensor], tuple[Tensor, Tensor]]


def smoothed_loss(
    states: Tensor,
    embeddings: Tensor,
    labels: Tensor,
    smoothing: float,
    softmax: Softmax = cross_entropy,  # or a compiled copy of it
    candidates: Candidates | None = None,
) -> Tensor:
    """Cross-entropy with label smoothing, summed over tokens. With candidates, an estimate."""
    if candidates:
        pieces, weights, labels = candidates
        embeddings = look_up(embeddings, pieces)
    else:
        weights = embeddings.new_ones(len(embeddings))
    return _SmoothedLoss.apply(states, embeddings, labels, smoothing, weights, softmax)


class _SmoothedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        embeddings: Tensor,
        labels: Tensor,
        smoothing: float,
        weights: Tensor,
        softmax: Softmax,
    ) -> Tensor:
        states, embeddings = (part.to(product_dtype(states)) for part in (states, embeddings))
        losses, of_states, of_embeddings = [], [], None
        for part in chunks(states, embeddings):
            logits = linear(states[part], embeddings)
            loss, gradient = softmax(logits, labels[part], smoothing, weights)
            losses.append(loss)
            of_states.append(linear(gradient, embeddings.T))
            found = weight_gradient(gradient, states[part])
            of_embeddings = found.float() if of_embeddings is None else of_embeddings.add_(found)
        ctx.save_for_backward(torch.cat(of_states), of_embeddings)
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> Any:
        of_states, of_embeddings = ctx.saved_tensors
        return of_states.float() * scale, of_embeddings * scale, None, None, None, None


def pulled_together(softmax: Softmax, weight: float) -> Softmax:
    """For rows in pairs, each one token under two dropout masks (R-Drop, Liang et al. 2021).

    Two rows' gradients differ as their probabilities do. That difference is, to first order, the
    gradient of their symmetric divergence, so the pull needs no second softmax.
    """

    def with_pull(*given: Any) -> tuple[Tensor, Tensor]:
        losses, gradient = softmax(*given)
        first, second = gradient[::2], gradient[1::2]
        gap = first - second
        first.add_(gap, alpha=weight)
        second.sub_(gap, alpha=weight)
        return losses, gradient

    return with_pull
