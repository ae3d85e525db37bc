"""`tamis estimate`, which prints what a model of a given size costs."""

import json
from dataclasses import asdict, replace
from typing import get_args

from tamis.common.files import read_json
from tamis.common.progress import show
from tamis.errors import UserError
from tamis.experiments.reports.documents import Document, Table, Text
from tamis.models.costs import Costs, gpt_costs, translator_costs
from tamis.models.settings import AttentionKind, GptDesign, GptShape, GptSize, Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params, default_params
from tamis.tokens.arrays import EncodedCorpus
from tamis.translation.choice import model_choice, most_tokens

# This size of vocabulary is assumed for a project that has no tokenizer yet.
USUAL_VOCABULARY = 32_000
# This length of a sentence is assumed for a translation model.
SENTENCE_TOKENS = 30
# The rows of the table, by their fields in `Costs`.
ROW_NAMES = {"parameters": "Parameters", "flops": "FLOPs a token", "cache_bytes": "Cache, bytes"}


def print_estimate(
    preset: str | None, translation: bool, pieces: int | None, context: int | None, as_json: bool
) -> None:
    """Print the parameters, FLOPs and cache size of a preset of the GPT or of the translator."""
    params = default_params()
    section = "model" if translation else "lm.gpt"
    preset = preset or params.preset_name(section)
    offered = params.presets(section)
    if preset not in offered:
        raise UserError(f"{section} has no preset {preset}. It has {', '.join(offered)}.")
    vocab_size = pieces or _fitted_vocab_size(translation)
    if translation:
        length = context or SENTENCE_TOKENS
        shape = _translator_shape(params.with_values({"model.preset": preset}))
        costs = {"multi_head": translator_costs(shape, vocab_size, length)}
    else:
        size = params.get(f"lm.gpt.{preset}", GptSize)
        design = params.get("lm.gpt", GptDesign)
        gpt_shape = GptShape(**asdict(size), **asdict(design))
        length = context or gpt_shape.context
        costs = {
            kind: gpt_costs(replace(gpt_shape, attention=kind, context=length), vocab_size)
            for kind in get_args(AttentionKind)
        }
    if as_json:
        facts = {"preset": preset, "vocab_size": vocab_size, "context": length}
        show(json.dumps(facts | {kind: asdict(cost) for kind, cost in costs.items()}, indent=2))
    else:
        title = f"{section}.{preset}, with {vocab_size:,} pieces and a context of {length:,} tokens"
        show(_as_table(title, costs))


def _translator_shape(params: Params) -> Shape:
    """Return the shape that the params choose. Until the corpus is encoded, it counts as large."""
    if layout.ENCODED.exists():
        corpus_tokens = EncodedCorpus.open(layout.ENCODED).facts.unfiltered_target_tokens
    else:
        corpus_tokens = most_tokens(params)
    return model_choice(params.with_values({"train.init": ""}), corpus_tokens).shape


def _fitted_vocab_size(translation: bool) -> int:
    """Return the fitted tokenizer's vocabulary size, or `USUAL_VOCABULARY` if there is none yet."""
    stage = "tokenizer" if translation else "tokens"
    metrics = layout.METRICS[stage] if translation else layout.LM_METRICS[stage]
    return read_json(metrics)[stage]["pieces"] if metrics.exists() else USUAL_VOCABULARY


def _as_table(title: str, costs: dict[str, Costs]) -> str:
    """Return the costs as text, with a column for each kind of attention."""
    rows = [
        [name, *(f"{getattr(cost, field):,}" for cost in costs.values())]
        for field, name in ROW_NAMES.items()
    ]
    note = (
        "The FLOPs are the matrix products that write one token once the cache is full. Training "
        "takes about three times as many. The cache is that of one sequence, in float32."
    )
    return Document(title, [Table(["", *costs], rows, range(1, 4)), Text(note)]).as_text()
