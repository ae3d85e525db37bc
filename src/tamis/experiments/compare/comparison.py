"""Compare two systems on one set by a paired bootstrap, and gather what else differs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.bootstrap import Difference, holm_corrected, paired_bootstrap
from tamis.evaluation.metric import Metric
from tamis.evaluation.metrics.chrf import CHRF
from tamis.experiments.compare.common_scoring import score_alike
from tamis.experiments.compare.differences import Change, find_changes
from tamis.experiments.compare.training_pairs import OnlyIn, only_in
from tamis.experiments.runs import Run, TranslationRun, findings_by_arm, parts_of
from tamis.experiments.scored import (
    MIN_SENTENCES,
    Scored,
    Scoring,
    on_unseen_lines,
    shared_metrics,
)

# A comparison lists this many sentences that gained most, and as many that lost most.
MOVED_SENTENCES = 5


@dataclass(frozen=True)
class Moved:
    """This is a sentence whose translation got better or worse from system A to system B."""

    chrf_delta: float  # the change in the whole set's chrF that is due to this sentence
    source: str | None
    reference: str
    a: str
    b: str


@dataclass
class Comparison:
    """A comparison holds all that `tamis compare` has found about two systems, A and B."""

    names: tuple[str, str]
    sentences: int
    differences: dict[Metric, Difference]  # the first metric decides the verdict
    gained: list[Moved]
    lost: list[Moved]
    # Most of the fields below are filled in only when runs are compared, not text files.
    set_name: str | None = None
    is_one_model: bool = False  # whether both runs have the same weights
    changes: list[Change] = field(default_factory=list)
    perplexities: tuple[float, float] | None = None
    only_in: tuple[OnlyIn, OnlyIn] | None = None
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on lines that were left out
    findings: list[str] = field(default_factory=list)  # the runs' warnings
    clusters: int | None = None  # the number of clusters, if there are fewer than sentences
    faults: list[str] = field(default_factory=list)  # if there are any, no difference is claimed
    signatures: Mapping[str, str] = field(default_factory=dict)
    # These are the differences in the deciding metric on each corpus and each extra test set.
    parts: dict[str, Difference] = field(default_factory=dict)

    @property
    def deciding(self) -> Metric:
        """Return the metric that the verdict goes by."""
        return next(iter(self.differences))

    @property
    def effective_changes(self) -> list[Change]:
        """Return the changes that may have had an effect on either run."""
        return [change for change in self.changes if not change.is_idle]

    def as_json(self, verdict: str) -> dict[str, Any]:
        """Return what `--json` prints."""
        is_faulty = bool(self.faults)
        content: dict[str, Any] = {
            "a": self.names[0],
            "b": self.names[1],
            "sentences": self.sentences,
        }
        for metric, difference in self.differences.items():
            content[metric.key] = difference_as_json(metric, difference, is_faulty)
        content |= {
            "clusters": self.clusters or self.sentences,
            "metric": self.deciding.key,
            "verdict": verdict,
            "findings": self.findings,
            "faults": self.faults,
            "signatures": self.signatures,
            "parts": {
                name: difference_as_json(self.deciding, difference, is_faulty)
                for name, difference in self.parts.items()
            },
            "gained": [asdict(sentence) for sentence in self.gained],
            "lost": [asdict(sentence) for sentence in self.lost],
        }
        if self.set_name:
            content["set"] = self.set_name
            content["differences"] = [change.as_json() for change in self.changes]
            content["notes"] = self.notes
        if self.perplexities:
            content["perplexity"] = {"a": self.perplexities[0], "b": self.perplexities[1]}
        if self.only_in:
            content["only_in"] = {"a": asdict(self.only_in[0]), "b": asdict(self.only_in[1])}
        return content


def difference_as_json(metric: Metric, difference: Difference, is_faulty: bool) -> dict[str, float]:
    """Return a difference's rounded figures. It is never significant if a system has a fault."""
    # Adding 0.0 turns -0.0 into 0.0.
    figures = {key: round(n, metric.digits) + 0.0 for key, n in asdict(difference).items()}
    is_claimed = difference.is_significant and not is_faulty
    return {**figures, "p": round(difference.p, 4), "significant": is_claimed}


def compare_outputs(names: tuple[str, str], a: Scored, b: Scored) -> Comparison:
    """Compare two systems by each metric that both have. Both are resampled by A's clusters."""
    b = replace(b, clusters=a.clusters)
    differences = {
        metric: paired_bootstrap(metric, a.independent(metric), b.independent(metric))
        for metric in shared_metrics([a, b])
    }
    gained, lost = _moved_most(a, b)
    clusters = len(a.independent(a.deciding))
    return Comparison(
        names,
        a.lines,
        differences,
        gained,
        lost,
        clusters=clusters if clusters < a.lines else None,
        signatures=a.signatures,
    )


def _moved_most(a: Scored, b: Scored) -> tuple[list[Moved], list[Moved]]:
    """Return the sentences that gained most from A to B, and those that lost most.

    A sentence's gain is the change in A's corpus-level chrF when only that translation is replaced
    by B's. So a long sentence counts for more than a short one.
    """
    if not (a.outputs and b.outputs):
        return [], []
    outputs_a, outputs_b = a.outputs, b.outputs
    totals = a.counts[CHRF].sum(0)
    totals_with_one_swap = totals + (b.counts[CHRF] - a.counts[CHRF])  # [lines, counts]
    gains = np.array([CHRF.of_totals(swapped) for swapped in totals_with_one_swap.tolist()])
    gains -= CHRF.of_totals(totals.tolist())

    def largest(sign: int) -> list[Moved]:
        return [
            Moved(
                round(float(gains[row]), 3),
                outputs_a.sources[row] if outputs_a.sources else None,
                outputs_a.references[row],
                outputs_a.translations[row],
                outputs_b.translations[row],
            )
            for row in np.argsort(-sign * gains, kind="stable")[:MOVED_SENTENCES]
            if sign * gains[row] > 0
        ]

    return largest(1), largest(-1)


def compare_runs(a: Run, b: Run, set_name: str, scoring: Scoring) -> Comparison:
    """Compare two runs on one set: their scores, warnings, settings, data and code."""
    alike = score_alike([a, b], set_name, scoring)
    scored_a, scored_b = alike.scored
    comparison = compare_outputs((a.record.name, b.record.name), scored_a, scored_b)
    comparison.set_name = set_name
    comparison.faults = alike.faults("AB")
    comparison.remarks = alike.remarks
    comparison.notes = alike.notes
    comparison.findings = findings_by_arm({"A": [a], "B": [b]})
    comparison.changes = find_changes(a, b)

    # Both runs have the same lines, but may name their corpora differently. A's names are used.
    scored_b = replace(scored_b, origins=scored_a.origins)
    with_extra_sets = set_name == "test"
    comparison.parts = _compare_parts(
        parts_of(a, scored_a, alike.scoring, with_extra_sets),
        parts_of(b, scored_b, alike.scoring, with_extra_sets),
    )
    if a.preparation(set_name) == b.preparation(set_name):
        if any(change.name == "tokenizer" for change in comparison.changes):
            comparison.notes.append("The tokenizers differ, so perplexities are not compared.")
        elif not alike.remarks:  # a stored perplexity would include the lines that were left out
            comparison.perplexities = a.perplexity(set_name), b.perplexity(set_name)
    if isinstance(a, TranslationRun):
        comparison.is_one_model = a.model_hash() == b.model_hash()
        try:
            comparison.only_in = only_in(a.record, b.record), only_in(b.record, a.record)
        except UserError as error:  # the scores are worth having without the corpus
            comparison.notes.append(f"The training pairs are not compared: {error}")
    for run in (a, b):
        if changed_keys := run.record.params_changed_since():
            comparison.notes.append(
                f"In {run.record.name}, params.yaml has changed since the run "
                f"({', '.join(changed_keys[:3])}). This is about the run, without that change."
            )
    return comparison


def _compare_parts(
    parts_a: Mapping[str, Scored], parts_b: Mapping[str, Scored]
) -> dict[str, Difference]:
    """Return the difference on each corpus or extra set that can be tested, by name.

    The p-values are corrected for the number of tests by Holm's rule.
    """
    differences = {}
    for name, a in parts_a.items():
        b = parts_b.get(name)
        metric = a.deciding
        if b is None or a.fingerprint != b.fingerprint or metric not in b.counts:
            continue
        unseen_a, unseen_b = on_unseen_lines([a, b])
        counts_a, counts_b = unseen_a.independent(metric), unseen_b.independent(metric)
        if len(counts_a) >= MIN_SENTENCES and not (unseen_a.fault or unseen_b.fault):
            differences[name] = paired_bootstrap(metric, counts_a, counts_b)
    return dict(zip(differences, holm_corrected(list(differences.values())), strict=True))
