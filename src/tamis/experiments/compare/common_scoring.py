"""Score several runs in the same way on the same lines, so that they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tamis.errors import UserError
from tamis.experiments.runs import Run, TranslationRun
from tamis.experiments.scored import Scored, Scoring, left_out_note, not_compared, on_unseen_lines


@dataclass(frozen=True)
class ScoredAlike:
    """These are the results of several runs, scored in the same way on the same lines."""

    scored: list[Scored]
    scoring: Scoring  # the user's options, with one choice of defaults for all runs
    notes: list[str]  # on how the runs were scored
    remarks: list[str]  # on lines that were left out; these belong to the verdict

    def faults(self, names: Sequence[str]) -> list[str]:
        """Return "<name> <fault>" for each run that has a fault. `names` names the runs."""
        named = zip(names, self.scored, strict=True)
        return [f"{name} {system.fault}" for name, system in named if system.fault]


def score_alike(runs: Sequence[Run], set_name: str, scoring: Scoring) -> ScoredAlike:
    """Score the runs on one set, with one BLEU tokenizer, on lines that no run saw in training.

    The user's files of references and documents must be in the order of the first run's set.
    """
    notes = []
    tokenizers = [run.bleu_tokenizer for run in runs if isinstance(run, TranslationRun)]
    if not scoring.tokenizer and len(set(tokenizers)) > 1:
        scoring = replace(scoring, tokenizer=tokenizers[-1])
        notes.append(f"BLEU here has the tokenizer of {runs[-1].record.name}, {tokenizers[-1]}.")
    scoring = runs[0].settle_scoring(scoring, set_name)

    first = runs[0].scored(set_name, scoring)
    others = [run.scored(set_name, replace(scoring, order=first.order)) for run in runs[1:]]
    for run, other in zip(runs[1:], others, strict=True):
        if other.fingerprint != first.fingerprint:
            raise UserError(
                f"{runs[0].record.name} and {run.record.name} were scored on different {set_name} "
                f"sets ({first.fingerprint} and {other.fingerprint}), so no score is "
                f"comparable. Give both runs the same files as their {set_name} set."
            )

    unshared_keys = {
        metric.key for other in others for metric in other.counts.keys() ^ first.counts.keys()
    }
    if first.deciding.key in unshared_keys:
        raise UserError(f"{not_compared(first.deciding.key)} Choose another --metric.")
    notes += [not_compared(key) for key in sorted(unshared_keys)]

    clustered = [replace(system, clusters=first.clusters) for system in (first, *others)]
    judged = on_unseen_lines(clustered)
    return ScoredAlike(judged, scoring, notes, left_out_note(first, judged[0], set_name))
