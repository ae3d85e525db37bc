"""Transformer layers."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tamis.models.attention import CrossAttention, KeyValues, Mask, SelfAttention
from tamis.models.dropout import Dropout
from tamis.models.settings import Shape


class FeedForward(nn.Module):
    def __init__(
        self,
        width: int,
        hidden: int,
        activation: Callable[[Tensor], Tensor] = torch.relu_,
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
        self,
        attention: nn.Module,
        feed_forward: FeedForward,
        width: int,
        dropout: float,
        pre_norm: bool = True,
    ) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = attention
        self.feed_forward_norm = nn.LayerNorm(width)
        self.feed_forward = feed_forward
        self.dropout = Dropout(dropout)
        self.pre_norm = pre_norm

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: object = None
    ) -> Tensor:
        states = self._add(states, self.attention_norm, self.attention, rotation, mask, past)
        return self._add(states, self.feed_forward_norm, self.feed_forward)

    def _add(self, states: Tensor, norm: nn.Module, block: nn.Module, *context: object) -> Tensor:
        if not self.pre_norm:
            return norm(states + self.dropout(block(states, *context)))
        return states + self.dropout(block(norm(states), *context))


class EncoderLayer(Layer):
    def __init__(self, shape: Shape) -> None:
        attention = SelfAttention(shape.width, shape.heads)
        feed_forward = FeedForward(shape.width, shape.feed_forward)
        super().__init__(attention, feed_forward, shape.width, shape.dropout, shape.design.pre_norm)


class DecoderLayer(EncoderLayer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.cross_attention_norm = nn.LayerNorm(shape.width)
        self.cross_attention = CrossAttention(shape.width, shape.heads)

    def forward(  # type: ignore[override]
        self,
        states: Tensor,
        rotation: Tensor | None,
        mask: Mask,
        source: KeyValues,
        source_mask: Mask,
        past: KeyValues | None = None,
    ) -> Tensor:
        states = self._add(states, self.attention_norm, self.attention, rotation, mask, past)
        norm = self.cross_attention_norm
        states = self._add(states, norm, self.cross_attention, source, source_mask)
        return self._add(states, self.feed_forward_norm, self.feed_forward)
