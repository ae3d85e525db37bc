"""Work out how much of the token budget and of each pass the synthetic pairs get."""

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
    """Return the tokens of the new sentences in the texts that are to be translated.

    They add to the budget. They depend on no filter and no model, so arms of a study share them.
    """
    tokens = 0
    for kind in TEXT_KEYS:
        if not text_files(params, kind):
            continue
        from tamis.translation.synthetic.texts import write_sentences

        scratch = Scratch()  # its folder may last only as long as this object
        table = scratch.folder / "sentences"
        write_sentences(params, kind, folder, table)
        tokens += count_tokens(table, tokenizer, params.get("corpus.seed", Seed))
    return tokens


def weigh_back_translations(
    stretches: Sequence[tuple[int, float]],
    targets: Sentences,
    count: int,
    settings: SyntheticSettings,
) -> tuple[list[tuple[int, float]], float]:
    """Give the back-translations, which are the last `count` pairs, a stretch of their own.

    A stretch is a run of training pairs with one weight: (pairs, weight). Return the new
    stretches, and the back-translations' share of the target tokens of a pass.
    """
    *real_stretches, (last_size, last_weight) = stretches
    if last_size > count:  # real pairs with the same weight were in the last stretch too
        real_stretches.append((last_size - count, last_weight))
    sizes = [size for size, _ in real_stretches]
    edges = targets.offsets[np.cumsum([0, *sizes, count])]
    *tokens_by_stretch, synthetic_tokens = np.diff(edges).tolist()
    real_tokens = sum(
        tokens * stretch_weight
        for tokens, (_, stretch_weight) in zip(tokens_by_stretch, real_stretches, strict=True)
    )
    weight = settings.weight
    if weight == "auto":
        weight = _automatic_weight(real_tokens, synthetic_tokens, settings.max_auto_ratio)
    share = weight * synthetic_tokens / (real_tokens + weight * synthetic_tokens)
    return [*real_stretches, (count, weight)], share


def _automatic_weight(real_tokens: float, synthetic_tokens: int, max_ratio: float) -> float:
    """Return 1, or less to give a pass at most `max_ratio` synthetic tokens for each real one."""
    highest = real_tokens * max_ratio / synthetic_tokens
    rounded_down = math.floor(highest * 1e6) / 1e6
    return min(1.0, rounded_down or highest)  # rounding must not make it 0
