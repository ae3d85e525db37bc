"""Compare two systems on one set."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.bootstrap import Difference, paired_bootstrap, tested_together
from tamis.evaluation.metric import Metric
from tamis.evaluation.metrics.chrf import CHRF
from tamis.experiments.compare.differences import Change, OnlyIn, changes, only_in
from tamis.experiments.runs import Run, TranslationRun, findings_by_arm, parts_of
from tamis.experiments.scored import (
    MIN_SENTENCES,
    Scored,
    Scoring,
    left_out_note,
    not_compared,
    on_unseen_lines,
)

MOVED_SENTENCES = 5


@dataclass(frozen=True)
class Moved:
    chrf_delta: float  # what the sentence adds to the change of the whole set
    source: str | None
    reference: str
    a: str
    b: str


@dataclass
class Comparison:
    names: tuple[str, str]
    sentences: int
    differences: dict[Metric, Difference]  # the first decides
    gained: list[Moved]
    lost: list[Moved]
    # The rest is known only of runs, not of text files.
    set_name: str | None = None
    is_one_model: bool = False
    changes: list[Change] = field(default_factory=list)
    perplexities: tuple[float, float] | None = None
    only_in: tuple[OnlyIn, OnlyIn] | None = None
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on the lines that were judged
    findings: list[str] = field(default_factory=list)  # what the runs warned of
    clusters: int | None = None  # where fewer than the sentences
    faults: list[str] = field(default_factory=list)  # with any, no difference is claimed
    signatures: Mapping[str, str] = field(default_factory=dict)
    # By the metric that decides, for each corpus of the set and each extra test set.
    parts: dict[str, Difference] = field(default_factory=dict)

    def as_json(self, verdict: str) -> dict[str, Any]:
        def rounded(metric: Metric, difference: Difference) -> dict[str, float]:
            return difference_as_json(metric, difference, bool(self.faults))

        content: dict[str, Any] = {
            **dict(zip("ab", self.names, strict=True)),
            "sentences": self.sentences,
            **{
                metric.key: rounded(metric, difference)
                for metric, difference in self.differences.items()
            },
            "clusters": self.clusters or self.sentences,
            "metric": next(iter(self.differences)).key,
            "verdict": verdict,
            "findings": self.findings,
            "faults": self.faults,
            "signatures": self.signatures,
            "parts": {
                name: rounded(next(iter(self.differences)), gap) for name, gap in self.parts.items()
            },
            "gained": list(map(asdict, self.gained)),
            "lost": list(map(asdict, self.lost)),
        }
        if self.set_name:
            changed = list(map(asdict, self.changes))
            content |= {"set": self.set_name, "differences": changed, "notes": self.notes}
        if self.perplexities:
            content["perplexity"] = dict(zip("ab", self.perplexities, strict=True))
        if self.only_in:
            content["only_in"] = dict(zip("ab", map(asdict, self.only_in), strict=True))
        return content


def difference_as_json(metric: Metric, difference: Difference, is_faulty: bool) -> dict[str, float]:
    figures = {key: round(n, metric.digits) + 0.0 for key, n in asdict(difference).items()}
    is_claimed = difference.is_significant and not is_faulty
    return {**figures, "p": round(difference.p, 4), "significant": is_claimed}


def compare_outputs(names: tuple[str, str], a: Scored, b: Scored) -> Comparison:
    """A's clusters count for both."""
    b = replace(b, clusters=a.clusters)
    shared = [metric for metric in a.counts if metric in b.counts]
    differences = {m: paired_bootstrap(m, a.independent(m), b.independent(m)) for m in shared}
    main = a.deciding
    sentences, clusters = len(a.counts[main]), len(a.independent(main))
    comparison = Comparison(names, sentences, differences, *_moved_most(a, b))
    comparison.signatures = a.signatures
    comparison.clusters = clusters if clusters < sentences else None
    return comparison


def _moved_most(a: Scored, b: Scored) -> tuple[list[Moved], list[Moved]]:
    """By the change of the whole set's chrF if this one sentence were B's, so length counts."""
    if not (a.outputs and b.outputs):
        return [], []
    first, second = a.outputs, b.outputs
    totals, steps = a.counts[CHRF].sum(0), b.counts[CHRF] - a.counts[CHRF]
    gains = np.array(list(map(CHRF.of_totals, (totals + steps).tolist())))
    gains -= CHRF.of_totals(totals.tolist())

    def most(sign: int) -> list[Moved]:
        return [
            Moved(
                round(float(gains[row]), 3),
                first.sources[row] if first.sources else None,
                first.references[row],
                first.translations[row],
                second.translations[row],
            )
            for row in np.argsort(-sign * gains, kind="stable")[:MOVED_SENTENCES]
            if sign * gains[row] > 0
        ]

    return most(1), most(-1)


class Alike(NamedTuple):
    """Several runs, scored in the same way on the same lines."""

    scored: list[Scored]
    scoring: Scoring
    notes: list[str]  # on how they were scored
    remarks: list[str]  # that belong to the verdict

    def faults(self, names: Sequence[str]) -> list[str]:
        named = zip(names, self.scored, strict=True)
        return [f"{name} {each.fault}" for name, each in named if each.fault]


def score_alike(runs: Sequence[Run], set_name: str, scoring: Scoring) -> Alike:
    """The user's files go by the first run."""
    notes, first, last = [], runs[0], runs[-1]
    tokenizers = [run.bleu_tokenizer for run in runs if isinstance(run, TranslationRun)]
    if not scoring.tokenizer and len(set(tokenizers)) > 1:
        scoring = replace(scoring, tokenizer=tokenizers[-1])
        notes.append(f"BLEU here has the tokenizer of {last.record.name}, {tokenizers[-1]}.")
    scoring = first.settled(scoring, set_name)
    scored = [first.scored(set_name, scoring)]
    scored += [run.scored(set_name, replace(scoring, order=scored[0].order)) for run in runs[1:]]
    for run, other in zip(runs, scored, strict=True):
        if other.fingerprint != scored[0].fingerprint:
            raise UserError(
                f"{first.record.name} and {run.record.name} were scored on different {set_name} "
                f"sets ({scored[0].fingerprint} and {other.fingerprint}), so no score is "
                f"comparable. Give both runs the same files as their {set_name} set."
            )
    unshared = sorted(
        {m.key for each in scored for m in each.counts.keys() ^ scored[0].counts.keys()}
    )
    if (deciding := scored[0].deciding.key) in unshared:
        raise UserError(f"{not_compared(deciding)} Choose another --metric.")
    clustered = [replace(each, clusters=scored[0].clusters) for each in scored]
    judged = on_unseen_lines(clustered)
    remarks = left_out_note(scored[0], judged[0], set_name)
    return Alike(judged, scoring, [*notes, *map(not_compared, unshared)], remarks)


def _compare_parts(a: Mapping[str, Scored], b: Mapping[str, Scored]) -> dict[str, Difference]:
    found = {}
    for name, one in a.items():
        if name in b and one.fingerprint == b[name].fingerprint and one.deciding in b[name].counts:
            judged = on_unseen_lines([one, b[name]])
            sides = [side.independent(one.deciding) for side in judged]
            if len(sides[0]) >= MIN_SENTENCES and not any(side.fault for side in judged):
                found[name] = paired_bootstrap(one.deciding, sides[0], sides[1])
    return dict(zip(found, tested_together(list(found.values())), strict=True))


def compare_runs(a: Run, b: Run, set_name: str, scoring: Scoring) -> Comparison:
    names = a.record.name, b.record.name
    scored, scoring, notes, remarks = alike = score_alike([a, b], set_name, scoring)
    comparison = compare_outputs(names, *scored)
    comparison.faults, comparison.remarks = alike.faults("AB"), remarks
    comparison.findings = findings_by_arm({"A": [a], "B": [b]})
    comparison.set_name, comparison.changes, comparison.notes = set_name, changes(a, b), notes
    scored[1] = replace(scored[1], origins=scored[0].origins)
    sides = zip((a, b), scored, strict=True)
    comparison.parts = _compare_parts(
        *(parts_of(*side, scoring, set_name == "test") for side in sides)
    )
    is_translation = isinstance(a, TranslationRun)
    comparison.is_one_model = is_translation and a.training() == b.training()
    if a.preparation(set_name) == b.preparation(set_name):
        if any(change.name == "tokenizer" for change in comparison.changes):
            notes.append("The tokenizers differ, so perplexities are not compared.")
        elif not remarks:  # the stored perplexities are those of all lines
            comparison.perplexities = a.perplexity(set_name), b.perplexity(set_name)
    if is_translation:
        try:
            comparison.only_in = only_in(a.record, b.record), only_in(b.record, a.record)
        except UserError as error:  # the scores are worth having without the corpus
            comparison.notes.append(f"The training pairs are not compared: {error}")
    for run in (a, b):
        if not_run := run.record.params_not_run():
            comparison.notes.append(
                f"In {run.record.name}, params.yaml has changed since the run "
                f"({', '.join(not_run[:3])}). This is about the run, without that change."
            )
    return comparison
