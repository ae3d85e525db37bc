"""Work out the synthetic pairs' share of the token budget and of each epoch."""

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
    """Return the token count of the monolingual sentences that will become synthetic pairs.

    The count is added to the corpus size from which an automatic budget is worked out. It depends
    on no filter and no model, so all arms of a study get the same budget.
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
    """Give the back-translations, which are the last `count` pairs, their own sampling weight.

    `stretches` has (number of pairs, weight) for consecutive ranges of the training pairs. Return
    that list with a separate last entry for the back-translations, and their share of the target
    tokens in an epoch.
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
    """Return the sampling weight of the back-translations.

    It is 1, or lower if an epoch would have more than `max_ratio` synthetic tokens for each real
    token.
    """
    highest = real_tokens * max_ratio / synthetic_tokens
    rounded_down = math.floor(highest * 1e6) / 1e6
    return min(1.0, rounded_down or highest)  # rounding must not make it 0
