"""Read and write the files that the language-model pipeline's stages hand to each other."""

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
# Token ids are stored as unsigned 16-bit integers, little-endian.
STORED_ID = "<u2"


def read_split(split: str) -> Text:
    """Return the documents of train, valid or test, as the stage `text` wrote them."""
    return read_json(layout.LM_TEXT / f"{split}.json")


@dataclass(frozen=True)
class EncodedText:
    """An encoded text is a tokenizer, with the token ids of each document in each split."""

    tokenizer: TextTokenizer
    splits: dict[str, list[Indices]]

    @classmethod
    def open(cls, folder: Path = layout.LM_TOKENS) -> Self:
        """Read the folder that `write` has filled."""
        tokenizer = read_tokenizer(tokenizer_path(folder))
        splits = {split: _read_ids(folder / f"{split}.ids", tokenizer.end) for split in SPLITS}
        return cls(tokenizer, splits)

    def write(self, folder: Path = layout.LM_TOKENS) -> None:
        """Write the tokenizer, and a file of ids for each split. The end token ends a document."""
        write_tokenizer(self.tokenizer, folder)
        for split, documents in self.splits.items():
            ended = [np.append(ids, self.tokenizer.end) for ids in documents]
            np.concatenate(ended).astype(STORED_ID).tofile(folder / f"{split}.ids")

    def publish(self, name: str, model: LanguageModel) -> None:
        """Save a model under this name, then score valid and test and store the scores."""
        save_language_model(model, layout.LM_MODELS / name)
        by_split = {split: model.predictor.score(self.splits[split]) for split in HELD_OUT}
        self.write_scores(name, by_split)

    def write_scores(self, name: str, by_split: dict[str, Floats]) -> None:
        """Store a model's log-probability of each token in these splits, and print a summary."""
        for split, log_probabilities in by_split.items():
            scores = TextScores.of(log_probabilities, self.splits[split], self.tokenizer)
            scores.write(scores_path(name, split))
            summary = ", ".join(f"{key} {value}" for key, value in scores.figures().items())
            say(f"{split}: {summary}")


def _read_ids(path: Path, end: int) -> list[Indices]:
    """Return the token ids of each document in a split's file, without the end tokens."""
    ids = np.fromfile(path, STORED_ID).astype(np.int64)
    # The file closes with an end token, so the last part is empty.
    ended_documents = np.split(ids, np.flatnonzero(ids == end) + 1)[:-1]
    return [document[:-1] for document in ended_documents]


def scores_path(name: str, split: str) -> Path:
    """Return the file that holds the named model's scores of a split's tokens."""
    return layout.LM_SCORES / name / f"{split}.safetensors"


def read_scores(name: str, split: str) -> TextScores:
    """Return the named model's stored scores of a split's tokens."""
    return TextScores.read(scores_path(name, split).read_bytes())
