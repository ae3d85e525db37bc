"""A few pairs to show for each reason."""

from pathlib import Path
from typing import Any

import polars as pl

from tamis.corpus.tables import read_batches

EXAMPLES = 3


def examples_by_reason(rejected: Path) -> dict[str, list[dict[str, Any]]]:
    examples: dict[str, list[dict[str, Any]]] = {}
    for batch in read_batches(rejected):
        for pair in batch.filter(pl.int_range(pl.len()).over("reason") < EXAMPLES).to_dicts():
            if len(own := examples.setdefault(pair.pop("reason"), [])) < EXAMPLES:
                own.append(pair)
    return examples
