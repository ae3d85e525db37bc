"""The vocabulary projection and its loss, a chunk of tokens at a time.

All the logits of a batch would be its largest tensor by far. Here each chunk's gradient is
taken as soon as its loss is, while the chunk is still in the cache, and the logits are let go.
"""

from typing import Any

import torch
from torch import Tensor

LOGITS_PER_CHUNK = {"cpu": 2**20, "cuda": 2**28, "mps": 2**25}


def _chunks(states: Tensor, embeddings: Tensor) -> list[slice]:
    step = max(256, LOGITS_PER_CHUNK[states.device.type] // len(embeddings))
    return [slice(start, start + step) for start in range(0, len(states), step)]


def _log_probabilities(states: Tensor, embeddings: Tensor) -> Tensor:
    return (states @ embeddings.T).log_softmax(-1, dtype=torch.float32)


def token_losses(states: Tensor, embeddings: Tensor, labels: Tensor) -> Tensor:
    """The negative log-likelihood of each label, [tokens], without smoothing."""
    return -torch.cat(
        [
            _log_probabilities(states[chunk], embeddings).gather(1, labels[chunk, None])[:, 0]
            for chunk in _chunks(states, embeddings)
        ]
    )


def smoothed_loss(states: Tensor, embeddings: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Cross-entropy with label smoothing, summed over tokens."""
    return _SmoothedLoss.apply(states, embeddings, labels, smoothing)


class _SmoothedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, embeddings: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        device = states.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        loss = states.new_zeros((), dtype=torch.float32)
        states_gradient = torch.empty_like(states)
        embeddings_gradient = torch.zeros_like(embeddings)
        states, embeddings = states.to(dtype=dtype), embeddings.to(dtype=dtype)
        for chunk in _chunks(states, embeddings):
            log_probabilities = _log_probabilities(states[chunk], embeddings)
            chunk_labels = labels[chunk, None]
            of_labels = log_probabilities.gather(1, chunk_labels)
            of_all = log_probabilities.sum() / len(embeddings)
            loss -= (1 - smoothing) * of_labels.sum() + smoothing * of_all
            # The gradient of the logits is the predicted distribution less the smoothed one.
            gradient = log_probabilities.exp_().sub_(smoothing / len(embeddings))
            gradient.scatter_add_(1, chunk_labels, torch.full_like(of_labels, smoothing - 1))
            gradient = gradient.to(dtype=dtype)
            states_gradient[chunk] = gradient @ embeddings
            embeddings_gradient += gradient.T @ states[chunk]
        ctx.save_for_backward(states_gradient, embeddings_gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        states_gradient, embeddings_gradient = ctx.saved_tensors
        return states_gradient * scale, embeddings_gradient * scale, None, None
