"""What a run achieved, in the form that comparisons and studies work on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.clusters import Clusters, find_clusters, read_documents, summed
from tamis.evaluation.resampling import BITS_PER_BYTE, Counts, Floats, Metric, overlap_counts
from tamis.evaluation.text_likelihood import TextScores
from tamis.experiments.records import Project, Record
from tamis.pipeline.language import HELD_OUT, scores_path
from tamis.storage import read_columns
from tamis.text import line_bytes

LM_PIPELINE = "stages/lm/dvc.yaml"
# Facts that make it unclear which change to credit, if they differ.
LEAK = "test text that is also in train"
CONFOUNDS = ("tokenizer", "tokens trained", "recipe", "device", "precision", "BLEU signature", LEAK)


@dataclass(frozen=True)
class Scored:
    """One run on one set. Runs with the same fingerprint have the same sentences in one order."""

    fingerprint: str
    counts: Counts  # the first metric is the one that decides
    sources: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    clusters: Clusters | None = None

    def independent(self, metric: Metric) -> Floats:
        """The counts of each cluster of lines."""
        return summed(self.counts[metric], self.clusters)


class TranslationRun:
    def __init__(self, project: Project, revision: str) -> None:
        self.record = Record(project, revision, "dvc.lock", "evaluate")

    @property
    def bleu_tokenizer(self) -> str:
        return self.record.params.get("evaluate.bleu_tokenizer", "auto")

    def scored(
        self, name: str, documents: Path | None = None, tokenizer: str | None = None
    ) -> Scored:
        """`documents` is in the order of this run's set."""
        record, scores = self.record, self.record.json("metrics/eval.json")
        sets = {split: scores[split] for split in ("valid", "test")} | scores.get("extra", {})
        if name not in sets:
            raise UserError(f"{record.name} has no set {name}. It has {', '.join(sets)}.")
        stem = f"models/translations/extra.{name}"
        if not record.md5(f"{stem}.txt"):  # valid, test, and any set in a run of release 0.2
            stem = f"models/translations/{name}"
        columns = [record.lines(f"{stem}{part}.txt") for part in (".source", ".reference", "")]
        # A fingerprint ignores the order of the pairs, so that must not matter here either.
        order = sorted(range(len(columns[0])), key=lambda row: (columns[0][row], columns[1][row]))
        sources, references, outputs = ([column[row] for row in order] for column in columns)
        counts = overlap_counts(
            outputs, references, record.params["corpus.tgt"], tokenizer or self.bleu_tokenizer
        )
        if record.md5(f"{stem}.bits.txt"):
            bits = np.array(record.lines(f"{stem}.bits.txt"), float)[order]
            counts[BITS_PER_BYTE] = np.column_stack([bits, list(map(line_bytes, references))])
        names = read_documents(documents, len(order))
        clusters = find_clusters([sources, references], names and [names[row] for row in order])
        return Scored(sets[name]["fingerprint"], counts, sources, references, outputs, clusters)

    def perplexity(self, name: str) -> float:
        scores = self.record.json("metrics/eval.json")
        return (scores | scores.get("extra", {}))[name]["perplexity"]

    def facts(self) -> dict[str, object]:
        """What may differ between two runs, besides their settings and files."""
        train = self.record.json("metrics/train.json")["train"]
        pairs = self.record.json("metrics/filter.json")["pairs"]
        tokenizer = self.record.json("metrics/tokenizer.json")["tokenizer"]
        scores = self.record.json("metrics/eval.json")
        return {
            "pairs in the corpus": pairs["raw"],
            "pairs kept": pairs["kept"],
            "tokenizer": f"{tokenizer['pieces']:,} pieces, {tokenizer['fingerprint']}",
            "recipe": train["recipe"],
            **_training_facts(train),
            "BLEU signature": scores["signature"]["bleu"],
            **({LEAK: f"{share:.0%}"} if (share := scores["test"].get("parent_overlap")) else {}),
        }

    def training(self) -> str | None:
        """The same for two runs that differ only in how their one model was used."""
        return self.record.md5("models/final/model.safetensors")

    def curve(self) -> dict[str, list[float]]:
        return read_columns(self.record.read("metrics/valid-curve.csv").decode())

    def kept_share(self) -> float | None:
        pairs = self.record.json("metrics/filter.json")["pairs"]
        return pairs["kept"] / pairs["raw"]


class LanguageRun:
    """One model of a run of the language-model pipeline."""

    def __init__(self, project: Project, revision: str, model: str) -> None:
        self.record, self._model = Record(project, revision, "stages/lm/dvc.lock", model), model
        self._trained = "gpt" if model == "mixture" else model  # most of a mixture's luck

    def _scores(self, split: str) -> TextScores:
        if split not in HELD_OUT:
            raise UserError(f"A language model has no set {split}. It has valid and test.")
        return TextScores.read(self.record.read(scores_path(self._model, split).as_posix()))

    def scored(
        self, name: str, documents: Path | None = None, tokenizer: str | None = None
    ) -> Scored:
        if documents or tokenizer:
            raise UserError("--documents and --tokenize are for translations. Leave them out.")
        blocks, text = self._scores(name).blocks(), self.record.json("metrics/lm/text.json")["text"]
        return Scored(text[name]["fingerprint"], {BITS_PER_BYTE: blocks})

    def perplexity(self, name: str) -> float:
        return self._scores(name).figures()["perplexity"]

    def facts(self) -> dict[str, object]:
        tokens = self.record.json("metrics/lm/tokens.json")["tokens"]
        text = self.record.json("metrics/lm/text.json")["text"]
        facts = {
            "characters in train": text["train"]["characters"],
            LEAK: f"{max(text['test']['in_train'], text['test']['lines_in_train']):.0%}",
            "tokenizer": f"{tokens['pieces']:,} pieces, {tokens['fingerprint']}",
        }
        if self.record.md5(path := f"metrics/lm/{self._trained}.json"):
            facts |= _training_facts(self.record.json(path)[self._trained]["train"])
        return facts

    def training(self) -> str | None:
        return self.record.md5(f"models/lm/{self._trained}")

    def curve(self) -> dict[str, list[float]]:
        path = f"metrics/lm/{self._trained}-curve.csv"
        return read_columns(self.record.read(path).decode()) if self.record.md5(path) else {}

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
