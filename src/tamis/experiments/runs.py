"""What a run achieved, in the form that comparisons and studies work on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tamis.common.files import read_columns
from tamis.errors import UserError
from tamis.evaluation.clusters import Clusters, find_clusters, read_documents, summed
from tamis.evaluation.metric import Counts, Floats, Metric, Outputs, count_lines
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE, PERPLEXITY
from tamis.experiments.records import Project, Record
from tamis.lm.encoded import HELD_OUT, scores_path
from tamis.lm.likelihood import TextScores
from tamis.models.folder import WEIGHTS
from tamis.pipeline import layout
from tamis.translation.results import UNPREPARED, read_set, sets_in

# Facts that make it unclear which change to credit, if they differ.
LEAK = "test text that is also in train"
CONFOUNDS = ("tokenizer", "tokens trained", "recipe", "device", "precision", "BLEU signature", LEAK)


@dataclass(frozen=True)
class Scoring:
    """What the user has chosen, where the default will not do."""

    metric: str | None = None  # that decides
    documents: Path | None = None  # in the order of the run's set
    tokenizer: str | None = None  # BLEU's


@dataclass(frozen=True)
class Scored:
    """One run on one set. Runs with the same fingerprint have the same sentences in one order."""

    fingerprint: str
    counts: Counts  # the first metric is the one that decides
    outputs: Outputs | None = None
    clusters: Clusters | None = None

    def independent(self, metric: Metric) -> Floats:
        """The counts of each cluster of lines."""
        return summed(self.counts[metric], self.clusters)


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


class TranslationRun:
    def __init__(self, project: Project, revision: str) -> None:
        self.record = Record(project, revision, layout.TRANSLATION, "evaluate")
        self.scores = self.record.json(layout.METRICS["eval"])

    @property
    def bleu_tokenizer(self) -> str:
        return self.record.params.get("evaluate.bleu_tokenizer", "auto")

    def outputs(self, name: str, scoring: Scoring) -> tuple[Outputs, list[Metric]]:
        if name not in (sets := sets_in(self.scores)):
            raise UserError(f"{self.record.name} has no set {name}. It has {', '.join(sets)}.")
        languages = self.record.params["corpus.src"], self.record.params["corpus.tgt"]
        tokenizer = scoring.tokenizer or self.bleu_tokenizer
        outputs, metrics = read_set(self.record.read, name, languages, tokenizer, scoring.metric)
        prepared = replace(BITS_PER_BYTE, version=self.preparation(name))
        return outputs, [prepared if metric == BITS_PER_BYTE else metric for metric in metrics]

    def preparation(self, name: str) -> str:
        return sets_in(self.scores)[name].get("preparation", UNPREPARED)

    def scored(self, name: str, scoring: Scoring) -> Scored:
        outputs, metrics = self.outputs(name, scoring)
        # A fingerprint ignores the order of the pairs, so that must not matter here either.
        pairs = list(zip(outputs.sources, outputs.references, strict=True))
        order = sorted(range(len(pairs)), key=pairs.__getitem__)
        counts = {metric: lines[order] for metric, lines in count_lines(outputs, metrics).items()}
        check_countable(metrics[0], counts)
        columns = (outputs.sources, outputs.references, outputs.translations)
        sources, references, translations, names = (
            [column[row] for row in order if column]
            for column in (*columns, read_documents(scoring.documents, len(order)))
        )
        texts = Outputs(sources, references, translations, outputs.language)
        clusters = find_clusters([sources, references], names)
        return Scored(sets_in(self.scores)[name]["fingerprint"], counts, texts, clusters)

    def perplexity(self, name: str) -> float:
        return sets_in(self.scores)[name][PERPLEXITY.key]

    def facts(self) -> dict[str, object]:
        """What may differ between two runs, besides their settings and files."""
        train = self.record.json(layout.METRICS["train"])["train"]
        pairs = self.record.json(layout.METRICS["filter"])["pairs"]
        tokenizer = self.record.json(layout.METRICS["tokenizer"])["tokenizer"]
        return {
            "pairs in the corpus": pairs["raw"],
            "pairs kept": pairs["kept"],
            "tokenizer": f"{tokenizer['pieces']:,} pieces, {tokenizer['fingerprint']}",
            "recipe": train["recipe"],
            **_training_facts(train),
            "BLEU signature": self.scores["signature"]["bleu"],
            **(
                {LEAK: f"{share:.0%}"}
                if (share := self.scores["test"].get("parent_overlap"))
                else {}
            ),
        }

    def training(self) -> str | None:
        """The same for two runs that differ only in how their one model was used."""
        return self.record.md5(layout.FINAL / WEIGHTS)

    def curve(self) -> dict[str, list[float]]:
        return read_columns(self.record.read(layout.CURVES["valid"]))

    def kept_share(self) -> float | None:
        pairs = self.record.json(layout.METRICS["filter"])["pairs"]
        return pairs["kept"] / pairs["raw"]


class LanguageRun:
    """One model of a run of the language-model pipeline."""

    def __init__(self, project: Project, revision: str, model: str) -> None:
        self.record, self._model = Record(project, revision, layout.LM, model), model
        self._trained = "gpt" if model == "mixture" else model  # most of a mixture's luck

    def _scores(self, split: str) -> TextScores:
        if split not in HELD_OUT:
            raise UserError(f"A language model has no set {split}. It has valid and test.")
        return TextScores.read(self.record.read(scores_path(self._model, split)) or b"")

    def preparation(self, name: str) -> str:
        return UNPREPARED

    @staticmethod
    def check(scoring: Scoring) -> None:
        if scoring not in (Scoring(), Scoring(BITS_PER_BYTE.key)):
            raise UserError(
                "--documents, --tokenize and --metric are for translations. Leave them out."
            )

    def scored(self, name: str, scoring: Scoring) -> Scored:
        self.check(scoring)
        blocks = self._scores(name).blocks()
        text = self.record.json(layout.LM_METRICS["text"])["text"]
        return Scored(text[name]["fingerprint"], {BITS_PER_BYTE: blocks})

    def perplexity(self, name: str) -> float:
        return self._scores(name).figures()[PERPLEXITY.key]

    def facts(self) -> dict[str, object]:
        tokens = self.record.json(layout.LM_METRICS["tokens"])["tokens"]
        text = self.record.json(layout.LM_METRICS["text"])["text"]
        facts = {
            "characters in train": text["train"]["characters"],
            LEAK: f"{max(text['test']['in_train'], text['test']['lines_in_train']):.0%}",
            "tokenizer": f"{tokens['pieces']:,} pieces, {tokens['fingerprint']}",
        }
        if path := layout.LM_METRICS.get(self._trained):
            facts |= _training_facts(self.record.json(path)[self._trained]["train"])
        return facts

    def training(self) -> str | None:
        return self.record.md5(layout.LM_MODELS / self._trained)

    def curve(self) -> dict[str, list[float]]:
        path = layout.LM_CURVES.get(self._trained)
        return read_columns(self.record.read(path)) if path else {}

    def kept_share(self) -> float | None:
        return None


Run = TranslationRun | LanguageRun


def _training_facts(train: dict[str, Any]) -> dict[str, object]:
    return {
        "tokens trained": min(train["tokens"], train["budget"]),
        "updates": train["steps"],
        "dropped updates": train.get("dropped_updates"),
        **{
            key: train.get(key)
            for key in ("parameters", "ended", "device", "processes", "precision")
        },
    }
