"""Which lines of a test set are resampled together, since they are no independent evidence."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.keys import sentence_key, without_numbers
from tamis.text.tidying import tidy

# For each line, the number of its cluster.
Clusters = NDArray[np.int64]


def find_clusters(columns: Sequence[Sequence[str]], documents: Sequence[str] = ()) -> Clusters:
    """Lines that have the same sentence in any column, apart from case, punctuation and numbers.

    With `documents`, whole ones. A repeated sentence then counts to the first that has it, since
    joining all that have "Thank you." would leave a single cluster.
    """
    lines = np.arange(len(columns[0]))
    firsts = []
    for column in columns:
        key = without_numbers(sentence_key("text"))
        table = pl.DataFrame({"text": column, "line": lines}, {"text": pl.String, "line": pl.Int64})
        first = pl.when(pl.col("text") != "").then(pl.col("line").min().over(key)).otherwise("line")
        firsts.append(table.select(first).to_series().to_numpy())
    ends = np.tile(lines, len(columns)), np.concatenate(firsts)
    _, clusters = connected_components(coo_array((np.ones(len(ends[0])), ends), (len(lines),) * 2))
    if not documents:
        return clusters
    first_lines = np.unique(clusters, return_index=True)[1]
    return np.unique(np.array(documents)[first_lines][clusters], return_inverse=True)[1]


def summed(counts: NDArray[np.float64], clusters: Clusters | None) -> NDArray[np.float64]:
    """[lines, counts] as [clusters, counts]."""
    if clusters is None:
        return counts
    sums = np.zeros((clusters.max() + 1, counts.shape[1]))
    np.add.at(sums, clusters, counts)
    return sums


def read_documents(path: Path | None, lines: int) -> list[str]:
    if not path:
        return []
    names = [tidy(line) for line in InputFile(path).lines()]
    if len(names) != lines or not all(names):
        names = list(filter(None, names))
    if len(names) != lines:
        raise UserError(
            f"{path} has {len(names):,} names, and the test set has {lines:,} lines. Each line "
            "must name the document of the same line of the test set."
        )
    return names
