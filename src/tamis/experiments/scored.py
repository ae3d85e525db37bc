"""One system on one set, line by line, and how the user wants it scored."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.evaluation.clusters import Clusters, summed
from tamis.evaluation.metric import Counts, Floats, Metric, Outputs
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE
from tamis.text.tidying import tidy

# With fewer independent lines, no effect is measured.
MIN_SENTENCES = 10
# Any two texts share some stock phrases, so two training texts may differ by this much in that.
MAX_SEEN_GAP = 0.01


@dataclass(frozen=True)
class Scoring:
    """What the user has chosen, where the default will not do."""

    metric: str | None = None  # that decides
    documents: Path | None = None  # in the order of the run's set
    tokenizer: str | None = None  # BLEU's
    references: Sequence[Path] = ()  # besides the set's own, in its order
    order: Sequence[int] = ()  # of another run, if those files go by that one's set
    with_spans: bool | None = None  # whether prose is scored; by default as the test set needs

    def for_other_sets(self) -> "Scoring":
        return Scoring(self.metric, tokenizer=self.tokenizer, with_spans=self.with_spans)


@dataclass(frozen=True)
class Scored:
    """One run on one set. Runs with the same fingerprint have the same sentences in one order."""

    fingerprint: str
    counts: Counts  # the first metric is the one that decides
    outputs: Outputs | None = None
    clusters: Clusters | None = None
    origins: Sequence[str] = ()  # each line's corpus, where there are several
    signatures: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[int] = ()  # each line's place in the run's files
    # Whether a model that the run learned from was trained on each line, if it was on any.
    seen: NDArray[np.bool_] | None = None
    seen_share: float = 0.0  # of a language model's text, for which the places are not known
    fault: str = ""  # why no difference from it can be claimed; it goes on from the run's name

    @property
    def deciding(self) -> Metric:
        return next(iter(self.counts))

    @property
    def independent_lines(self) -> int:
        lines = self.counts[self.deciding]
        return len(lines) if self.clusters is None else len(np.unique(self.clusters))

    def of_rows(self, rows: NDArray[np.bool_]) -> "Scored":
        """Return the system on the lines that are marked."""
        outputs, clusters = self.outputs, self.clusters
        if outputs:
            texts = outputs.sources, outputs.references, outputs.translations
            sources, references, translations = (list(compress(each, rows)) for each in texts)
            outputs = Outputs(sources, references, translations, outputs.language)
        return replace(
            self,
            counts={metric: lines[rows] for metric, lines in self.counts.items()},
            outputs=outputs,
            clusters=None
            if clusters is None
            else np.unique(clusters[rows], return_inverse=True)[1],
            origins=list(compress(self.origins, rows)),
            seen=None if self.seen is None or not self.seen[rows].any() else self.seen[rows],
        )

    def of_origins(self, chosen: Collection[str]) -> "Scored":
        part = self.of_rows(np.isin(self.origins, list(chosen)))
        return replace(part, fingerprint=f"{self.fingerprint} {sorted(chosen)}")

    def independent(self, metric: Metric) -> Floats:
        """The counts of each cluster of lines."""
        return summed(self.counts[metric], self.clusters)


def on_unseen_lines(systems: Sequence[Scored]) -> list[Scored]:
    """Return the systems without the lines that any of them has seen, where they share a set.

    If too few lines would be left, each system that has seen some gets a fault instead.
    """
    judged = []
    for system in systems:
        alike = [each for each in systems if each.fingerprint == system.fingerprint]
        marks = [each.seen for each in alike if each.seen is not None]
        unseen = system.of_rows(~np.any(marks, axis=0)) if marks else system
        if marks and (left := unseen.independent_lines) < MIN_SENTENCES:
            fault = f"has learned from lines of the set, and only {left} unseen ones are left"
            unseen = system if system.seen is None else replace(system, fault=fault)
        if system.seen_share > min(each.seen_share for each in alike) + MAX_SEEN_GAP:
            fault = f"was trained on {system.seen_share:.0%} of the text that it is scored on"
            unseen = replace(system, fault=fault)
        judged.append(unseen)
    return judged


def left_out_note(whole: Scored, judged: Scored, set_name: str) -> list[str]:
    """Return a sentence if lines were left out by `on_unseen_lines`."""
    total, left = (len(each.counts[each.deciding]) for each in (whole, judged))
    if left == total:
        return []
    return [
        f"These scores are on {left:,} of the {total:,} {set_name} lines: a parent model or a "
        "maker of synthetic pairs was trained on the others."
    ]


def not_compared(key: str) -> str:
    if key != BITS_PER_BYTE.key:
        return f"{key} is not compared, since the runs were not scored by one version of it."
    return (
        "Perplexity and bits per byte are not compared, since the models prepare text differently: "
        "a stand-in for a span makes a reference cheaper to predict."
    )


def check_countable(deciding: Metric, counts: Collection[Metric]) -> None:
    if deciding not in counts:
        raise UserError(
            f"{deciding.key} cannot decide here, since what it needs for each line is not known. "
            f"Choose one of {', '.join(metric.key for metric in counts)}."
        )


def read_scored_lines(path: Path, keep: int) -> list[str]:
    """Without the blank lines at its end, unless they are among the first `keep`."""
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines


def read_beside(path: Path, count: int) -> list[str]:
    """A file with a line for each reference."""
    if len(lines := read_scored_lines(path, count)) != count:
        raise UserError(f"{path} has {len(lines):,} lines, and the set has {count:,}. Align them.")
    return lines
