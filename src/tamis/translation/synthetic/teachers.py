"""A student beside its teacher, and what the models that made its pairs may have seen."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.corpus.matching import leak_hashes
from tamis.decoding.settings import GREEDY
from tamis.evaluation.metric import Outputs, count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.chrf import CHRF
from tamis.models.folder import WEIGHTS
from tamis.pipeline.layout import hashes_path
from tamis.translation.folder import TrainedModel
from tamis.translation.lines import LineTranslator
from tamis.translation.loading import search_of
from tamis.translation.seen_sentences import is_of_model, read_hashes

WARM_UP_LINES = 100


def scores_and_speeds(
    models: Sequence[TrainedModel], test: Outputs, domains: Sequence[str | None]
) -> dict[str, Any]:
    """With the model's own search, and greedily."""
    found: dict[str, Any] = {
        "parameters": sum(p.numel() for m in models for p in m.network.parameters())
    }
    domains = [each if each in models[0].config.domains else None for each in domains]
    for name, search in (("beam", search_of(models[0].config)), ("greedy", GREEDY)):
        translator = LineTranslator(models, search)
        translator.translate(test.sources[:WARM_UP_LINES])
        started = time.perf_counter()
        texts = [each.text for each in translator.translate(test.sources, domains)]
        seconds = round(time.perf_counter() - started, 3)
        scores = scores_of(count_lines(replace(test, translations=texts), [BLEU, CHRF]))
        found[name] = {**scores, "seconds": seconds}
    return found


def share_seen(folders: Sequence[Path], pairs: pl.DataFrame) -> float | str:
    """Of these pairs, by any of the models."""
    if not all(is_of_model(hashes_path(folder), folder / WEIGHTS) for folder in folders):
        return "unknown"
    seen = np.concatenate([read_hashes(hashes_path(folder)) for folder in folders])
    return round(float(np.isin(leak_hashes(pairs), seen).any(1).mean()), 4)
