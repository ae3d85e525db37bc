"""`tamis attention`, which draws a model's cross-attention for one sentence."""

import os
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len, set_cell_size

from tamis.common.devices import choose_device
from tamis.common.pages import write_page
from tamis.common.progress import say, show
from tamis.errors import UserError
from tamis.models.hub import find_folder
from tamis.text.lines import read_lines
from tamis.text.tidying import tidy
from tamis.tokens.tokenizer import CLOSING_TAGS, EOS, OPENING_TAGS, VALUES
from tamis.translation.inference.preparation import LinePreparer
from tamis.translation.inference.translator import translate_lines
from tamis.translation.loading import default_search
from tamis.translation.model import Request
from tamis.translation.native.attention import cross_attention
from tamis.translation.native.folder import TrainedModel, load_model
from tamis.translation.native.model import NativeModel
from tamis.translation.native.search import Search

TEMPLATE = Path(__file__).parent / "templates/attention.html"
# A weight starts blank, and is drawn a shade darker for each threshold that it reaches.
SHADES = " ·░▒▓█"
SHADE_THRESHOLDS = (0.05, 0.1, 0.2, 0.35, 0.55)
# This `str.translate` table gives readable labels to the stand-in tokens for values and tags.
LABELS = {
    ord(piece): form.format(number)
    for pieces, form in ((VALUES, "⟨{}⟩"), (OPENING_TAGS, "⟨tag {}⟩"), (CLOSING_TAGS, "⟨/tag {}⟩"))
    for number, piece in enumerate(pieces, 1)
}


def draw_attention(sentence: str, name: str, layer: int | None, html: Path | None) -> None:
    """Translate a sentence with the model `name`, and print its cross-attention as a grid.

    The grid shows the decoder layer `layer`, counted from 1, or else the mean of all layers. If
    `html` is given, a page with every layer is written there.
    """
    # The sentence is read like a line of a file, so that invalid bytes get the same error.
    sentence = tidy("".join(read_lines(BytesIO(os.fsencode(sentence) + b"\n"), "the sentence")))
    if not sentence:
        raise UserError("The sentence is empty. Give one in quotes.")
    model = load_model(find_folder(name), choose_device("auto"))
    request = Request(sentence, default_search(model.config.facts))
    source = _source_ids(model, request)
    layers = model.config.shape.decoder_layers
    if layer and layer > layers:
        raise UserError(f"The model has no decoder layer {layer}. Choose one from 1 to {layers}.")
    [[hypothesis]] = Search([model], request.search).run([source])
    target = [*hypothesis.ids, EOS]
    attention = cross_attention(model, source, target)
    by_layer = attention.weights.mean(1)  # (layers, target, source), as the mean of the heads
    source_labels = _labels(model, source)
    target_labels = _labels(model, target)

    [translation] = translate_lines(NativeModel(model), [request])
    show(f"{sentence}\n{translation.text}\n")
    weights = by_layer[layer - 1] if layer else by_layer.mean(0)
    show("\n".join(_grid(weights, source_labels, target_labels)))
    show(f"\n{_legend(layer)}")
    show(f"Entropy in bits (0 is one piece, {attention.even_entropy:.2f} is all alike):")
    for number, entropy in enumerate(attention.entropies, 1):
        show(f"  layer {number}: {entropy:.2f}")
    if html:
        write_page(
            html,
            TEMPLATE,
            title=sentence,
            layers=zip(by_layer.tolist(), attention.entropies, strict=True),
            sources=source_labels,
            targets=target_labels,
            even=attention.even_entropy,
        )
        say(f"Wrote {html}")


def _source_ids(model: TrainedModel, request: Request) -> list[int]:
    """Return the token ids of a request's text, prepared as for translating, as one sequence."""
    line = LinePreparer(model.config.facts, model.tokenizer).prepared(request)
    text = " ".join(sentence.request.text for sentence in line.sentences)
    [source] = model.tokenizer.encode([text])
    longest = model.config.max_source_tokens
    if len(source) > longest:
        raise UserError(
            f"The sentence has {len(source):,} pieces, and this model translates at most "
            f"{longest:,} at once. Give a shorter one."
        )
    return source


def _labels(model: TrainedModel, ids: list[int]) -> list[str]:
    return [model.tokenizer.piece(token).translate(LABELS) for token in ids]


def _legend(layer: int | None) -> str:
    steps = zip(SHADES[1:], SHADE_THRESHOLDS, strict=True)
    shades = "  ".join(f"{shade} {threshold:.0%}" for shade, threshold in steps)
    subject = f"Layer {layer}" if layer else "All layers"
    return f"{subject}, mean of the heads, from: {shades}"


def _grid(weights: NDArray[np.float32], sources: list[str], targets: list[str]) -> Iterator[str]:
    """Yield the lines of the drawing, with a row for each target piece.

    The source pieces stand above their columns, each one line lower than the last.
    """
    margin = max(map(cell_len, targets)) + 1
    for column, piece in enumerate(sources):
        yield " " * margin + "│ " * column + piece
    for piece, row in zip(targets, np.digitize(weights, SHADE_THRESHOLDS), strict=True):
        yield set_cell_size(piece, margin) + "".join(SHADES[shade] * 2 for shade in row).rstrip()
