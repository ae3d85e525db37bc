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
# Two language models are still compared if their shares of test text seen in training differ by up
# to this much, since any two texts have some stock phrases in common.
MAX_SEEN_GAP = 0.01


@dataclass(frozen=True)
class Scoring:
    """These are the user's options for scoring a set. An empty option means the default."""

    metric: str | None = None  # the metric that decides the verdict
    # This file names each line's document, in the line order of the run's set.
    documents: Path | None = None
    tokenizer: str | None = None  # BLEU's tokenizer
    references: Sequence[Path] = ()  # files of further references, in that same line order
    # If the user's files follow the line order of another run, this is that run's `Scored.order`.
    order: Sequence[int] = ()
    # This adds the metrics for text with many spans, such as placeholders and tags. If it is None,
    # the test set's references decide.
    with_spans: bool | None = None

    def for_other_sets(self) -> "Scoring":
        """Return these options without the files of documents and references.

        Those files are aligned with one set, and cannot be used for another.
        """
        return Scoring(self.metric, tokenizer=self.tokenizer, with_spans=self.with_spans)


@dataclass(frozen=True)
class Scored:
    """This is one system's result on one set, with each metric's statistics for each line.

    Results with the same fingerprint have the same sentences in the same order.
    """

    fingerprint: str
    counts: Counts  # the first metric decides the verdict
    outputs: Outputs | None = None
    clusters: Clusters | None = None  # lines of one cluster are resampled together
    origins: Sequence[str] = ()  # each line's corpus, where there are several
    signatures: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[int] = ()  # each line's index in the run's unsorted files
    # This says for each line whether it was in the training data of the model that was fine-tuned,
    # or of a model that made synthetic pairs. It is None if no line was.
    seen: NDArray[np.bool_] | None = None
    # A language model has no `seen` mask, only the share of the text that was in its training text.
    seen_share: float = 0.0
    # If this is not empty, no difference can be claimed. It gives the reason as the rest of a
    # sentence that starts with the run's name, such as "has learned from lines of the set".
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

    If too few lines would be left, all lines are kept, and each system that has seen some gets a
    `fault`. So does a language model that has seen clearly more of the text than another.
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
    """Return a list with one sentence on how many lines are scored, or [] if all are.

    `whole` and `judged` are one system's result before and after `on_unseen_lines`.
    """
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
    """Return a file's lines, normalised for scoring.

    Blank lines at the end of the file are dropped, as long as more than `keep` lines remain.
    """
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines


def read_aligned_lines(path: Path, count: int) -> list[str]:
    """Return a file's lines, normalised for scoring. Raise unless there are `count` of them."""
    lines = read_scored_lines(path, count)
    if len(lines) != count:
        raise UserError(f"{path} has {len(lines):,} lines, and the set has {count:,}. Align them.")
    return lines
