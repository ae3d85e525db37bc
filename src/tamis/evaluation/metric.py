"""A metric has counts for each line, which add up over any set of lines to that set's score."""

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

Standing = Literal["major", "minor", "on request", "with spans"]
PLUGIN_DIGITS = 4


@dataclass(frozen=True)
class Outputs:
    """One system on one set, line by line. What is not known is empty."""

    sources: Sequence[str]
    references: Sequence[str]
    translations: Sequence[str]
    language: str
    bleu_tokenizer: str = "auto"
    bits: Sequence[float] = ()  # that the model spends on each reference
    tokens: Sequence[int] = ()  # of each reference
    source_language: str = "und"
    more_references: Sequence[Sequence[str]] = ()  # each has a line for every translation

    def __post_init__(self) -> None:
        # sacreBLEU would score the shorter list and say nothing.
        if (count := len(self.translations)) != len(self.references):
            raise ValueError(f"{count} translations for {len(self.references)} references")


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    rank: int  # in tables. The first decides a comparison.
    digits: int
    higher_is_better: bool
    # [lines, counts], or None if the outputs lack what it needs.
    count: Callable[[Outputs], Floats | None] = field(compare=False)
    of_totals: Callable[[list[float]], float] = field(compare=False)
    signature: Callable[[Outputs], str] | None = field(default=None, compare=False)
    # Of a plug-in's file, or of the text that was scored. Two versions are not compared.
    version: str = ""
    # A minor metric is left out of wide tables, and one on request is counted only if it decides.
    # One "with spans" is major where the references have many spans, and otherwise on request.
    standing: Standing = field(default="major", compare=False)
    # How far a seed alone tends to move a small model's score on a thousand sentences.
    usual_spread: float | None = field(default=None, compare=False)

    def score(self, counts: Floats) -> float:
        return self.of_totals(counts.sum(0).tolist())

    def show(self, value: float, signed: bool = False) -> str:
        return f"{value + 0.0:{'+' * signed}.{self.digits}f}"

    def improves(self, delta: float) -> bool:
        return (delta > 0) == self.higher_is_better

    def tone(self, delta: float) -> int:
        return 1 if self.improves(delta) else -1


Counts = dict[Metric, Floats]


def all_metrics(
    more: Iterable[Metric] = (), deciding: str | None = None, with_spans: bool = False
) -> list[Metric]:
    """The one that decides comes first. It is named by its key or its label, in any case."""
    known = sorted([*defined_in(built_in, Metric), *more], key=lambda metric: metric.rank)
    if with_spans:
        known = [replace(m, standing="major") if m.standing == "with spans" else m for m in known]
    usual = [metric for metric in known if metric.standing in ("major", "minor")]
    name = (deciding or usual[0].key).lower().removeprefix("test.")
    first = [metric for metric in known if name in (metric.key.lower(), metric.label.lower())][-1:]
    if not first:
        keys = ", ".join(metric.key for metric in known)
        raise UserError(f"There is no metric {deciding}. Choose one of {keys}.")
    return first + [metric for metric in usual if metric not in first]


def count_lines(outputs: Outputs, metrics: Iterable[Metric]) -> Counts:
    counted = ((metric, metric.count(outputs)) for metric in metrics)
    return {metric: counts for metric, counts in counted if counts is not None}


def signatures_of(outputs: Outputs, metrics: Iterable[Metric]) -> dict[str, str]:
    return {metric.key: metric.signature(outputs) for metric in metrics if metric.signature}


def scores_of(counts: Counts, rows: Any = slice(None)) -> dict[str, Any]:
    return nested({m.key: round(m.score(lines[rows]), m.digits) for m, lines in counts.items()})


def mean_of_lines(
    key: str,
    higher_is_better: bool,
    version: str,
    scores: Callable[[Outputs], Sequence[float] | None],
) -> Metric:
    """A metric that gives each line a score, as a plug-in's does."""

    def count(outputs: Outputs) -> Floats | None:
        found = scores(outputs)
        return None if found is None else np.column_stack([found, np.ones(len(found))])

    shown = key, key, 100, PLUGIN_DIGITS, higher_is_better
    return Metric(*shown, count, ratio_of_totals, lambda _: version, version)


def ratio_of_totals(totals: list[float]) -> float:
    return totals[0] / totals[1]
