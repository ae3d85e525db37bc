"""`tamis generate`, `tamis perplexity` and `tamis tokens`, which use a language model."""

import json
import os
import sys
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from tamis.common.progress import say, show
from tamis.decoding.settings import SamplingSettings
from tamis.errors import UserError
from tamis.lm.fitting import token_stats, word_frequencies
from tamis.lm.folder import find_language_model, load_language_model
from tamis.lm.likelihood import TextScores
from tamis.lm.model import LanguageModel, generate
from tamis.lm.splits import count_words
from tamis.lm.texts import Text, read_file, read_stream
from tamis.pipeline.params import default_params

# `tamis tokens` lists this many of the commonest words.
SHOWN_WORDS = 10
# `tamis perplexity` prints these figures, in this order.
FIGURES = ("tokens", "bytes", "cross_entropy", "perplexity", "bits_per_byte")


def _load(name: str) -> LanguageModel:
    return load_language_model(find_language_model(name, Path()))


def _read(file: Path) -> Text:
    """Return the documents of a file, or of standard input for `-`. There must be some text."""
    if str(file) == "-":
        text = [read_stream(sys.stdin.buffer, "standard input")]
        name = "Standard input"
    else:
        text = list(read_file(file))
        name = str(file)
    if not count_words(text):
        raise UserError(f"{name} has no text. Give some.")
    return text


def write_text(name: str, prompt: str, seed: int | None, **options: float | None) -> None:
    """Print a prompt, and then stream the continuation that the model `name` generates.

    `options` are fields of `SamplingSettings`. An option that is None takes its value from
    params.yaml.
    """
    defaults = default_params().get("lm.generate", SamplingSettings)
    chosen = _chosen_sampling(options)
    model = _load(name)
    prompt = read_stream(BytesIO(os.fsencode(prompt)), "the prompt")
    show(prompt, end="")
    # A word's token includes its leading space, so a space at the end of the prompt would become a
    # token of its own, which the model has rarely seen.
    bare_prompt = prompt.rstrip(" ")
    pieces = generate(model, bare_prompt, replace(defaults, **chosen), seed)
    for number, piece in enumerate(pieces):
        if number == 0 and bare_prompt != prompt:
            piece = piece.removeprefix(" ")  # The prompt's own space has been printed.
        show(piece, end="")
    show("")


def _chosen_sampling(options: dict[str, float | None]) -> dict[str, Any]:
    """Check the sampling options, and return only those that the user gave.

    If `top_k` is given without `top_p`, `top_p` is set to 1.
    """
    chosen = {key: value for key, value in options.items() if value is not None}
    if "top_k" in chosen:
        # The default top_p would narrow the choice further than the user asked for.
        chosen.setdefault("top_p", 1.0)
    if chosen.get("top_p") == 0:
        raise UserError("--top-p must be over 0. For the likeliest token alone, use --greedy.")
    if not all(np.isfinite(value) for value in chosen.values()):
        raise UserError("--temperature and --top-p must be numbers.")
    return chosen


def print_perplexity(
    name: str, file: Path, by_line: bool, stride: int | None, as_json: bool
) -> None:
    """Print how well the model `name` predicts a text, as a whole or for each line on its own."""
    text = _read(file)
    model = _load(name)
    if model.lowercase:
        say("Note: this model reads all text in lower case, which is easier to predict.")
    if stride:
        if not hasattr(model.predictor, "stride"):
            raise UserError("--stride is for a GPT. Leave it out.")
        model = replace(model, predictor=replace(model.predictor, stride=stride))  # type: ignore[type-var]
    if by_line:
        text = [line for document in text for line in document.removesuffix("\n").split("\n")]
    documents = [model.encode(document) for document in text]
    scores = TextScores.of(model.predictor.score(documents), documents, model.tokenizer)
    if by_line:
        _print_by_line(scores, [len(document) for document in documents], as_json)
    elif as_json:
        show(json.dumps(_figures(scores)))
    else:
        show(_as_list(_figures(scores), width=14))


def _print_by_line(scores: TextScores, lengths: list[int], as_json: bool) -> None:
    """Print the figures of each line, given the scores of all tokens and each line's length."""
    if not as_json:
        show("\t".join(("line", *FIGURES)))
    cuts = np.cumsum(lengths)[:-1]
    lines = zip(np.split(scores.scores, cuts), np.split(scores.sizes, cuts), strict=True)
    for number, (line_scores, line_sizes) in enumerate(lines, 1):
        row = {"line": number, **_figures(TextScores(line_scores, line_sizes))}
        if as_json:
            show(json.dumps(row))
        else:
            show("\t".join("" if cell is None else str(cell) for cell in row.values()))


def _figures(scores: TextScores) -> dict[str, Any]:
    """Return the `FIGURES` of a text. With no tokens, all but the counts are None."""
    figures: dict[str, Any] = dict.fromkeys(FIGURES)
    figures["tokens"] = len(scores.scores)
    figures["bytes"] = int(scores.sizes.sum())
    if len(scores.scores):
        figures |= scores.figures()
    return figures


def _as_list(figures: dict[str, Any], width: int) -> str:
    """Return a line for each figure, with its name padded to `width`."""
    return "\n".join(f"{key.replace('_', ' '):{width}} {value}" for key, value in figures.items())


def print_tokens(name: str, file: Path, as_json: bool) -> None:
    """Print how the tokenizer of the model `name` splits a text, and the commonest words."""
    text = _read(file)
    model = _load(name)
    text = [model.as_read(document) for document in text]
    figures = {"words": count_words(text), **asdict(token_stats(model.tokenizer, text))}
    commonest = word_frequencies(text)[:SHOWN_WORDS]
    if as_json:
        show(json.dumps({**figures, "commonest": dict(commonest)}, ensure_ascii=False))
    else:
        listed = ", ".join(f"{word} {count:,}" for word, count in commonest)
        show(_as_list({**figures, "commonest": listed}, width=16))
