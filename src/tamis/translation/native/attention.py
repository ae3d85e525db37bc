"""Record where in the source the decoder attends for each token that it writes."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.models.attention import CrossAttention
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.tokens.batches import pack
from tamis.translation.native.folder import TrainedModel

# This is added to the total attention on a source piece, so that one with hardly any gains nothing.
USUAL_ATTENTION = 0.3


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


def attention_by_characters(
    model: TrainedModel, source: list[int], source_text: str, target_text: str
) -> NDArray[np.float32]:
    """Return the attention of each character of a target on each character of its source."""
    tokenizer = model.tokenizer
    [target] = tokenizer.for_targets.encode([target_text])
    weights = cross_attention(model, source, target).weights.mean((0, 1))  # [target, source]
    # A source piece that gets attention from everywhere says little about any one target piece.
    # Squaring then favours the strongest links.
    by_pieces = (weights / (weights.sum(0) + USUAL_ATTENTION)) ** 2
    in_source = _shares_of_characters(source, source_text, model)
    in_target = _shares_of_characters(target, target_text, model)
    return in_target.T @ by_pieces @ in_source


def _shares_of_characters(ids: list[int], text: str, model: TrainedModel) -> NDArray[np.float32]:
    """Return how each piece is spread over a text's visible characters: [pieces, characters]."""
    shares = np.zeros((len(ids), len(text)), np.float32)
    # A byte piece decodes to a whole character only with the pieces that follow it.
    ends = [
        len(model.tokenizer.decode(ids[: number + 1]).rstrip("\ufffd"))
        for number in range(len(ids))
    ]
    scale = len(text) / max(1, ends[-1])  # A public tokenizer may respell the text a little.
    start = 0
    for row, end in enumerate(ends):
        end = round(end * scale)
        visible = [offset for offset in range(start, end) if text[offset] != " "]
        shares[row, visible] = 1 / max(1, len(visible))
        start = end
    return shares
