"""Perplexity and bits per byte say how probable a model finds the references, or a text."""

from collections.abc import Sequence

import numpy as np

from tamis.evaluation.metric import Floats, Metric, Outputs, ratio_of_totals
from tamis.text.lines import line_bytes


def _bits_and_sizes(outputs: Outputs, sizes: Sequence[int]) -> Floats | None:
    """Return each line's bits and size as [lines, 2], or None if either is not known."""
    if not len(outputs.bits) or not len(sizes):
        return None
    return np.column_stack([outputs.bits, sizes])


def _bits_and_tokens(outputs: Outputs) -> Floats | None:
    return _bits_and_sizes(outputs, outputs.tokens)


def _bits_and_bytes(outputs: Outputs) -> Floats | None:
    return _bits_and_sizes(outputs, [line_bytes(line) for line in outputs.references])


PERPLEXITY = Metric(
    key="perplexity",
    label="perplexity",
    rank=30,
    digits=3,
    higher_is_better=False,
    count=_bits_and_tokens,
    of_totals=lambda totals: 2 ** ratio_of_totals(totals),
)
BITS_PER_BYTE = Metric(
    key="bits_per_byte",
    label="bits per byte",
    rank=40,
    digits=4,
    higher_is_better=False,
    count=_bits_and_bytes,
    of_totals=ratio_of_totals,
    usual_spread=0.004,
)
