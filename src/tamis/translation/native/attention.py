"""Record where in the source the decoder attends for each token that it writes."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.models.attention import CrossAttention
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.tokens.batches import pack
from tamis.translation.native.folder import TrainedModel


@dataclass(frozen=True)
class Attention:
    """This holds the weights of the decoder's cross-attention for one pair."""

    weights: NDArray[np.float32]  # [layers, heads, target, source]

    @property
    def entropies(self) -> list[float]:
        """These are each layer's entropy in bits, as a mean over its heads and target tokens."""
        bits = -(self.weights * np.log2(self.weights.clip(1e-30))).sum(-1)
        return bits.mean((1, 2)).tolist()

    @property
    def even_entropy(self) -> float:
        """This is the entropy in bits of a head that attends to all source tokens alike."""
        return float(np.log2(self.weights.shape[-1]))


@torch.inference_mode()
def cross_attention(model: TrainedModel, source: list[int], target: list[int]) -> Attention:
    """Return the model's cross-attention on one pair. Source and target both end in EOS."""
    pair = EncodedPairs(Sentences.from_lists([source]), Sentences.from_lists([target]))
    layers = []

    def record(module: CrossAttention, inputs: tuple) -> None:  # type: ignore[type-arg]
        layers.append(module.weights(*inputs[:2]).cpu())

    modules = [module for module in model.network.modules() if isinstance(module, CrossAttention)]
    hooks = [module.register_forward_pre_hook(record) for module in modules]
    model.network(pack(pair, np.arange(1), model.network.device))
    for hook in hooks:
        hook.remove()
    return Attention(torch.stack(layers).numpy())
