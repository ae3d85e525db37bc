"""`tamis generate`, `perplexity` and `tokens`."""

import json
import os
import sys
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path

import numpy as np

from tamis.common.progress import say, show
from tamis.decoding.settings import SamplingSettings
from tamis.errors import UserError
from tamis.lm.fitting import token_stats, word_frequencies
from tamis.lm.folder import load_language_model, locate
from tamis.lm.likelihood import TextScores
from tamis.lm.model import LanguageModel, generate
from tamis.lm.splits import count_words
from tamis.lm.texts import Text, read_file, read_stream
from tamis.pipeline.params import default_params

SHOWN_WORDS = 10


def _load(name: str) -> LanguageModel:
    return load_language_model(locate(name, Path()))


def _read(file: Path) -> Text:
    is_piped = str(file) == "-"
    text = [read_stream(sys.stdin.buffer, "standard input")] if is_piped else list(read_file(file))
    if not count_words(text):
        raise UserError(f"{'Standard input' if is_piped else file} has no text. Give some.")
    return text


def write_text(name: str, prompt: str, seed: int | None, **given: float | None) -> None:
    settings = default_params().get("lm.generate", SamplingSettings)
    chosen = {key: value for key, value in given.items() if value is not None}
    if "top_k" in chosen:
        chosen.setdefault("top_p", 1.0)
    if chosen.get("top_p") == 0:
        raise UserError("--top-p must be over 0. For the likeliest token alone, use --greedy.")
    if not all(map(np.isfinite, chosen.values())):
        raise UserError("--temperature and --top-p must be numbers.")
    model, prompt = _load(name), read_stream(BytesIO(os.fsencode(prompt)), "the prompt")
    show(prompt, end="")
    # Tokens bring their own leading space, so one at the prompt's end would be read as a rarity.
    bare = prompt.rstrip(" ")
    for number, piece in enumerate(generate(model, bare, replace(settings, **chosen), seed)):  # type: ignore[arg-type]
        show(piece.removeprefix(" ") if number == 0 and bare != prompt else piece, end="")
    show("")


def print_perplexity(
    name: str, file: Path, by_line: bool, stride: int | None, as_json: bool
) -> None:
    text, model = _read(file), _load(name)
    if model.lowercase:
        say("Note: this model reads all text in lower case, which is easier to predict.")
    if stride:
        if not hasattr(model.predictor, "stride"):
            raise UserError("--stride is for a GPT. Leave it out.")
        model = replace(model, predictor=replace(model.predictor, stride=stride))  # type: ignore[type-var]
    if by_line:
        text = [line for document in text for line in document.removesuffix("\n").split("\n")]
    documents = list(map(model.encode, text))
    whole = TextScores.of(model.predictor.score(documents), documents, model.tokenizer)
    cuts = np.cumsum(list(map(len, documents)))[:-1] if by_line else np.array([], int)
    parts = map(TextScores, np.split(whole.scores, cuts), np.split(whole.sizes, cuts))
    columns = ("tokens", "bytes", "cross_entropy", "perplexity", "bits_per_byte")
    if by_line and not as_json:
        show("\t".join(("line", *columns)))
    for line, part in enumerate(parts, 1):
        figures = {"tokens": len(part.scores), "bytes": int(part.sizes.sum())}
        row = dict.fromkeys(columns) | figures | (part.figures() if len(part.scores) else {})
        if as_json:
            show(json.dumps({"line": line, **row} if by_line else row))
        elif by_line:
            show("\t".join("" if cell is None else str(cell) for cell in (line, *row.values())))
        else:
            show("\n".join(f"{key.replace('_', ' '):14} {cell}" for key, cell in row.items()))


def print_tokens(name: str, file: Path, as_json: bool) -> None:
    text, model = _read(file), _load(name)
    text = list(map(model.as_read, text))
    figures = {"words": count_words(text), **asdict(token_stats(model.tokenizer, text))}
    common = word_frequencies(text)[:SHOWN_WORDS]
    if as_json:
        show(json.dumps({**figures, "commonest": dict(common)}, ensure_ascii=False))
        return
    lines = figures | {"commonest": ", ".join(f"{word} {count:,}" for word, count in common)}
    show("\n".join(f"{key.replace('_', ' '):16} {cell}" for key, cell in lines.items()))
