"""Pre-norm Transformer layers."""

from torch import Tensor, nn
from torch.nn import functional

from tamis.models.attention import CrossAttention, KeyValues, SelfAttention
from tamis.models.settings import Shape


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden, bias=False)
        self.output = nn.Linear(hidden, width, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(functional.relu(self.expand(states)))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(shape.width)
        self.attention = SelfAttention(shape.width, shape.heads)
        self.feed_forward_norm = nn.LayerNorm(shape.width)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward)
        self.dropout = nn.Dropout(shape.dropout)

    def forward(self, states: Tensor, rotation: Tensor, mask: Tensor) -> Tensor:
        states = states + self.dropout(self.attention(self.attention_norm(states), rotation, mask))
        return states + self.dropout(self.feed_forward(self.feed_forward_norm(states)))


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
