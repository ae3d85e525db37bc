"""What the stages of the language-model pipeline hand to each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tamis.common.files import read_json
from tamis.common.progress import say
from tamis.lm.folder import save_language_model
from tamis.lm.likelihood import TextScores
from tamis.lm.model import LanguageModel
from tamis.lm.texts import SPLITS, Text
from tamis.lm.tokenizer import TextTokenizer, read_tokenizer, tokenizer_path, write_tokenizer
from tamis.models.ngram import Floats
from tamis.pipeline import layout
from tamis.tokens.arrays import Indices

HELD_OUT = ("valid", "test")


def read_split(split: str) -> Text:
    return read_json(layout.LM_TEXT / f"{split}.json")


@dataclass(frozen=True)
class EncodedText:
    tokenizer: TextTokenizer
    splits: dict[str, list[Indices]]

    @classmethod
    def open(cls, folder: Path = layout.LM_TOKENS) -> Self:
        tokenizer = read_tokenizer(tokenizer_path(folder))

        def documents(split: str) -> list[Indices]:
            ids = np.fromfile(folder / f"{split}.ids", "<u2").astype(np.int64)
            parts = np.split(ids, np.flatnonzero(ids == tokenizer.end) + 1)
            return [part[:-1] for part in parts[:-1]]

        return cls(tokenizer, {split: documents(split) for split in SPLITS})

    def write(self, folder: Path = layout.LM_TOKENS) -> None:
        write_tokenizer(self.tokenizer, folder)
        for split, documents in self.splits.items():
            ended = [np.append(ids, self.tokenizer.end) for ids in documents]
            np.concatenate(ended).astype("<u2").tofile(folder / f"{split}.ids")

    def publish(self, name: str, model: LanguageModel) -> None:
        """Save a model, and its score of each held-out token."""
        save_language_model(model, layout.LM_MODELS / name)
        self.write_scores(name, {s: model.predictor.score(self.splits[s]) for s in HELD_OUT})

    def write_scores(self, name: str, by_split: dict[str, Floats]) -> None:
        for split, log_probs in by_split.items():
            scores = TextScores.of(log_probs, self.splits[split], self.tokenizer)
            scores.write(scores_path(name, split))
            figures = scores.figures().items()
            say(f"{split}: " + ", ".join(f"{key} {value}" for key, value in figures))


def scores_path(name: str, split: str) -> Path:
    return layout.LM_SCORES / name / f"{split}.safetensors"


def read_scores(name: str, split: str) -> TextScores:
    return TextScores.read(scores_path(name, split).read_bytes())
