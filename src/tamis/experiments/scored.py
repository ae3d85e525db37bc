"""One system on one set, line by line, and how the user wants it scored."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

import numpy as np

from tamis.common.text import tidy
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.evaluation.clusters import Clusters, summed
from tamis.evaluation.metric import Counts, Floats, Metric, Outputs
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE

# With fewer independent lines, no effect is measured.
MIN_SENTENCES = 10


@dataclass(frozen=True)
class Scoring:
    """What the user has chosen, where the default will not do."""

    metric: str | None = None  # that decides
    documents: Path | None = None  # in the order of the run's set
    tokenizer: str | None = None  # BLEU's
    references: Sequence[Path] = ()  # besides the set's own, in its order
    order: Sequence[int] = ()  # of another run, if those files go by that one's set

    def for_other_sets(self) -> "Scoring":
        return Scoring(self.metric, tokenizer=self.tokenizer)


@dataclass(frozen=True)
class Scored:
    """One run on one set. Runs with the same fingerprint have the same sentences in one order."""

    fingerprint: str
    counts: Counts  # the first metric is the one that decides
    outputs: Outputs | None = None
    clusters: Clusters | None = None
    origins: Sequence[str] = ()  # each line's corpus, where there are several
    signatures: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[int] = ()  # each line's place in the run's files

    @property
    def deciding(self) -> Metric:
        return next(iter(self.counts))

    def of_origins(self, chosen: Collection[str]) -> "Scored":
        rows = np.isin(self.origins, list(chosen))
        clusters = (
            None
            if self.clusters is None
            else np.unique(self.clusters[rows], return_inverse=True)[1]
        )
        counts = {self.deciding: self.counts[self.deciding][rows]}
        return Scored(f"{self.fingerprint} {sorted(chosen)}", counts, None, clusters)

    def independent(self, metric: Metric) -> Floats:
        """The counts of each cluster of lines."""
        return summed(self.counts[metric], self.clusters)


def not_compared(key: str) -> str:
    if key != BITS_PER_BYTE.key:
        return f"{key} is not compared, since the runs were not scored by one version of it."
    return (
        "Perplexity and bits per byte are not compared, since the models prepare text differently: "
        "a stand-in for a span makes a reference cheaper to predict."
    )


def check_countable(deciding: Metric, counts: Collection[Metric]) -> None:
    if deciding not in counts:
        raise UserError(
            f"{deciding.key} cannot decide here, since what it needs for each line is not known. "
            f"Choose one of {', '.join(metric.key for metric in counts)}."
        )


def read_scored_lines(path: Path, keep: int) -> list[str]:
    """Without the blank lines at its end, unless they are among the first `keep`."""
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines


def read_beside(path: Path, count: int) -> list[str]:
    """A file with a line for each reference."""
    if len(lines := read_scored_lines(path, count)) != count:
        raise UserError(f"{path} has {len(lines):,} lines, and the set has {count:,}. Align them.")
    return lines
