"""The vocabulary projection and its loss, a chunk of tokens at a time.

All the logits of a batch would be its largest tensor by far. Here each chunk's gradient is
taken as soon as its loss is, while the chunk is still in the cache, and the logits are let go.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

LOGITS_PER_CHUNK = {"cpu": 2**21, "cuda": 2**28, "mps": 2**25}


def _chunks(states: Tensor, embeddings: Tensor) -> list[slice]:
    step = max(256, LOGITS_PER_CHUNK[states.device.type] // len(embeddings))
    return [slice(start, start + step) for start in range(0, len(states), step)]


def token_losses(states: Tensor, embeddings: Tensor, labels: Tensor) -> Tensor:
    """The negative log-likelihood of each label, [tokens], without smoothing."""
    logits = (
        (states[chunk] @ embeddings.T, labels[chunk]) for chunk in _chunks(states, embeddings)
    )
    return torch.cat([cross_entropy(some.float(), of, reduction="none") for some, of in logits])


def softmax_less_labels(logits: Tensor, labels: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """The sum of logsumexp less `weight` times each label's logit, and its gradient, in place."""
    scores = logits.float()
    of_labels, highest = scores.gather(1, labels), scores.amax(1, keepdim=True)
    # On a CPU, powers of 2 take half the time that `exp` or `softmax` does.
    powers = scores.sub_(highest).mul_(math.log2(math.e)).exp2_()
    totals = powers.sum(1, keepdim=True)
    gradient = powers.div_(totals).scatter_add_(1, labels, torch.full_like(totals, -weight))
    return (totals.log() + highest - weight * of_labels).sum(), gradient.type_as(logits)


Softmax = Callable[[Tensor, Tensor, float], tuple[Tensor, Tensor]]


def smoothed_loss(
    states: Tensor,
    embeddings: Tensor,
    labels: Tensor,
    smoothing: float,
    softmax: Softmax = softmax_less_labels,  # or a compiled copy of it
) -> Tensor:
    """Cross-entropy with label smoothing, summed over tokens."""
    return _SmoothedLoss.apply(states, embeddings, labels, smoothing, softmax)


class _SmoothedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        embeddings: Tensor,
        labels: Tensor,
        smoothing: float,
        softmax: Softmax,
    ) -> Tensor:
        device = states.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        # Smoothing is linear in the logits, so its part needs only the mean embedding.
        mean, total = embeddings.mean(0), states.sum(0, dtype=torch.float32)
        loss = -smoothing * (total * mean).sum()
        states_gradient = (-smoothing * mean).repeat(len(states), 1)
        embeddings_gradient = (-smoothing / len(embeddings) * total).repeat(len(embeddings), 1)
        states, embeddings = states.to(dtype=dtype), embeddings.to(dtype=dtype)
        for chunk in _chunks(states, embeddings):
            logits = states[chunk] @ embeddings.T
            chunk_loss, gradient = softmax(logits, labels[chunk, None], 1 - smoothing)
            loss += chunk_loss
            states_gradient[chunk] += gradient @ embeddings
            embeddings_gradient += gradient.T @ states[chunk]
        ctx.save_for_backward(states_gradient, embeddings_gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        states_gradient, embeddings_gradient = ctx.saved_tensors
        return states_gradient * scale, embeddings_gradient * scale, None, None, None
