"""This module defines the shapes of the networks, as params.yaml gives them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import BelowOne, Bounds, Count, only_if, unless

AttentionKind = Literal["multi_head", "grouped_query", "latent"]
# A setting with this type annotation has no effect if the GPT starts from another model's weights.
FROM_SCRATCH = unless("lm.gpt.init")


@dataclass(frozen=True)
class Architecture:
    """An architecture is a variant of the translator: how it is built, and how it may be used."""

    pre_norm: bool  # layer norm comes before each block and at the end, not after each block
    rotary: bool  # self-attention has rotary positions, besides the sinusoids in the input
    in_transformers: bool  # `transformers` has a class for this architecture
    bias: bool = False  # the linear layers and the output layer have biases
    activation: str = "relu"
    has_presets: bool = True  # params.yaml can describe a model of this architecture
    domains_are_languages: bool = False  # the tag before a source names the target language
    needs_low_rates: bool = False  # the presets' learning rates would undo its pretraining


ARCHITECTURES = {
    "rotary": Architecture(pre_norm=True, rotary=True, in_transformers=False),
    "marian": Architecture(pre_norm=False, rotary=False, in_transformers=True),
    # These are the architectures of public Marian models. Tamis can load and fine-tune them, but
    # not train them from scratch.
    **{
        f"imported-{name}": Architecture(
            pre_norm=False,
            rotary=False,
            in_transformers=False,
            bias=True,
            activation=name,
            has_presets=False,
            domains_are_languages=True,
            needs_low_rates=True,
        )
        for name in ("relu", "gelu", "silu")
    },
}


@dataclass(frozen=True)
class Shape:
    """A shape is the sizes and the architecture of a translator."""

    width: Count
    heads: Annotated[Count, unless("train.init")]
    encoder_layers: Count
    decoder_layers: Count
    feed_forward: Count
    dropout: BelowOne
    architecture: Literal["rotary", "marian"]

    @property
    def design(self) -> Architecture:
        """Return the properties of the architecture that this shape names."""
        return ARCHITECTURES[self.architecture]

    @property
    def head_width(self) -> int:
        """Return the width of one attention head."""
        return self.width // self.heads

    def describe(self) -> str:
        """Return the sizes that matter most, in words."""
        layers = f"{self.encoder_layers} + {self.decoder_layers} layers"
        return f"width {self.width}, {layers} and dropout {self.dropout:g}"

    def __post_init__(self) -> None:
        # Rotary positions rotate pairs of dimensions, so a head's width must be even.
        if self.width % (2 * self.heads):
            raise ValueError(f"width ({self.width}) must be a multiple of twice the heads")


@dataclass(frozen=True)
class NeuralNGramShape:
    """These are the sizes of a neural n-gram model, which reads `order - 1` tokens."""

    order: Annotated[int, Bounds(ge=2, le=100)]
    width: Count
    hidden: Count
    dropout: BelowOne


@dataclass(frozen=True)
class GptSize:
    """These are the sizes of a GPT, as a preset of `lm.gpt` gives them."""

    width: Annotated[Count, FROM_SCRATCH]
    heads: Annotated[Count, FROM_SCRATCH]
    layers: Annotated[Count, FROM_SCRATCH]
    feed_forward: Annotated[Count, FROM_SCRATCH]
    context: Annotated[int, Bounds(ge=2)]
    dropout: BelowOne
    shared_heads: Annotated[Count, FROM_SCRATCH, only_if("lm.gpt.attention", "grouped_query")]
    latent: Annotated[Count, FROM_SCRATCH, only_if("lm.gpt.attention", "latent")]

    def __post_init__(self) -> None:
        # Latent attention rotates half of each head's dimensions, in pairs, so a head's width must
        # be a multiple of 4.
        if self.width % (4 * self.heads):
            raise ValueError(f"width ({self.width}) must be a multiple of four times the heads")
        if self.heads % self.shared_heads:
            raise ValueError(f"shared_heads ({self.shared_heads}) must divide the heads")


@dataclass(frozen=True)
class GptDesign:
    """These settings choose a GPT's kind of attention and of positions, whatever its size."""

    attention: Annotated[AttentionKind, FROM_SCRATCH]
    positions: Annotated[Literal["rotary", "learned"], FROM_SCRATCH]
    # This is the sliding window: a token attends to this many tokens, itself included.
    window: Annotated[Count | None, FROM_SCRATCH]


@dataclass(frozen=True)
class GptShape(GptDesign, GptSize):
    """A GPT's shape is its size and its design, which is all that it takes to build one."""

    # GPT-2 has both of these, so a model that starts from its weights needs them.
    bias: bool = False
    tanh_gelu: bool = False

    @property
    def fits_gpt2(self) -> bool:
        """Say whether GPT-2's architecture can express this model."""
        return (self.attention, self.positions, self.window) == ("multi_head", "learned", None)

    @property
    def key_heads(self) -> int:
        """Return the number of heads that the keys and values have."""
        return self.shared_heads if self.attention == "grouped_query" else self.heads

    @property
    def rotary_width(self) -> int:
        """Return how many dimensions of a head are rotated to carry the position."""
        if self.positions == "learned":
            return 0
        head = self.width // self.heads
        return head // 2 if self.attention == "latent" else head
