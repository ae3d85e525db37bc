"""Hold one system's statistics for each line of a set, and the user's options for scoring it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.evaluation.clusters import Clusters, sum_by_cluster
from tamis.evaluation.metric import Counts, Floats, Metric, Outputs
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE
from tamis.text.tidying import tidy

# With fewer independent lines than this, no effect is measured.
MIN_SENTENCES = 10
# One language model may have seen this much more of the test text than another, since any two
# texts share some stock phrases.
MAX_SEEN_GAP = 0.01


@dataclass(frozen=True)
class Scoring:
    """These are the user's options for scoring a set. One that is left out has its default."""

    metric: str | None = None  # the metric that decides
    documents: Path | None = None  # names each line's document, in the order of the run's set
    tokenizer: str | None = None  # BLEU's tokenizer
    references: Sequence[Path] = ()  # further references, in the order of the run's set
    order: Sequence[int] = ()  # another run's `Scored.order`, if those files follow that run's set
    with_spans: bool | None = None  # whether prose is scored; by default as the test set needs

    def for_other_sets(self) -> "Scoring":
        """Return these options without the user's files, which fit only one set."""
        return Scoring(self.metric, tokenizer=self.tokenizer, with_spans=self.with_spans)


@dataclass(frozen=True)
class Scored:
    """This is one system's result on one set, with each metric's statistics for each line.

    Results with the same fingerprint have the same sentences in the same order.
    """

    fingerprint: str
    counts: Counts  # the first metric is the one that decides
    outputs: Outputs | None = None
    clusters: Clusters | None = None  # lines of one cluster are resampled together
    origins: Sequence[str] = ()  # each line's corpus, where there are several
    signatures: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[int] = ()  # each line's place in the run's files
    # Whether a parent model or a maker of synthetic pairs has seen each line; None if no line.
    seen: NDArray[np.bool_] | None = None
    # For a language model, only the share of the text that is also in train is known.
    seen_share: float = 0.0
    # This says why no difference can be claimed, in words that go on from the run's name.
    fault: str = ""

    @property
    def deciding(self) -> Metric:
        """Return the metric that decides a comparison."""
        return next(iter(self.counts))

    @property
    def lines(self) -> int:
        """Return the number of lines."""
        return len(self.counts[self.deciding])

    @property
    def independent_lines(self) -> int:
        """Return the number of lines, counting each cluster once."""
        return self.lines if self.clusters is None else len(np.unique(self.clusters))

    def score(self, metric: Metric) -> float:
        """Return a metric's score on all lines together."""
        return metric.score(self.counts[metric])

    def of_rows(self, rows: NDArray[np.bool_]) -> "Scored":
        """Return the result on only those lines that the mask `rows` selects."""
        outputs = None
        if self.outputs:
            outputs = Outputs(
                list(compress(self.outputs.sources, rows)),
                list(compress(self.outputs.references, rows)),
                list(compress(self.outputs.translations, rows)),
                self.outputs.language,
            )
        clusters = None
        if self.clusters is not None:
            # The remaining clusters are numbered again, without gaps.
            _, clusters = np.unique(self.clusters[rows], return_inverse=True)
        seen = None
        if self.seen is not None and self.seen[rows].any():
            seen = self.seen[rows]
        return replace(
            self,
            counts={metric: lines[rows] for metric, lines in self.counts.items()},
            outputs=outputs,
            clusters=clusters,
            origins=list(compress(self.origins, rows)),
            seen=seen,
        )

    def of_origins(self, chosen: Collection[str]) -> "Scored":
        """Return the result on the lines from the chosen corpora, under a new fingerprint."""
        part = self.of_rows(np.isin(self.origins, list(chosen)))
        return replace(part, fingerprint=f"{self.fingerprint} {sorted(chosen)}")

    def independent(self, metric: Metric) -> Floats:
        """Return a metric's statistics summed within each cluster. A bootstrap draws these rows."""
        return sum_by_cluster(self.counts[metric], self.clusters)


def shared_metrics(systems: Collection[Scored]) -> list[Metric]:
    """Return the metrics that all the systems have, in the first system's order."""
    first = next(iter(systems))
    return [metric for metric in first.counts if all(metric in other.counts for other in systems)]


def on_unseen_lines(systems: Sequence[Scored]) -> list[Scored]:
    """Return the systems without the lines that any system on the same set has seen in training.

    If too few lines would be left, each system that has seen some gets a fault instead.
    """
    judged = []
    for system in systems:
        on_same_set = [other for other in systems if other.fingerprint == system.fingerprint]
        judged.append(_without_seen_lines(system, on_same_set))
    return judged


def _without_seen_lines(system: Scored, on_same_set: Sequence[Scored]) -> Scored:
    if system.seen_share > min(other.seen_share for other in on_same_set) + MAX_SEEN_GAP:
        fault = f"was trained on {system.seen_share:.0%} of the text that it is scored on"
        return replace(system, fault=fault)
    seen_masks = [other.seen for other in on_same_set if other.seen is not None]
    if not seen_masks:
        return system
    unseen = system.of_rows(~np.any(seen_masks, axis=0))
    lines_left = unseen.independent_lines
    if lines_left >= MIN_SENTENCES:
        return unseen
    if system.seen is None:
        return system
    fault = f"has learned from lines of the set, and only {lines_left} unseen ones are left"
    return replace(system, fault=fault)


def left_out_note(whole: Scored, judged: Scored, set_name: str) -> list[str]:
    """Return a sentence that says how many lines `on_unseen_lines` left, if it left out any."""
    if judged.lines == whole.lines:
        return []
    return [
        f"These scores are on {judged.lines:,} of the {whole.lines:,} {set_name} lines: a parent "
        "model or a maker of synthetic pairs was trained on the others."
    ]


def not_compared(key: str) -> str:
    """Return a sentence that says why the runs cannot be compared by the metric with this key."""
    if key != BITS_PER_BYTE.key:
        return f"{key} is not compared, since the runs were not scored by one version of it."
    return (
        "Perplexity and bits per byte are not compared, since the models prepare text differently: "
        "a stand-in for a span makes a reference cheaper to predict."
    )


def check_countable(deciding: Metric, countable: Collection[Metric]) -> None:
    """Raise unless the deciding metric is among those that have statistics for each line."""
    if deciding not in countable:
        raise UserError(
            f"{deciding.key} cannot decide here, since what it needs for each line is not known. "
            f"Choose one of {', '.join(metric.key for metric in countable)}."
        )


def read_scored_lines(path: Path, keep: int) -> list[str]:
    """Return a file's tidied lines. Blank lines at its end are dropped, down to `keep` lines."""
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines


def read_aligned_lines(path: Path, count: int) -> list[str]:
    """Return the lines of a file that must have one for each of a set's `count` references."""
    lines = read_scored_lines(path, count)
    if len(lines) != count:
        raise UserError(f"{path} has {len(lines):,} lines, and the set has {count:,}. Align them.")
    return lines
