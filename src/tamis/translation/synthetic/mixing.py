"""How much of the budget and of each pass the synthetic pairs get."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tamis.common.settings import Seed
from tamis.executor.steps import Scratch
from tamis.pipeline.params import Params
from tamis.tokens.arrays import Sentences
from tamis.tokens.tokenizer import Tokenizer
from tamis.translation.native.encoding import count_tokens
from tamis.translation.synthetic.settings import TEXT_KEYS, SyntheticSettings, text_files


def text_tokens(params: Params, tokenizer: Tokenizer, folder: Path) -> int:
    """Those of the new sentences. They depend on no filter and no model, so arms can share them."""
    tokens = 0
    for kind in (kind for kind in TEXT_KEYS if text_files(params, kind)):
        from tamis.translation.synthetic.texts import write_sentences

        scratch = Scratch()
        write_sentences(params, kind, folder, table := scratch.folder / "sentences")
        tokens += count_tokens(table, tokenizer, params.get("corpus.seed", Seed))
    return tokens


def weighted(
    stretches: Sequence[tuple[int, float]],
    targets: Sentences,
    count: int,
    settings: SyntheticSettings,
) -> tuple[list[tuple[int, float]], float]:
    """With the weight of the last `count` pairs, and their share of the tokens."""
    *others, (last, last_weight) = stretches
    others += [(last - count, last_weight)] * (last > count)
    ends = targets.offsets[np.cumsum([0, *(size for size, _ in others), count])]
    *sizes, tokens = np.diff(ends).tolist()
    real = sum(size * each for size, (_, each) in zip(sizes, others, strict=True))
    weight = settings.weight
    if weight == "auto":
        most = real * settings.max_auto_ratio / tokens
        weight = min(1.0, math.floor(most * 1e6) / 1e6 or most)
    return [*others, (count, weight)], weight * tokens / (real + weight * tokens)
