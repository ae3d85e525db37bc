"""How probable a model finds the references, or a text."""

from collections.abc import Sequence

import numpy as np

from tamis.evaluation.metric import Floats, Metric, Outputs, ratio_of_totals
from tamis.text.lines import line_bytes


def _with_bits(outputs: Outputs, sizes: Sequence[int]) -> Floats | None:
    return np.column_stack([outputs.bits, sizes]) if len(outputs.bits) and len(sizes) else None


PERPLEXITY = Metric(
    key="perplexity",
    label="perplexity",
    rank=30,
    digits=3,
    higher_is_better=False,
    count=lambda outputs: _with_bits(outputs, outputs.tokens),
    of_totals=lambda totals: 2 ** ratio_of_totals(totals),
)
BITS_PER_BYTE = Metric(
    key="bits_per_byte",
    label="bits per byte",
    rank=40,
    digits=4,
    higher_is_better=False,
    count=lambda outputs: _with_bits(outputs, list(map(line_bytes, outputs.references))),
    of_totals=ratio_of_totals,
    usual_spread=0.004,
)
