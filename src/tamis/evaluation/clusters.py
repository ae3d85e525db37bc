"""Group the lines of a test set that are not independent, so that they are resampled together."""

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

# Such an array gives each line the number of its cluster.
Clusters = NDArray[np.int64]


def find_clusters(columns: Sequence[Sequence[str]], documents: Sequence[str] = ()) -> Clusters:
    """Return each line's cluster. Lines with the same sentence in any column share a cluster.

    Case, punctuation and numbers are ignored. If `documents` names each line's document, the
    clusters are whole documents. A repeated sentence then belongs to the first document that has
    it, since joining all documents that have "Thank you." would leave a single cluster.
    """
    line_count = len(columns[0])
    # In this graph, each column links each line to the first one that has the same sentence.
    link_starts = np.tile(np.arange(line_count), len(columns))
    link_ends = np.concatenate([_first_occurrences(column) for column in columns])
    links = (np.ones(len(link_starts)), (link_starts, link_ends))
    _, clusters = connected_components(coo_array(links, shape=(line_count, line_count)))
    if not documents:
        return clusters

    _, first_lines = np.unique(clusters, return_index=True)
    document_of_cluster = np.array(documents)[first_lines]
    _, document_numbers = np.unique(document_of_cluster[clusters], return_inverse=True)
    return document_numbers


def _first_occurrences(column: Sequence[str]) -> NDArray[np.int64]:
    """Return for each line the index of the first line with the same sentence.

    An empty line matches no other line, and gets its own index.
    """
    table = pl.DataFrame(
        {"text": column, "line": np.arange(len(column))}, {"text": pl.String, "line": pl.Int64}
    )
    key = without_numbers(sentence_key("text"))
    first = pl.when(pl.col("text") != "").then(pl.col("line").min().over(key)).otherwise("line")
    return table.select(first).to_series().to_numpy()


def sum_by_cluster(counts: NDArray[np.float64], clusters: Clusters | None) -> NDArray[np.float64]:
    """Add up the counts of each cluster's lines, from [lines, counts] to [clusters, counts]."""
    if clusters is None:
        return counts
    sums = np.zeros((clusters.max() + 1, counts.shape[1]))
    np.add.at(sums, clusters, counts)
    return sums


def read_documents(path: Path | None, lines: int) -> list[str]:
    """Read the file that names the document of each line of a test set. Blank lines are skipped."""
    if not path:
        return []
    tidied = (tidy(line) for line in InputFile(path).lines())
    names = [name for name in tidied if name]
    if len(names) != lines:
        raise UserError(
            f"{path} has {len(names):,} names, and the test set has {lines:,} lines. Each line "
            "must name the document of the same line of the test set."
        )
    return names
