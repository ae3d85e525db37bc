"""Rank three or more systems, in groups that cannot be told apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from tamis.evaluation.bootstrap import (
    ALPHA,
    RESAMPLES,
    Difference,
    holm_corrected,
    paired_bootstrap,
    resampled_scores,
)
from tamis.evaluation.metric import Metric
from tamis.experiments.compare.comparison import difference_as_json
from tamis.experiments.compare.verdict import no_verdict
from tamis.experiments.reports.charts import Interval, forest
from tamis.experiments.reports.documents import (
    Block,
    Charts,
    Document,
    Table,
    Text,
    p_value,
    with_signatures,
)
from tamis.experiments.scored import Scored, shared_metrics


class _Entry(NamedTuple):
    """An entry is one system's row in a ranking."""

    group: int  # counted from 1
    name: str
    scores: dict[Metric, float]


@dataclass(frozen=True)
class Ranking:
    """A ranking orders systems by the deciding metric, and tests every pair of them."""

    systems: dict[str, Scored]  # best first
    metrics: list[Metric]  # the first metric decides the order
    pairs: dict[tuple[str, str], Difference]  # by the names of (better system, worse system)
    notes: Sequence[str]
    faults: Sequence[str]  # if there are any, no difference is claimed
    findings: Sequence[str] | None = None  # the runs' warnings; None if text files are ranked

    @classmethod
    def of(
        cls,
        systems: dict[str, Scored],
        notes: Sequence[str],
        faults: Sequence[str] = (),
        findings: Sequence[str] | None = None,
    ) -> "Ranking":
        """Rank the systems, with a paired bootstrap of each pair and Holm's correction."""
        metrics = shared_metrics(systems.values())
        main = metrics[0]
        order = _best_first(systems, main)
        pairs = list(combinations(order, 2))
        # The correction multiplies p by up to the number of pairs. So many pairs need more
        # bootstrap samples, or else no p could fall below `ALPHA`.
        draws = max(RESAMPLES, round(4 * len(pairs) / ALPHA))
        counts = {name: system.independent(main) for name, system in systems.items()}
        uncorrected = [paired_bootstrap(main, counts[a], counts[b], draws) for a, b in pairs]
        differences = dict(zip(pairs, holm_corrected(uncorrected), strict=True))
        ranked = {name: systems[name] for name in order}
        return cls(ranked, metrics, differences, notes, faults, findings)

    @property
    def groups(self) -> list[list[str]]:
        """Return the systems' names in groups that cannot be told apart, best first.

        As at WMT, a group ends where all systems above are significantly better than all below.
        """
        names = list(self.systems)
        groups = [[names[0]]]
        for place in range(1, len(names)):
            is_boundary = not self.faults and all(
                self.pairs[higher, lower].is_significant
                for higher in names[:place]
                for lower in names[place:]
            )
            if is_boundary:
                groups.append([])
            groups[-1].append(names[place])
        return groups

    def verdict(self) -> str:
        """Return the ranking in words, followed by the runs' warnings."""
        findings = self.findings or []
        if self.faults:
            refusal = no_verdict(self.faults, of_runs=self.findings is not None)
            return " ".join([refusal, *findings])
        main, *others = self._shown_metrics
        listing = "; ".join(f"{n}. {', '.join(group)}" for n, group in enumerate(self.groups, 1))
        sentences = [
            f"By {main.label}, best first, in groups that cannot be told apart: {listing}."
        ]
        for metric in others:
            order = _best_first(self.systems, metric)
            if order != list(self.systems):
                sentences.append(f"By {metric.label}, though, the order is {', '.join(order)}.")
        return " ".join([*sentences, "Training with another seed may shift each.", *findings])

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        main = self.metrics[0]
        systems = []
        for group, name, scores in self._entries():
            rounded = {metric.key: round(score, metric.digits) for metric, score in scores.items()}
            systems.append({"name": name, "group": group, **rounded})
        pairs = [
            {"a": a, "b": b, main.key: difference_as_json(main, difference, bool(self.faults))}
            for (a, b), difference in self.pairs.items()
        ]
        return {
            "systems": systems,
            "groups": self.groups,
            "pairs": pairs,
            "signatures": self._signatures,
            "verdict": self.verdict(),
            "faults": self.faults,
            "findings": self.findings or [],
            "notes": self.notes,
        }

    def describe(self) -> Document:
        """Return the document that `tamis compare` shows for three or more systems."""
        document = Document(f"{len(self.systems)} systems", [Text(self.verdict(), "verdict")])
        document.blocks += self._scores_table()
        document.blocks += [Text(note) for note in self.notes]
        document.section("Pairs", self._pairs_table())
        document.blocks.append(self._forest_plot())
        return document

    @property
    def _shown_metrics(self) -> list[Metric]:
        main, *others = self.metrics
        return [main, *(metric for metric in others if metric.standing == "major")]

    @property
    def _signatures(self) -> Mapping[str, str]:
        return next(iter(self.systems.values())).signatures

    def _entries(self) -> list[_Entry]:
        return [
            _Entry(number, name, {m: self.systems[name].score(m) for m in self.metrics})
            for number, group in enumerate(self.groups, 1)
            for name in group
        ]

    def _scores_table(self) -> list[Block]:
        metrics = self._shown_metrics
        header = ["Group", "System", *(metric.label for metric in metrics)]
        rows = [
            [str(group), name, *(metric.show(scores[metric]) for metric in metrics)]
            for group, name, scores in self._entries()
        ]
        method = "Groups by two-sided paired bootstraps of all pairs, with Holm's correction."
        caption = with_signatures(method, self._signatures)
        numbers = {0, *range(2, len(header))}
        return [Table(header, rows, numbers, caption=caption), Text(method, "aside")]

    def _pairs_table(self) -> Table:
        main = self.metrics[0]
        rows = [
            [higher, lower, main.show(abs(difference.delta)), p_value(difference.p)]
            for (higher, lower), difference in self.pairs.items()
        ]
        return Table(["Higher", "Lower", main.label, "p"], rows, {2, 3})

    def _forest_plot(self) -> Charts:
        main = self.metrics[0]
        draws = resampled_scores(
            main, [system.independent(main) for system in self.systems.values()]
        )
        bounds = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2], axis=1).T.tolist()
        intervals = [
            Interval(f"{entry.name} ({entry.group})", entry.scores[main], low, high)
            for entry, (low, high) in zip(self._entries(), bounds, strict=True)
        ]
        picture = forest(intervals, f"{main.label}, with a 95% interval for each alone", zero=False)
        return Charts({"ranking": picture})


def _best_first(systems: dict[str, Scored], metric: Metric) -> list[str]:
    sign = -1 if metric.higher_is_better else 1
    return sorted(systems, key=lambda name: sign * systems[name].score(metric))
