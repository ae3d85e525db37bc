"""Compare two systems on one set."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.bootstrap import Difference, paired_bootstrap
from tamis.evaluation.metric import Metric
from tamis.evaluation.metrics.chrf import CHRF
from tamis.experiments.compare.differences import Change, OnlyIn, changes, only_in
from tamis.experiments.runs import Run, Scored, Scoring, TranslationRun, not_compared
from tamis.translation.results import overlap_notes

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
    clusters: int | None = None  # where fewer than the sentences
    faults: list[str] = field(default_factory=list)  # with any, no difference is claimed

    def as_json(self, verdict: str) -> dict[str, Any]:
        def rounded(metric: Metric, difference: Difference) -> dict[str, float]:
            figures = {key: round(n, metric.digits) + 0.0 for key, n in asdict(difference).items()}
            is_claimed = difference.is_significant and not self.faults
            return {**figures, "p": round(difference.p, 4), "significant": is_claimed}

        content: dict[str, Any] = {
            **dict(zip("ab", self.names, strict=True)),
            "sentences": self.sentences,
            **{
                metric.key: rounded(metric, difference)
                for metric, difference in self.differences.items()
            },
            "clusters": self.clusters or self.sentences,
            "verdict": verdict,
            "faults": self.faults,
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


def compare_outputs(names: tuple[str, str], a: Scored, b: Scored) -> Comparison:
    """A's clusters count for both."""
    b = replace(b, clusters=a.clusters)
    shared = [metric for metric in a.counts if metric in b.counts]
    differences = {m: paired_bootstrap(m, a.independent(m), b.independent(m)) for m in shared}
    main = next(iter(a.counts))
    sentences, clusters = len(a.counts[main]), len(a.independent(main))
    comparison = Comparison(names, sentences, differences, *_moved_most(a, b))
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


def compare_runs(a: Run, b: Run, set_name: str, scoring: Scoring) -> Comparison:
    notes = []
    if isinstance(a, TranslationRun) and isinstance(b, TranslationRun):
        if not scoring.tokenizer and a.bleu_tokenizer != b.bleu_tokenizer:
            scoring = replace(scoring, tokenizer=b.bleu_tokenizer)
            notes.append(f"Both BLEU scores here have B's tokenizer, {b.bleu_tokenizer}.")
        for side, scores in (("A", a.scores), ("B", b.scores)):
            notes += [f"{side}: {note}" for note in overlap_notes(scores)]
    names = a.record.name, b.record.name
    scored = a.scored(set_name, scoring), b.scored(set_name, replace(scoring, documents=None))
    if scored[0].fingerprint != scored[1].fingerprint:
        raise UserError(
            f"{names[0]} and {names[1]} were scored on different {set_name} sets "
            f"({scored[0].fingerprint} and {scored[1].fingerprint}), so no score is comparable. "
            f"Give both runs the same files as their {set_name} set."
        )
    unshared = sorted({metric.key for metric in scored[0].counts.keys() ^ scored[1].counts.keys()})
    if (deciding := next(iter(scored[0].counts)).key) in unshared:
        raise UserError(f"{not_compared(deciding)} Choose another --metric.")
    comparison = compare_outputs(names, *scored)
    comparison.set_name, comparison.changes, comparison.notes = set_name, changes(a, b), notes
    notes += map(not_compared, unshared)
    is_translation = isinstance(a, TranslationRun)
    comparison.is_one_model = is_translation and a.training() == b.training()
    if a.preparation(set_name) == b.preparation(set_name):
        if any(change.name == "tokenizer" for change in comparison.changes):
            notes.append("The tokenizers differ, so perplexities are not compared.")
        else:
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
