"""Sweep the language models' settings on the text in data/lm, and plot the valid bits per byte.

    python benchmarks/language_sweeps.py OUT [ngram] [context] [attention] [--tokens N]

Run the pipeline's stage `tokens` first. All else is as in params.yaml.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from dvc.utils.hydra import apply_overrides

from tamis.experiments.reports.charts import Series, chart
from tamis.lm.encoded import EncodedText, read_split
from tamis.lm.fitting import fit_text_tokenizer
from tamis.lm.likelihood import TextScores
from tamis.lm.predictors import NGramPredictor, Predictor
from tamis.lm.settings import FittingSettings, NGramSettings
from tamis.lm.stages.ngram import fit_ngram
from tamis.lm.stages.train import gpt_shape, gpt_task
from tamis.lm.task import train_language_model
from tamis.models.costs import gpt_costs
from tamis.pipeline.layout import PARAMS
from tamis.pipeline.params import Params
from tamis.training.distributed.group import ProcessGroup
from tamis.training.resume.identity import Identity
from tamis.training.resume.run_folders import claim
from tamis.training.resume.saver import RunContext

QUALITY = "Valid bits per byte"
MERGES = (0, 250, 1000, 4000, 16_000)
ORDERS = (1, 2, 3, 4, 5, 6, 8, 10)
CONTEXTS = (8, 32, 128, 512)
ATTENTIONS = {
    "multi-head": (),
    "grouped-query, 1 head": ("attention=grouped_query",),
    "latent of 32": ("attention=latent",),
    "multi-head, window of 32": ("window=32",),
}


def bits_per_byte(predictor: Predictor, text: EncodedText) -> float:
    valid = text.splits["valid"]
    return TextScores.of(predictor.score(valid), valid, text.tokenizer).figures()["bits_per_byte"]


def ngram(_: int) -> str:
    params, series = Params(PARAMS), []
    texts = {split: read_split(split) for split in ("train", "valid")}
    for merges in MERGES:
        tokenizer = fit_text_tokenizer(
            texts["train"], merges, params.get("lm.tokenizer", FittingSettings), 1
        )
        splits = {split: list(map(tokenizer.encode, text)) for split, text in texts.items()}
        text, size = EncodedText(tokenizer, splits), len(tokenizer.token_bytes)

        def measured(text: EncodedText = text, size: int = size, **changes: Any) -> float:
            settings = replace(params.get("lm.ngram", NGramSettings), **changes)
            table = fit_ngram(*text.splits.values(), size, text.tokenizer.end, settings)  # type: ignore[call-arg, arg-type]
            return bits_per_byte(NGramPredictor(table), text)

        scores = [measured(order=order) for order in ORDERS]
        print(f"{merges} merges:", dict(zip(ORDERS, scores, strict=True)))
        others = ("interpolation", "stupid_backoff", "laplace")
        print("  other smoothing:", {name: measured(smoothing=name) for name in others})
        series.append(Series(f"{merges:,} merges", ORDERS[1:], scores[1:], points=True))
    return chart(series, "Order", QUALITY)


@cache
def trained(tokens: int, *changes: str) -> tuple[float, int]:
    """Train a GPT, and return its bits per byte and the bytes of its cache."""
    text, device = EncodedText.open(), torch.device("cpu")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "params.yaml")
        path.write_bytes(PARAMS.read_bytes())
        apply_overrides(
            path, [f"lm.gpt.{change}" for change in (f"train.max_tokens={tokens}", *changes)]
        )
        task = gpt_task(Params(path), text, device)
        with claim(path.parent, Identity("sweep", {}, {}, {})) as work:
            train_language_model(
                task, RunContext(ProcessGroup(device), work, work / "logs", work / "output")
            )
        costs = gpt_costs(gpt_shape(Params(path)), len(text.tokenizer.token_bytes))
    result = bits_per_byte(task.predictor, text), costs.cache_bytes
    print(changes, result, flush=True)
    return result


def context(tokens: int) -> str:
    usual = gpt_shape(Params(PARAMS)).context
    scores = [
        (trained(tokens) if context == usual else trained(tokens, f"tiny.context={context}"))[0]
        for context in CONTEXTS
    ]
    return chart(
        [Series("", CONTEXTS, scores, points=True)], "Context, in tokens", QUALITY, log_x=True
    )


def attention(tokens: int) -> str:
    results = {name: trained(tokens, *changes) for name, changes in ATTENTIONS.items()}
    series = [Series(name, [size], [bits], False, True) for name, (bits, size) in results.items()]
    return chart(series, "Cache, in bytes", QUALITY)


def main() -> None:
    sweeps = {"ngram": ngram, "context": context, "attention": attention}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("sweeps", nargs="*", default=list(sweeps))
    parser.add_argument("--tokens", type=int, default=700_000, help="that each GPT is trained on")
    options = parser.parse_args()
    for name in options.sweeps:
        (options.out / f"sweep-{name}.svg").write_text(sweeps[name](options.tokens))


if __name__ == "__main__":
    main()
