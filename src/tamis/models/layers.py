"""Pre-norm Transformer layers."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from tamis.models.attention import CrossAttention, KeyValues, Mask, SelfAttention
from tamis.models.settings import Shape


class FeedForward(nn.Module):
    def __init__(
        self,
        width: int,
        hidden: int,
        activation: Callable[[Tensor], Tensor] = functional.relu,
        bias: bool = False,
    ) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden, bias=bias)
        self.activation = activation
        self.output = nn.Linear(hidden, width, bias=bias)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.activation(self.expand(states)))


class Layer(nn.Module):
    """Of the translator's encoder, and of the GPT."""

    def __init__(
        self, attention: nn.Module, feed_forward: FeedForward, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = attention
        self.feed_forward_norm = nn.LayerNorm(width)
        self.feed_forward = feed_forward
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: object = None
    ) -> Tensor:
        normed = self.attention_norm(states)
        states = states + self.dropout(self.attention(normed, rotation, mask, past))
        return states + self.dropout(self.feed_forward(self.feed_forward_norm(states)))


def encoder_layer(shape: Shape) -> Layer:
    attention = SelfAttention(shape.width, shape.heads)
    feed_forward = FeedForward(shape.width, shape.feed_forward)
    return Layer(attention, feed_forward, shape.width, shape.dropout)


class DecoderLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(shape.width)
        self.attention = SelfAttention(shape.width, shape.heads)
        self.cross_attention_norm = nn.LayerNorm(shape.width)
        self.cross_attention = CrossAttention(shape.width, shape.heads)
        self.feed_forward_norm = nn.LayerNorm(shape.width)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward)
        self.dropout = nn.Dropout(shape.dropout)

    def forward(
        self,
        states: Tensor,
        rotation: Tensor,
        mask: Tensor | None,
        source: KeyValues,
        source_mask: Tensor,
        past: KeyValues | None = None,
    ) -> Tensor:
        normed = self.attention_norm(states)
        states = states + self.dropout(self.attention(normed, rotation, mask, past))
        normed = self.cross_attention_norm(states)
        states = states + self.dropout(self.cross_attention(normed, source, source_mask))
        return states + self.dropout(self.feed_forward(self.feed_forward_norm(states)))
