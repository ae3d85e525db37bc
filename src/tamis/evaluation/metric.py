"""Define `Metric`, which scores any set of lines from the sum of each line's counts.

The counts are the metric's sufficient statistics, such as BLEU's n-gram matches and lengths.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tamis.common.discovery import defined_in
from tamis.common.files import nested
from tamis.errors import UserError
from tamis.evaluation import metrics as built_in

Floats = NDArray[np.float64]

# A standing says when a metric is counted and shown:
#   major       It is always counted and shown.
#   minor       It is always counted, but left out of wide tables.
#   on request  It is counted only if it decides a comparison.
#   with spans  It is major where the references have many spans, and otherwise on request.
Standing = Literal["major", "minor", "on request", "with spans"]

# A plug-in's metric has this many decimals, and comes after the built-in ones in tables.
PLUGIN_DIGITS = 4
PLUGIN_RANK = 100


@dataclass(frozen=True)
class Outputs:
    """These are one system's results on one set, line by line. An unknown field is left empty."""

    sources: Sequence[str]
    references: Sequence[str]
    translations: Sequence[str]
    language: str  # of the references and the translations
    bleu_tokenizer: str = "auto"
    bits: Sequence[float] = ()  # the negative log2-probability of each reference
    tokens: Sequence[int] = ()  # the length of each reference
    source_language: str = "und"
    more_references: Sequence[Sequence[str]] = ()  # each has a line for every translation

    def __post_init__(self) -> None:
        # sacreBLEU would score the shorter list and say nothing.
        if len(self.translations) != len(self.references):
            raise ValueError(
                f"{len(self.translations)} translations for {len(self.references)} references"
            )


@dataclass(frozen=True)
class Metric:
    """A metric is a way to score outputs: it counts each line, and scores the summed counts.

    The counts are kept by line so that any subset or bootstrap sample can be scored quickly.
    """

    key: str  # its name in the JSON files in metrics/
    label: str  # its name for people
    # Metrics are listed in the order of their ranks. By default, the first one decides which system
    # wins a comparison.
    rank: int
    digits: int  # the decimals that are stored and shown
    higher_is_better: bool
    # This returns [lines, counts], or None if the outputs lack what the metric needs.
    count: Callable[[Outputs], Floats | None] = field(compare=False)
    # This returns the score, given the counts summed over the lines.
    of_totals: Callable[[list[float]], float] = field(compare=False)
    # This returns a text that records how the score was computed, such as sacreBLEU's signature.
    signature: Callable[[Outputs], str] | None = field(default=None, compare=False)
    # This identifies a plug-in's file, or the text that was scored. Scores with different versions
    # are not compared.
    version: str = ""
    standing: Standing = field(default="major", compare=False)
    # This is the usual standard deviation of a small model's score over seeds, on a test set of a
    # thousand sentences.
    usual_spread: float | None = field(default=None, compare=False)

    def score(self, counts: Floats) -> float:
        """Return the score of a set of lines, given their counts as [lines, counts]."""
        return self.of_totals(counts.sum(0).tolist())

    def show(self, value: float, signed: bool = False) -> str:
        """Format a score with this metric's decimals. With `signed`, a plus sign is shown too."""
        sign = "+" if signed else ""
        # Adding zero turns -0.0 into 0.0.
        return f"{value + 0.0:{sign}.{self.digits}f}"

    def improves(self, delta: float) -> bool:
        """Say whether a change of the score by `delta` is for the better."""
        return delta > 0 if self.higher_is_better else delta < 0

    def tone(self, delta: float) -> int:
        """Return 1 if a change of the score by `delta` is for the better, and otherwise -1."""
        return 1 if self.improves(delta) else -1


# This holds the counts of each metric, as [lines, counts].
Counts = dict[Metric, Floats]


def all_metrics(
    more: Iterable[Metric] = (), deciding: str | None = None, with_spans: bool = False
) -> list[Metric]:
    """Return the metrics to count, starting with the one that decides a comparison.

    `more` has further metrics to add to the built-in ones. `deciding` is the key or label of the
    deciding metric, in upper or lower case. By default it is the major or minor metric with the
    lowest rank. `with_spans` says that the references have many placeholders, tags or addresses.
    """
    known = sorted([*defined_in(built_in, Metric), *more], key=lambda metric: metric.rank)
    if with_spans:
        known = [
            replace(metric, standing="major") if metric.standing == "with spans" else metric
            for metric in known
        ]
    usual = [metric for metric in known if metric.standing in ("major", "minor")]

    name = (deciding or usual[0].key).lower().removeprefix("test.")
    matches = [metric for metric in known if name in (metric.key.lower(), metric.label.lower())]
    if not matches:
        keys = ", ".join(metric.key for metric in known)
        raise UserError(f"There is no metric {deciding}. Choose one of {keys}.")
    first = matches[-1]
    return [first, *(metric for metric in usual if metric != first)]


def count_lines(outputs: Outputs, metrics: Iterable[Metric]) -> Counts:
    """Return each metric's counts by line. A metric that lacks what it needs is left out."""
    counts_by_metric = {}
    for metric in metrics:
        counts = metric.count(outputs)
        if counts is not None:
            counts_by_metric[metric] = counts
    return counts_by_metric


def signatures_of(outputs: Outputs, metrics: Iterable[Metric]) -> dict[str, str]:
    """Return the signature of each metric that has one, by the metric's key."""
    return {metric.key: metric.signature(outputs) for metric in metrics if metric.signature}


def scores_of(counts: Counts, rows: Any = slice(None)) -> dict[str, Any]:
    """Return each metric's rounded score on the lines that `rows` selects, by default on all.

    A key with a dot, such as `prose.bleu`, becomes a nested mapping.
    """
    scores = {
        metric.key: round(metric.score(by_line[rows]), metric.digits)
        for metric, by_line in counts.items()
    }
    return nested(scores)


def mean_of_lines(
    key: str,
    higher_is_better: bool,
    version: str,
    scores: Callable[[Outputs], Sequence[float] | None],
) -> Metric:
    """Return a metric that is the mean of a score for each line, as a plug-in's metric is.

    `scores` returns those scores for a system's outputs, or None if it cannot score them.
    """

    def count(outputs: Outputs) -> Floats | None:
        line_scores = scores(outputs)
        if line_scores is None:
            return None
        return np.column_stack([line_scores, np.ones(len(line_scores))])

    return Metric(
        key=key,
        label=key,
        rank=PLUGIN_RANK,
        digits=PLUGIN_DIGITS,
        higher_is_better=higher_is_better,
        count=count,
        of_totals=ratio_of_totals,
        signature=lambda _: version,
        version=version,
    )


def ratio_of_totals(totals: list[float]) -> float:
    """Return the first total divided by the second, such as bits by bytes."""
    return totals[0] / totals[1]
