"""Does a translator use its source at all?"""

from collections.abc import Sequence

import numpy as np

from tamis.tokens.arrays import EncodedPairs, Indices
from tamis.training.history import History
from tamis.training.task import Validation

# Of the lowest valid loss.
OVERFITTING_RISE = 0.02


def with_shuffled_sources(pairs: EncodedPairs, rows: Indices) -> EncodedPairs:
    """Each target gets another's source, of about the same length: any corpus teaches lengths."""
    by_length = rows[np.argsort(pairs.src.lengths(rows), kind="stable")]
    return EncodedPairs(pairs.src.take(np.roll(by_length, -1)), pairs.tgt.take(by_length))


def variety(translations: Sequence[str], references: Sequence[str]) -> float:
    """Different outputs for each different reference: near 0 if the model always says the same."""
    return min(1.0, len(set(translations)) / len(set(references)))


def ignored_source(update: int, validation: Validation, min_rise: float) -> str | None:
    rise, varied = validation.scores["source_rise"], validation.scores["variety"]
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


def overfitting(history: History, has_remedy: bool) -> str | None:
    best, last = history.best, history.checked[-1]
    if last.validation.loss < best.validation.loss * (1 + OVERFITTING_RISE):
        return None
    remedy = "model.preset=scarce is made for few pairs" if has_remedy else "Lower train.max_tokens"
    return (
        f"The model is overfitting: its valid loss was {best.validation.loss:.2f} after "
        f"{best.tokens:,} tokens, and has risen to {last.validation.loss:.2f}. {remedy}."
    )
