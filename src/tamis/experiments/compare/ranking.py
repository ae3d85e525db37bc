"""Rank three or more systems, in groups that cannot be told apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from tamis.evaluation.bootstrap import (
    ALPHA,
    RESAMPLES,
    Difference,
    paired_bootstrap,
    resampled,
    tested_together,
)
from tamis.evaluation.metric import Metric
from tamis.experiments.compare.comparison import difference_as_json
from tamis.experiments.compare.verdict import no_verdict
from tamis.experiments.reports.charts import Interval, forest
from tamis.experiments.reports.documents import (
    Charts,
    Document,
    Table,
    Text,
    p_value,
    with_signatures,
)
from tamis.experiments.scored import Scored


@dataclass(frozen=True)
class Ranking:
    systems: dict[str, Scored]  # best first
    metrics: list[Metric]
    pairs: dict[tuple[str, str], Difference]  # from the better to the worse
    notes: Sequence[str]
    faults: Sequence[str]  # with any, no difference is claimed
    findings: Sequence[str] | None = None  # of runs; text files have none

    @classmethod
    def of(
        cls,
        systems: dict[str, Scored],
        notes: Sequence[str],
        faults: Sequence[str] = (),
        findings: Sequence[str] | None = None,
    ) -> "Ranking":
        first = next(iter(systems.values()))
        metrics = [m for m in first.counts if all(m in each.counts for each in systems.values())]
        main, order = metrics[0], _best_first(systems, metrics[0])
        pairs = list(combinations(order, 2))
        # With many pairs, the corrected p needs more draws to get under the limit.
        draws = max(RESAMPLES, round(4 * len(pairs) / ALPHA))
        counts = {name: each.independent(main) for name, each in systems.items()}
        gaps = [paired_bootstrap(main, counts[a], counts[b], draws) for a, b in pairs]
        differences = dict(zip(pairs, tested_together(gaps), strict=True))
        return cls(
            {name: systems[name] for name in order}, metrics, differences, notes, faults, findings
        )

    @property
    def groups(self) -> list[list[str]]:
        """As at WMT, a group ends where all above are surely better than all below."""
        names, groups = list(self.systems), list[list[str]]()
        for place, name in enumerate(names):
            gaps = (self.pairs[high, low] for high in names[:place] for low in names[place:])
            if not groups or (not self.faults and all(gap.is_significant for gap in gaps)):
                groups.append([])
            groups[-1].append(name)
        return groups

    def verdict(self) -> str:
        if self.faults:
            refusal = no_verdict(self.faults, of_runs=self.findings is not None)
            return " ".join([refusal, *(self.findings or ())])
        main, *others = self.metrics
        listing = "; ".join(f"{n}. {', '.join(group)}" for n, group in enumerate(self.groups, 1))
        said = [f"By {main.label}, best first, in groups that cannot be told apart: {listing}."]
        for other in (metric for metric in others if metric.standing == "major"):
            if (order := _best_first(self.systems, other)) != list(self.systems):
                said.append(f"By {other.label}, though, the order is {', '.join(order)}.")
        return " ".join(
            [*said, "Training with another seed may shift each.", *(self.findings or ())]
        )

    def _rows(self) -> list[tuple[int, str, dict[Metric, float]]]:
        return [
            (number, name, {m: m.score(self.systems[name].counts[m]) for m in self.metrics})
            for number, group in enumerate(self.groups, 1)
            for name in group
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "systems": [
                {"name": name, "group": group}
                | {m.key: round(n, m.digits) for m, n in scores.items()}
                for group, name, scores in self._rows()
            ],
            "groups": self.groups,
            "pairs": [
                {
                    "a": a,
                    "b": b,
                    self.metrics[0].key: difference_as_json(
                        self.metrics[0], gap, bool(self.faults)
                    ),
                }
                for (a, b), gap in self.pairs.items()
            ],
            "signatures": next(iter(self.systems.values())).signatures,
            "verdict": self.verdict(),
            "faults": self.faults,
            "findings": self.findings or [],
            "notes": self.notes,
        }

    def describe(self) -> Document:
        main, *others = self.metrics
        shown = [main, *(metric for metric in others if metric.standing == "major")]
        rows = [
            [str(n), name, *(m.show(scores[m]) for m in shown)] for n, name, scores in self._rows()
        ]
        method = "Groups by two-sided paired bootstraps of all pairs, with Holm's correction."
        caption = with_signatures(method, next(iter(self.systems.values())).signatures)
        header = ["Group", "System", *(metric.label for metric in shown)]
        scores = Table(header, rows, {0, *range(2, len(header))}, caption=caption)
        document = Document(f"{len(rows)} systems", [Text(self.verdict(), "verdict"), scores])
        document.blocks += [Text(method, "aside"), *map(Text, self.notes)]
        gaps = [
            [*pair, main.show(abs(gap.delta)), p_value(gap.p)] for pair, gap in self.pairs.items()
        ]
        document.section("Pairs", Table(["Higher", "Lower", main.label, "p"], gaps, {2, 3}))
        draws = resampled(main, [each.independent(main) for each in self.systems.values()])
        edges = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2], axis=1).T.tolist()
        intervals = [
            Interval(f"{name} ({group})", found[main], low, high)
            for (group, name, found), (low, high) in zip(self._rows(), edges, strict=True)
        ]
        picture = forest(intervals, f"{main.label}, with a 95% interval for each alone", zero=False)
        document.blocks.append(Charts({"ranking": picture}))
        return document


def _best_first(systems: dict[str, Scored], metric: Metric) -> list[str]:
    sign = -1 if metric.higher_is_better else 1
    return sorted(systems, key=lambda name: sign * metric.score(systems[name].counts[metric]))
