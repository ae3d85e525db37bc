"""`tamis attention`."""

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
from tamis.translation.inference.preparation import Preparation
from tamis.translation.inference.translator import translate_lines
from tamis.translation.loading import default_search
from tamis.translation.model import Request
from tamis.translation.native.attention import cross_attention
from tamis.translation.native.folder import load_model
from tamis.translation.native.model import NativeModel
from tamis.translation.native.search import Search

TEMPLATE = Path(__file__).parent / "templates/attention.html"
SHADES = " ·░▒▓█"
LABELS = {
    ord(piece): form.format(number)
    for pieces, form in ((VALUES, "⟨{}⟩"), (OPENING_TAGS, "⟨tag {}⟩"), (CLOSING_TAGS, "⟨/tag {}⟩"))
    for number, piece in enumerate(pieces, 1)
}
SHADE_FROM = (0.05, 0.1, 0.2, 0.35, 0.55)


def draw_attention(sentence: str, name: str, layer: int | None, html: Path | None) -> None:
    sentence = tidy("".join(read_lines(BytesIO(os.fsencode(sentence) + b"\n"), "the sentence")))
    if not sentence:
        raise UserError("The sentence is empty. Give one in quotes.")
    model = load_model(find_folder(name), choose_device("auto"))
    request = Request(sentence, default_search(model.config.facts))
    line = Preparation(model.config.facts, model.tokenizer).prepared(request)
    [source] = model.tokenizer.encode([" ".join(each.request.text for each in line.sentences)])
    if len(source) > (longest := model.config.max_source_tokens):
        raise UserError(
            f"The sentence has {len(source):,} pieces, and this model translates at most "
            f"{longest:,} at once. Give a shorter one."
        )
    if layer and layer > (layers := model.config.shape.decoder_layers):
        raise UserError(f"The model has no decoder layer {layer}. Choose one from 1 to {layers}.")
    [[found]] = Search([model], request.search).run([source])
    target = [*found.ids, EOS]
    attention = cross_attention(model, source, target)
    by_layer = attention.weights.mean(1)
    sources, targets = (
        [model.tokenizer.piece(n).translate(LABELS) for n in ids] for ids in (source, target)
    )

    [translation] = translate_lines(NativeModel(model), [request])
    show(f"{sentence}\n{translation.text}\n")
    show("\n".join(_grid(by_layer[layer - 1] if layer else by_layer.mean(0), sources, targets)))
    steps = zip(SHADES[1:], SHADE_FROM, strict=True)
    legend = "  ".join(f"{shade} {low:.0%}" for shade, low in steps)
    show(f"\n{f'Layer {layer}' if layer else 'All layers'}, mean of the heads, from: {legend}")
    show(f"Entropy in bits (0 is one piece, {attention.even_entropy:.2f} is all alike):")
    for number, entropy in enumerate(attention.entropies, 1):
        show(f"  layer {number}: {entropy:.2f}")
    if html:
        layers_shown = zip(by_layer.tolist(), attention.entropies, strict=True)
        facts = {"sources": sources, "targets": targets, "even": attention.even_entropy}
        write_page(html, TEMPLATE, title=sentence, layers=layers_shown, **facts)
        say(f"Wrote {html}")


def _grid(weights: NDArray[np.float32], sources: list[str], targets: list[str]) -> Iterator[str]:
    """A row for each target piece. The source's pieces stand above their columns, as a stair."""
    margin = max(map(cell_len, targets)) + 1
    for column, piece in enumerate(sources):
        yield " " * margin + "│ " * column + piece
    for piece, row in zip(targets, np.digitize(weights, SHADE_FROM), strict=True):
        yield set_cell_size(piece, margin) + "".join(SHADES[shade] * 2 for shade in row).rstrip()
