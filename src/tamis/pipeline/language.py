"""What the stages of the language-model pipeline hand to each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tamis.corpus.texts import (
    SPLITS,
    TEXT_SOURCE_KINDS,
    Text,
    TextCorpusSettings,
    TextSource,
    text_files,
)
from tamis.errors import UserError
from tamis.evaluation.text_likelihood import TextScores
from tamis.language.folder import MODELS, save_language_model
from tamis.language.locate import locate
from tamis.language.model import LanguageModel
from tamis.model_config import CONFIG, WEIGHTS
from tamis.models.ngram import Floats
from tamis.pipeline.inputs import Files, check_unchanged
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.pipeline.stamps import LM_STAMPS
from tamis.progress import say
from tamis.storage import read_json, resolve
from tamis.tokens.arrays import Indices
from tamis.tokens.text import TextTokenizer, read_tokenizer, tokenizer_path, write_tokenizer

TEXT, TOKENS, SCORES = (Path("data/lm", name) for name in ("text", "tokens", "scores"))
METRICS = Path("metrics/lm")
INPUTS = ("user-files", "parent", "ready-tokenizer")
HELD_OUT = ("valid", "test")


def text_source(params: Params) -> TextSource:
    preset = params.get("lm.corpus", TextCorpusSettings).preset
    return params.get(f"lm.corpus.{preset}", TEXT_SOURCE_KINDS[preset])


def read_split(split: str) -> Text:
    return read_json(TEXT / f"{split}.json")


def parent_folder(params: Params) -> Path | None:
    """Of the GPT that is to be fine-tuned."""
    if not (name := params.get("lm.gpt.init", str | None)):
        return None
    return locate(name, project_root())


def ready_tokenizer(params: Params) -> Path | None:
    folder, name = parent_folder(params), params.get("lm.tokenizer.file", str | None)
    if folder and name:
        raise params.error("lm.tokenizer.file", "must be empty, since lm.gpt.init brings its own")
    return tokenizer_path(folder) if folder else resolve(name, project_root()) if name else None


def inputs(params: Params, name: str) -> Files:
    """What the user brings, by the name of its stamp."""
    if name == "user-files":
        return text_files(text_source(params), project_root())
    if name == "parent":
        paths = [folder / CONFIG, folder / WEIGHTS] if (folder := parent_folder(params)) else []
    else:
        paths = list(filter(None, [ready_tokenizer(params)]))
    for path in paths:
        if not path.is_file():
            raise UserError(f"{path} does not exist. Check lm.gpt.init and lm.tokenizer.file.")
    return {path.name: path for path in paths}


def check_stamp(params: Params, name: str) -> None:
    check_unchanged(inputs(params, name), LM_STAMPS / f"{name}.json")


@dataclass(frozen=True)
class EncodedText:
    tokenizer: TextTokenizer
    splits: dict[str, list[Indices]]

    @classmethod
    def open(cls, folder: Path = TOKENS) -> Self:
        tokenizer = read_tokenizer(tokenizer_path(folder))

        def documents(split: str) -> list[Indices]:
            ids = np.fromfile(folder / f"{split}.ids", "<u2").astype(np.int64)
            parts = np.split(ids, np.flatnonzero(ids == tokenizer.end) + 1)
            return [part[:-1] for part in parts[:-1]]

        return cls(tokenizer, {split: documents(split) for split in SPLITS})

    def write(self, folder: Path = TOKENS) -> None:
        write_tokenizer(self.tokenizer, folder)
        for split, documents in self.splits.items():
            ended = [np.append(ids, self.tokenizer.end) for ids in documents]
            np.concatenate(ended).astype("<u2").tofile(folder / f"{split}.ids")

    def publish(self, name: str, model: LanguageModel) -> None:
        """Save a model, and its score of each held-out token."""
        save_language_model(model, MODELS / name)
        self.write_scores(name, {own: model.predictor.score(self.splits[own]) for own in HELD_OUT})

    def write_scores(self, name: str, by_split: dict[str, Floats]) -> None:
        for split, own in by_split.items():
            scores = TextScores.of(own, self.splits[split], self.tokenizer)
            scores.write(scores_path(name, split))
            say(
                f"{split}: "
                + ", ".join(f"{key} {value}" for key, value in scores.figures().items())
            )


def scores_path(name: str, split: str) -> Path:
    return SCORES / name / f"{split}.safetensors"
