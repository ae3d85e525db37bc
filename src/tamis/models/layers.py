"""This module defines the Transformer layers that the translator and the GPT are built from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tamis.models.attention import CrossAttention, Mask, SelfAttention
from tamis.models.dispatch import has_kernel, product_dtype
from tamis.models.dropout import Dropout
from tamis.models.linear import Linear
from tamis.models.settings import Shape

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": nn.functional.gelu,
    "silu": nn.functional.silu,
}


class Residual(NamedTuple):
    """This is the residual stream, whose value is `states + branch`.

    The sum is put off until the next layer norm, so that a kernel can do both in one pass.
    """

    states: Tensor  # [rows, length, width]
    branch: Tensor | None = None  # the output of the last block, if it is still to be added


def add_norm(residual: Residual, norm: nn.Module) -> tuple[Tensor, Tensor]:
    """Return the residual stream with its pending branch added, and the norm of that sum."""
    states, branch = residual
    if isinstance(norm, nn.LayerNorm) and has_kernel(states, states.shape[-1]):
        from tamis.models.kernels.norm import AddNorm

        dtype = product_dtype(states)
        return AddNorm.apply(states, branch, norm.weight, norm.bias, norm.eps, dtype)
    if branch is not None:
        states = states + branch
    return states, norm(states)


class FeedForward(nn.Module):
    """This block is two linear maps with an activation between them, applied to each token."""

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
    """A layer is self-attention and then a feed-forward block. The encoder and the GPT use it."""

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
        """Run the layer on a stream of [rows, length, width]. `past` is its attention's cache."""
        stream = self._run_block(stream, self.attention_norm, self.attention, rotation, mask, past)
        return self._run_block(stream, self.feed_forward_norm, self.feed_forward)

    def _run_block(
        self, stream: Residual, norm: nn.Module, block: nn.Module, *arguments: object
    ) -> Residual:
        """Run a block with its layer norm and dropout, and add its output to the stream."""
        if self.pre_norm:
            states, normed = add_norm(stream, norm)
            return Residual(states, self.dropout(block(normed, *arguments)))
        branch = self.dropout(block(stream.states, *arguments))
        return Residual(norm(stream.states + branch))


class EncoderLayer(Layer):
    """This is a layer with the sizes and the architecture of a translator."""

    def __init__(self, shape: Shape) -> None:
        bias = shape.design.bias
        activation = ACTIVATIONS[shape.design.activation]
        attention = SelfAttention(shape.width, shape.heads, bias=bias)
        attention.query_key_value.head_width = shape.head_width
        feed_forward = FeedForward(shape.width, shape.feed_forward, activation, bias)
        super().__init__(attention, feed_forward, shape.width, shape.dropout, shape.design.pre_norm)


class DecoderLayer(EncoderLayer):
    """A decoder layer also attends to the source, between its two other blocks."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.cross_attention_norm = nn.LayerNorm(shape.width)
        self.cross_attention = CrossAttention(shape.width, shape.heads, shape.design.bias)
        self.cross_attention.key_value.head_width = shape.head_width

    def forward(  # type: ignore[override]
        self,
        stream: Residual,
        rotation: Tensor | None,
        mask: Mask,
        source: Tensor,
        source_mask: Mask,
        past: Tensor | None = None,
    ) -> Residual:
        """Run the layer. `source` has the source's keys and values, [tokens, 2, heads, head]."""
        stream = self._run_block(stream, self.attention_norm, self.attention, rotation, mask, past)
        stream = self._run_block(
            stream, self.cross_attention_norm, self.cross_attention, source, source_mask
        )
        return self._run_block(stream, self.feed_forward_norm, self.feed_forward)


class NoRandomWeights(TorchFunctionMode):
    """In this context, modules skip their random initialisation, since weights will be loaded.

    Building them on the meta device would do the same, but that imports PyTorch's compiler.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **(kwargs or {}))
