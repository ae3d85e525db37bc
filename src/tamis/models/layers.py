"""Transformer layers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tamis.models.attention import CrossAttention, Mask, SelfAttention
from tamis.models.dispatch import has_kernel, product_dtype
from tamis.models.dropout import Dropout
from tamis.models.products import Linear
from tamis.models.settings import Shape

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": nn.functional.gelu,
    "silu": nn.functional.silu,
}


class Residual(NamedTuple):
    """The last block's output is added only together with the next norm, in one pass."""

    states: Tensor
    branch: Tensor | None = None


def add_norm(residual: Residual, norm: nn.Module) -> tuple[Tensor, Tensor]:
    """The sum, and its norm."""
    states, branch = residual
    if isinstance(norm, nn.LayerNorm) and has_kernel(states, states.shape[-1]):
        from tamis.models.kernels.norm import AddNorm

        dtype = product_dtype(states)
        return AddNorm.apply(states, branch, norm.weight, norm.bias, norm.eps, dtype)
    states = states if branch is None else states + branch
    return states, norm(states)


class FeedForward(nn.Module):
    def __init__(
        self,
        width: int,
        hidden: int,
        activation: Callable[[Tensor], Tensor] = torch.relu_,
        bias: bool = False,
    ) -> None:
        super().__init__()
        self.expand = Linear(width, hidden, bias=bias)
        self.activation = activation
        self.output = Linear(hidden, width, bias=bias)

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
        self, stream: Residual, rotation: Tensor | None, mask: Mask, past: object = None
    ) -> Residual:
        stream = self._add(stream, self.attention_norm, self.attention, rotation, mask, past)
        return self._add(stream, self.feed_forward_norm, self.feed_forward)

    def _add(
        self, stream: Residual, norm: nn.Module, block: nn.Module, *context: object
    ) -> Residual:
        if not self.pre_norm:
            return Residual(norm(stream.states + self.dropout(block(stream.states, *context))))
        states, normed = add_norm(stream, norm)
        return Residual(states, self.dropout(block(normed, *context)))


class EncoderLayer(Layer):
    def __init__(self, shape: Shape) -> None:
        bias, activation = shape.design.bias, ACTIVATIONS[shape.design.activation]
        attention = SelfAttention(shape.width, shape.heads, bias=bias)
        feed_forward = FeedForward(shape.width, shape.feed_forward, activation, bias)
        super().__init__(attention, feed_forward, shape.width, shape.dropout, shape.design.pre_norm)


class DecoderLayer(EncoderLayer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.cross_attention_norm = nn.LayerNorm(shape.width)
        self.cross_attention = CrossAttention(shape.width, shape.heads, shape.design.bias)

    def forward(  # type: ignore[override]
        self,
        stream: Residual,
        rotation: Tensor | None,
        mask: Mask,
        source: Tensor,
        source_mask: Mask,
        past: Tensor | None = None,
    ) -> Residual:
        stream = self._add(stream, self.attention_norm, self.attention, rotation, mask, past)
        norm = self.cross_attention_norm
        stream = self._add(stream, norm, self.cross_attention, source, source_mask)
        return self._add(stream, self.feed_forward_norm, self.feed_forward)


class NoRandomWeights(TorchFunctionMode):
    """For a network that is built to be loaded. The meta device would import the compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_init = getattr(func, "__module__", None) == nn.init.__name__
        return kwargs["tensor"] if is_init else func(*args, **kwargs or {})
