"""Fit a translator's shape and regularisation to its budget and its corpus.

This is the preset `auto`. docs/methods.md says which runs the rule was fitted to.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal

from tamis.common.settings import Auto, BelowOne, Count, NonNegative, Positive, unless
from tamis.models.settings import Shape
from tamis.training.settings import ModelTraining

AUTO = "auto"
# A setting with this annotation has no effect in fine-tuning, which keeps the parent's sizes.
FROM_SCRATCH = unless("train.init")
# Dropout is rounded to a multiple of this, so that a small edit of the corpus does not change it.
DROPOUT_STEP = 0.05


@dataclass(frozen=True)
class SizeRule:
    """This rule scales a model that suits one budget to any other. params.yaml explains it."""

    tokens: Count
    width: Count
    encoder_layers: Positive
    decoder_layers: Positive
    width_growth: NonNegative
    depth_growth: NonNegative
    head_width: Count
    feed_forward_factor: Count
    max_passes: Positive

    def width_for(self, tokens: float) -> int:
        """Return the width that suits a budget, as a whole number of heads."""
        width = self.width * (tokens / self.tokens) ** self.width_growth
        return self.head_width * max(1, round(width / self.head_width))

    def heads_for(self, width: int) -> int:
        """Return the most heads of at least `head_width` that divide a width into even parts."""
        counts = range(1, width // self.head_width + 1)
        return max((count for count in counts if width % (2 * count) == 0), default=1)

    def layers_for(self, width: int) -> tuple[int, int]:
        """Return the depths of the encoder and of the decoder that suit a width."""
        factor = (width / self.width) ** self.depth_growth
        return (
            max(1, round(factor * self.encoder_layers)),
            max(1, round(factor * self.decoder_layers)),
        )


@dataclass(frozen=True)
class RepetitionRule:
    """This rule regularises a run that repeats its corpus. params.yaml explains it."""

    free_passes: Positive
    dropout: NonNegative
    max_dropout: BelowOne
    many_passes: Positive
    consistency: NonNegative
    weight_decay: NonNegative

    def dropout_for(self, passes: float) -> float:
        """Return the dropout rate for a run of this many passes."""
        doublings = max(0.0, math.log2(passes / self.free_passes))
        steps = round(doublings * self.dropout / DROPOUT_STEP)
        return min(self.max_dropout, round(steps * DROPOUT_STEP, 2))


@dataclass(frozen=True)
class AutoModel:
    """This is the section `model.auto`. A size that is given as a number overrides the rule."""

    width: Annotated[Count | Auto, FROM_SCRATCH]
    heads: Annotated[Count | Auto, FROM_SCRATCH]
    encoder_layers: Annotated[Count | Auto, FROM_SCRATCH]
    decoder_layers: Annotated[Count | Auto, FROM_SCRATCH]
    feed_forward: Annotated[Count | Auto, FROM_SCRATCH]
    dropout: BelowOne | Auto
    architecture: Annotated[Literal["rotary", "marian"], FROM_SCRATCH]
    for_tokens: Count | Auto
    for_corpus_tokens: Count | Auto
    size: Annotated[SizeRule, FROM_SCRATCH]
    repetition: RepetitionRule

    def __post_init__(self) -> None:
        if self.width != "auto":
            self._shape(self.width, dropout=0.0)  # This raises if the heads do not divide it.
        elif self.heads != AUTO and self.size.head_width % (2 * int(self.heads)):
            raise ValueError(f"{self.heads} heads do not divide every width. Set width too")

    def sized_for(self, budget: int, corpus_tokens: int) -> tuple[int, int]:
        """Return the budget and the corpus's tokens that the rules go by: the run's, unless set."""
        return (
            budget if self.for_tokens == "auto" else self.for_tokens,
            corpus_tokens if self.for_corpus_tokens == "auto" else self.for_corpus_tokens,
        )

    def width_for(self, budget: int, corpus_tokens: int) -> int:
        """Return the model's width. Passes beyond `max_passes` do not make it wider."""
        if self.width != "auto":
            return self.width
        budget, corpus_tokens = self.sized_for(budget, corpus_tokens)
        return self.size.width_for(min(budget, self.size.max_passes * corpus_tokens))

    def fitted(
        self, by_model: ModelTraining, budget: int, corpus_tokens: int
    ) -> tuple[Shape, ModelTraining]:
        """Return the shape and the training settings for a budget and an unfiltered corpus."""
        sized_budget, sized_corpus = self.sized_for(budget, corpus_tokens)
        passes = sized_budget / sized_corpus
        rule = self.repetition
        shape = self._shape(self.width_for(budget, corpus_tokens), rule.dropout_for(passes))
        if shape.dropout and passes >= rule.many_passes:
            by_model = replace(
                by_model,
                consistency=by_model.consistency + rule.consistency,
                weight_decay=by_model.weight_decay + rule.weight_decay,
            )
        return shape, by_model

    def _shape(self, width: int, dropout: float) -> Shape:
        """Return the rule's shape of this width and dropout, with the values that are set."""
        encoder_layers, decoder_layers = self.size.layers_for(width)
        by_rule = {
            "width": width,
            "heads": self.size.heads_for(width),
            "encoder_layers": encoder_layers,
            "decoder_layers": decoder_layers,
            "feed_forward": self.size.feed_forward_factor * width,
            "dropout": dropout,
        }
        written = {field.name: getattr(self, field.name) for field in fields(Shape)}
        given = {name: value for name, value in written.items() if value != AUTO}
        return Shape(**(by_rule | given))  # type: ignore[arg-type]
