"""Find out during training whether a translator ignores its source, or overfits."""

from collections.abc import Sequence

import numpy as np

from tamis.tokens.arrays import EncodedPairs, Indices
from tamis.training.history import History
from tamis.training.task import Validation

# A model overfits if its last valid loss is this share above its lowest.
OVERFITTING_RISE = 0.02


def with_shuffled_sources(pairs: EncodedPairs, rows: Indices) -> EncodedPairs:
    """Return these pairs with each target beside the source of another pair.

    The new source has about the same length, since a model learns lengths even from a bad corpus.
    """
    by_length = rows[np.argsort(pairs.src.lengths(rows), kind="stable")]
    return EncodedPairs(pairs.src.take(np.roll(by_length, -1)), pairs.tgt.take(by_length))


def variety(translations: Sequence[str], references: Sequence[str]) -> float:
    """Return the number of distinct translations per distinct reference, up to 1.

    It is near 0 if the model always writes the same.
    """
    return min(1.0, len(set(translations)) / len(set(references)))


def ignored_source_message(update: int, validation: Validation, min_rise: float) -> str | None:
    """Return an error message if the model ignores its source, and otherwise None.

    It does if shuffling the valid sources raises the loss by less than `min_rise`.
    """
    rise = validation.scores["source_rise"]
    varied = validation.scores["variety"]
    if rise >= min_rise:
        return None
    return (
        f"The model ignores its source. At update {update}, well after warm-up, shuffling the "
        f"valid sources changes its loss by {rise:+.3f}, where train.diagnosis.min_rise asks for "
        f"{min_rise}, and its outputs are {varied:.0%} as varied as the references. "
        "Likely causes:\n"
        "  - The pairs of the train or the valid set do not belong together. Read some in "
        "data/clean/train.parquet and data/raw/valid.parquet, and try `tamis audit`.\n"
        "  - The columns are not the source and its translation (corpus.files.src_column).\n"
        "  - The learning rate is too high, or the warm-up too short, for this model.\n"
        "  - The corpus is too small, or too unlike the valid set.\n"
        f"The run is saved. To go on with it, set train.diagnosis.min_rise=null. To have it "
        f"scored as it is, set train.halt_at={update}."
    )


def overfitting_message(history: History, has_consistency_loss: bool) -> str | None:
    """Return a warning with a remedy, if the valid loss has risen since its lowest point."""
    best = history.best
    last = history.checked[-1]
    if last.validation.loss < best.validation.loss * (1 + OVERFITTING_RISE):
        return None
    if has_consistency_loss:  # R-Drop is already on, so the preset `scarce` would not help
        remedy = "Lower train.max_tokens"
    else:
        remedy = "model.preset=scarce is made for few pairs"
    return (
        f"The model is overfitting: its valid loss was {best.validation.loss:.2f} after "
        f"{best.tokens:,} tokens, and has risen to {last.validation.loss:.2f}. {remedy}."
    )
