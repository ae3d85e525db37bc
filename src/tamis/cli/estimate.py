"""`tamis estimate`."""

import json
from dataclasses import asdict, replace
from typing import get_args

from tamis.common.files import read_json
from tamis.common.progress import show
from tamis.errors import UserError
from tamis.experiments.reports.documents import Document, Table, Text
from tamis.models.costs import gpt_costs, translator_costs
from tamis.models.settings import AttentionKind, GptDesign, GptShape, GptSize, Shape
from tamis.pipeline import layout
from tamis.pipeline.params import default_params

# For a project that has no tokenizer yet.
USUAL_VOCABULARY = 32_000
SENTENCE_TOKENS = 30


def print_estimate(
    preset: str | None, translation: bool, pieces: int | None, context: int | None, as_json: bool
) -> None:
    params = default_params()
    section = "model" if translation else "lm.gpt"
    preset = preset or params.preset_name(section)
    if preset not in (offered := params.presets(section)):
        raise UserError(f"{section} has no preset {preset}. It has {', '.join(offered)}.")
    key = "tokenizer" if translation else "tokens"
    fitted = (layout.METRICS | layout.LM_METRICS)[key]
    size = pieces or (read_json(fitted)[key]["pieces"] if fitted.exists() else USUAL_VOCABULARY)
    if translation:
        length = context or SENTENCE_TOKENS
        costs = {"multi_head": translator_costs(params.get(f"model.{preset}", Shape), size, length)}
    else:
        parts = params.get(f"lm.gpt.{preset}", GptSize), params.get("lm.gpt", GptDesign)
        shape = GptShape(**asdict(parts[0]), **asdict(parts[1]))
        length = context or shape.context
        shapes = (replace(shape, attention=k, context=length) for k in get_args(AttentionKind))
        costs = {variant.attention: gpt_costs(variant, size) for variant in shapes}
    if as_json:
        facts = {"preset": preset, "vocab_size": size, "context": length}
        show(json.dumps(facts | {kind: asdict(cost) for kind, cost in costs.items()}, indent=2))
        return
    names = {"parameters": "Parameters", "flops": "FLOPs a token", "cache_bytes": "Cache, bytes"}
    rows = [[name, *(f"{vars(c)[key]:,}" for c in costs.values())] for key, name in names.items()]
    note = (
        "The FLOPs are the matrix products that write one token once the cache is full. Training "
        "takes about three times as many. The cache is that of one sequence, in float32."
    )
    title = f"{section}.{preset}, with {size:,} pieces and a context of {length:,} tokens"
    show(Document(title, [Table(["", *costs], rows, range(1, 4)), Text(note)]).as_text())
