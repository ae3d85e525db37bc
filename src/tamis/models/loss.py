"""Compute the projection onto the vocabulary and its loss, a chunk of tokens at a time.

All the logits of a batch would be its largest tensor by far. So each chunk's gradient is computed
right after its loss, while the chunk is still in the processor's cache. The chunk's logits are then
freed.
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
MIN_CHUNK_TOKENS = 256

# This is `cross_entropy`, or a function with the same arguments and results.
Softmax = Callable[[Tensor, Tensor, float, Tensor], tuple[Tensor, Tensor]]


def chunks(states: Tensor, embeddings: Tensor) -> list[slice]:
    """Return slices of the rows of `states`, each with few enough logits to compute at once."""
    tokens_that_fit = LOGITS_PER_CHUNK[states.device.type] // len(embeddings)
    size = max(MIN_CHUNK_TOKENS, tokens_that_fit // ROW_MULTIPLE * ROW_MULTIPLE)
    return [slice(start, start + size) for start in range(0, len(states), size)]


@torch.no_grad()
def token_losses(states: Tensor, embeddings: Tensor, labels: Tensor) -> Tensor:
    """Return the negative log-likelihood of each label, [tokens], without smoothing.

    `states` is [tokens, width], and `embeddings` is [vocabulary, width].
    """
    losses = [
        _unsmoothed_losses(linear(states[chunk], embeddings), labels[chunk])
        for chunk in chunks(states, embeddings)
    ]
    return torch.cat(losses)


def _unsmoothed_losses(logits: Tensor, labels: Tensor) -> Tensor:
    if not has_softmax_kernel(logits):
        return functional.cross_entropy(logits.float(), labels, reduction="none")
    from tamis.models.kernels.softmax import cross_entropy_in_place

    return cross_entropy_in_place(logits, labels, 0.0, None)


def has_softmax_kernel(logits: Tensor) -> bool:
    """Say whether a CPU kernel can take these logits. It needs at least `LANES` columns."""
    return has_kernel(logits) and logits.shape[1] >= LANES


def cross_entropy(
    logits: Tensor, labels: Tensor, smoothing: float, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each token's smoothed cross-entropy, [tokens], and the gradient of the logits.

    `logits` is [tokens, columns], and may be overwritten. `weights` has each column's importance
    weight in a sampled softmax, which is 1 for a label's column. For a full softmax it is all ones.
    """
    if has_softmax_kernel(logits):
        from tamis.models.kernels.softmax import cross_entropy_in_place

        return cross_entropy_in_place(logits, labels, smoothing, weights), logits
    scores = logits.float()
    labels = labels[:, None]  # [tokens, 1]
    # The target distribution has 1 - smoothing on the label, and spreads the rest over all pieces.
    spread = smoothing * weights / weights.sum()  # [columns]
    label_term = (1 - smoothing) * scores.gather(1, labels)
    target_score = label_term + (scores * spread).sum(1, keepdim=True)  # [tokens, 1]

    highest = scores.amax(1, keepdim=True)
    powers = scores.sub_(highest).exp_().mul_(weights)
    totals = powers.sum(1, keepdim=True)
    losses = (totals.log() + highest - target_score)[:, 0]

    # The gradient is the probabilities less the target distribution.
    probabilities = powers.div_(totals)
    gradient = probabilities.scatter_add_(1, labels, torch.full_like(totals, smoothing - 1))
    return losses, gradient.sub_(spread).type_as(logits)


def smoothed_loss(
    states: Tensor,
    embeddings: Tensor,
    labels: Tensor,
    smoothing: float,
    softmax: Softmax = cross_entropy,  # or a compiled copy of it
    candidates: Candidates | None = None,
) -> Tensor:
    """Return the cross-entropy with label smoothing, summed over all tokens.

    `states` is [tokens, width], and `embeddings` is [vocabulary, width]. With `candidates`, the
    softmax runs over those pieces only, and the result is an estimate.
    """
    if candidates:
        pieces, weights, labels = candidates
        embeddings = look_up(embeddings, pieces)
    else:
        weights = embeddings.new_ones(len(embeddings))
    return _SmoothedLoss.apply(states, embeddings, labels, smoothing, weights, softmax)


class _SmoothedLoss(torch.autograd.Function):
    """This computes the gradients in the forward pass, chunk by chunk. `backward` scales them."""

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
        dtype = product_dtype(states)
        states, embeddings = states.to(dtype), embeddings.to(dtype)
        losses = []
        state_gradients = []
        embedding_gradient = None  # [vocabulary, width], summed over the chunks in float32
        for chunk in chunks(states, embeddings):
            logits = linear(states[chunk], embeddings)  # [chunk, vocabulary]
            chunk_losses, logit_gradient = softmax(logits, labels[chunk], smoothing, weights)
            losses.append(chunk_losses)
            state_gradients.append(linear(logit_gradient, embeddings.T))
            from_chunk = weight_gradient(logit_gradient, states[chunk])
            if embedding_gradient is None:
                embedding_gradient = from_chunk.float()
            else:
                embedding_gradient.add_(from_chunk)
        ctx.save_for_backward(torch.cat(state_gradients), embedding_gradient)
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> Any:
        state_gradient, embedding_gradient = ctx.saved_tensors
        return state_gradient.float() * scale, embedding_gradient * scale, None, None, None, None


def pulled_together(softmax: Softmax, weight: float) -> Softmax:
    """Return `softmax` with R-Drop's consistency term added to its gradient (Liang et al. 2021).

    Rows 2i and 2i + 1 must be the same token under two dropout masks. The difference between their
    gradients equals the difference between their probabilities. To first order, that is the
    gradient of their symmetric KL divergence, so the term needs no second softmax. `weight` scales
    the term. The returned losses do not include it.
    """

    def with_pull(
        logits: Tensor, labels: Tensor, smoothing: float, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        losses, gradient = softmax(logits, labels, smoothing, weights)
        first, second = gradient[::2], gradient[1::2]
        gap = first - second
        first.add_(gap, alpha=weight)
        second.sub_(gap, alpha=weight)
        return losses, gradient

    return with_pull
