"""Give a translator's random weights a head start, which a short run has no time to learn."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tamis.models.attention import CrossAttention
from tamis.models.translator import Translator


@torch.no_grad()
def start_near_translations(table: Tensor, lexicon: np.ndarray, pull: float) -> None:
    """Move each random embedding towards the embeddings of its piece's translations, in place.

    The embeddings keep about the same norm. The translations supply at most the share `pull` of an
    embedding's variance. The lexicon's weights scale that down by the fraction of the piece's
    occurrences that are in sources.
    """
    src = torch.from_numpy(lexicon["src"].copy())  # [entries]
    tgt = torch.from_numpy(lexicon["tgt"].copy())
    weights = torch.from_numpy(lexicon["weight"].copy())
    translations = torch.zeros_like(table)  # [vocabulary, width], their weighted sum
    # A chunk of entries takes no more memory than the table does.
    for chunk in torch.arange(len(src)).split(len(table)):
        translations.index_add_(0, src[chunk], table[tgt[chunk]] * weights[chunk, None])
    total_weights = table.new_zeros(len(table)).index_add_(0, src, weights)
    shares = pull * total_weights.clamp(max=1)[:, None]  # [vocabulary, 1]
    table.mul_((1 - shares).sqrt()).add_(functional.normalize(translations) * shares.sqrt())


@torch.no_grad()
def shrink_embeddings(network: Translator, factor: float) -> None:
    """Multiply the embeddings by a factor, and the last norm by its inverse to keep the logits."""
    network.embedding.weight.mul_(factor)
    network.get_parameter("decoder_norm.weight").div_(factor)


@torch.no_grad()
def start_copying(network: Translator, gain: float) -> None:
    """Make each cross-attention pass on the source's states that it attends to, times `gain`.

    Its values are a random rotation of those states, and its output turns them back. With one table
    of embeddings, attending to a piece then already raises that piece's logit.
    """
    if not gain:
        return
    width = network.shape.width
    for module in network.modules():
        if isinstance(module, CrossAttention):
            rotation = nn.init.orthogonal_(torch.empty(width, width), gain**0.5)
            module.key_value.weight[width:] = rotation
            module.output.weight.copy_(rotation.T)
