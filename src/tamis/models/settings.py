"""The shapes of the networks, as params.yaml gives them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.bounds import BelowOne, Bounds, Count

AttentionKind = Literal["multi_head", "grouped_query", "latent"]


@dataclass(frozen=True)
class Shape:
    width: Count
    heads: Count
    encoder_layers: Count
    decoder_layers: Count
    feed_forward: Count
    dropout: BelowOne
    # `marian` is the original Transformer: norms after each block, and no rotary positions.
    architecture: Literal["rotary", "marian"]

    @property
    def is_marian(self) -> bool:
        return self.architecture == "marian"

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    def __post_init__(self) -> None:
        # Rotary positions turn each head's dimensions in pairs.
        if self.width % (2 * self.heads):
            raise ValueError(
                f"width ({self.width}) must be a multiple of twice the heads ({self.heads})"
            )


@dataclass(frozen=True)
class NeuralNGramShape:
    order: Annotated[int, Bounds(ge=2, le=100)]
    width: Count
    hidden: Count
    dropout: BelowOne


@dataclass(frozen=True)
class GptSize:
    """A preset of `lm.gpt`."""

    width: Count
    heads: Count
    layers: Count
    feed_forward: Count
    context: Annotated[int, Bounds(ge=2)]
    dropout: BelowOne
    shared_heads: Count  # of keys and values, in grouped-query attention
    latent: Count  # the width of the latent, in latent attention

    def __post_init__(self) -> None:
        # Latent attention turns half of each head, in pairs.
        if self.width % (4 * self.heads):
            raise ValueError(
                f"width ({self.width}) must be a multiple of four times the heads ({self.heads})"
            )
        if self.heads % self.shared_heads:
            raise ValueError(f"shared_heads ({self.shared_heads}) must divide the heads")


@dataclass(frozen=True)
class GptDesign:
    attention: AttentionKind
    positions: Literal["rotary", "learned"]
    window: Count | None


@dataclass(frozen=True)
class GptShape(GptDesign, GptSize):
    # As in GPT-2, for its weights.
    bias: bool = False
    tanh_gelu: bool = False

    @property
    def fits_gpt2(self) -> bool:
        return (self.attention, self.positions, self.window) == ("multi_head", "learned", None)

    @property
    def key_heads(self) -> int:
        return self.shared_heads if self.attention == "grouped_query" else self.heads

    @property
    def rotary_width(self) -> int:
        """How much of a head carries the position."""
        head = self.width // self.heads
        return 0 if self.positions == "learned" else head // (1 + (self.attention == "latent"))
