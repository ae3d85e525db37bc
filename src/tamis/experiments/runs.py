"""What a run achieved, in the form that comparisons and studies work on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis.common.files import read_columns
from tamis.errors import UserError
from tamis.evaluation.clusters import find_clusters, read_documents
from tamis.evaluation.metric import Metric, Outputs, count_lines, signatures_of
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE, PERPLEXITY
from tamis.experiments.records import Project, Record
from tamis.experiments.scored import Scored, Scoring, check_countable, read_beside
from tamis.lm.encoded import HELD_OUT, scores_path
from tamis.lm.likelihood import TextScores
from tamis.models.folder import WEIGHTS
from tamis.pipeline import layout
from tamis.translation.results import UNPREPARED, origins_path, read_set, sets_in

# Facts that make it unclear which change to credit, if they differ.
LEAK = "test text that is also in train"
CONFOUNDS = ("tokenizer", "tokens trained", "recipe", "device", "precision", "BLEU signature", LEAK)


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
        given, metrics = self.outputs(name, scoring)
        # A fingerprint ignores the order of the pairs, so that must not matter here either.
        pairs = list(zip(given.sources, given.references, strict=True))
        order = sorted(range(len(pairs)), key=pairs.__getitem__)
        rows = np.array(scoring.order if len(scoring.order) == len(order) else order)
        more = [np.array(read_beside(path, len(order)), object) for path in scoring.references]
        given = replace(
            given, more_references=[lines[rows][np.argsort(order)].tolist() for lines in more]
        )
        counts = {metric: lines[order] for metric, lines in count_lines(given, metrics).items()}
        check_countable(metrics[0], counts)
        corpora = (self.record.read(origins_path(name)) or b"").decode().split("\n")[:-1]
        sources, references, translations, origins = (
            [column[row] for row in order if column]
            for column in (given.sources, given.references, given.translations, corpora)
        )
        names = read_documents(scoring.documents, len(order))
        return Scored(
            sets_in(self.scores)[name]["fingerprint"],
            counts,
            Outputs(sources, references, translations, given.language),
            find_clusters([sources, references], [names[row] for row in rows if names]),
            origins,
            signatures_of(given, counts),
            order,
        )

    def extra_sets(self) -> list[str]:
        return list(self.scores.get("extra", {}))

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

    def extra_sets(self) -> list[str]:
        return []

    @staticmethod
    def check(scoring: Scoring) -> None:
        if scoring not in (Scoring(), Scoring(BITS_PER_BYTE.key)):
            raise UserError(
                "--documents, --ref, --tokenize and --metric are only for translations."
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


def parts_of(
    run: Run, whole: Scored, scoring: Scoring, with_extra_sets: bool = True
) -> dict[str, Scored]:
    """A set's lines from each corpus, and the extra test sets."""
    origins = sorted(set(whole.origins))
    parts = {origin: whole.of_origins([origin]) for origin in origins if len(origins) > 1}
    extra = run.extra_sets() if with_extra_sets else []
    return parts | {f"set {name}": run.scored(name, scoring.for_other_sets()) for name in extra}


def unlike_notes(runs: Sequence[Run]) -> list[str]:
    facts = [run.facts() for run in runs]
    unlike = [name for name in CONFOUNDS if len({run.get(name) for run in facts}) > 1]
    return [f"The runs differ in: {', '.join(unlike)}."] if unlike else []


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
