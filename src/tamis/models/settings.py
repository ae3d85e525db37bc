"""A preset in the `model` section of params.yaml."""

from dataclasses import dataclass

from tamis.bounds import BelowOne, Count


@dataclass(frozen=True)
class Shape:
    width: Count
    heads: Count
    encoder_layers: Count
    decoder_layers: Count
    feed_forward: Count
    dropout: BelowOne

    def __post_init__(self) -> None:
        # Rotary positions turn each head's dimensions in pairs.
        if self.width % (2 * self.heads):
            raise ValueError(
                f"width ({self.width}) must be a multiple of twice the heads ({self.heads})"
            )
