"""Check the GPU against the CPU, and time training on synthetic sentences of WMT's length.

    python benchmarks/devices.py [--presets base big] [--updates 20]

It reads params.yaml, and uses the GPU if there is one.
"""

import argparse
import copy
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from tamis.devices import choose_device, describe_device, wait_for
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.pipeline.params import Params
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus, EncodedPairs, Sentences
from tamis.tokens.tokenizer import EOS
from tamis.training.loop import accumulate, take_update
from tamis.training.plan import make_plan
from tamis.training.recipes import build_recipe
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.translation import TranslationTask

VOCAB_SIZE = 32_000
WMT14_TARGET_TOKENS = 1_300_000_000
WARM_UP_UPDATES = 3


def synthetic_corpus(pairs: int = 50_000) -> EncodedCorpus:
    random = np.random.default_rng(0)
    lengths = random.gamma(3.0, 10.0, pairs)

    def side() -> Sentences:
        own = (lengths * random.normal(1.0, 0.12, pairs)).clip(2, 250).astype(np.int64)
        offsets = np.concatenate([[0], np.cumsum(own)])
        return Sentences(random.integers(EOS + 1, VOCAB_SIZE, offsets[-1], np.uint16), offsets)

    encoded = EncodedPairs(side(), side())
    return EncodedCorpus(encoded, encoded, CorpusFacts("en", "fr", VOCAB_SIZE, WMT14_TARGET_TOKENS))


def matrix_product_rate(device: torch.device) -> float:
    size, dtype = (8192, torch.bfloat16) if device.type == "cuda" else (2048, torch.float32)
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    rates = []
    for _ in range(10):
        wait_for(device)
        started = time.perf_counter()
        matrix @ matrix
        wait_for(device)
        rates.append(2 * size**3 / (time.perf_counter() - started))
    return float(np.median(rates))


def gradient_error(task: TranslationTask) -> float:
    """How far the task's gradient on its device is from the CPU's in float32, relative to it."""
    small = replace(task, plan=replace(task.plan, tokens=1000, updates=1))
    gradients = []
    for device in (task.device, torch.device("cpu")):
        own = replace(small, network=copy.deepcopy(task.network).to(device).eval())
        accumulate(own, next(own.updates()))
        parts = [p.grad.flatten().cpu() for p in own.network.parameters() if p.grad is not None]
        gradients.append(torch.cat(parts).double())
    return float((gradients[0] - gradients[1]).norm() / gradients[1].norm())


def measure(params: Params, preset: str, updates: int, device: torch.device, rate: float) -> None:
    corpus = synthetic_corpus()
    settings = params.get("train", TrainSettings)
    model = params.get(f"train.by_model.{preset}", ModelTraining)
    shape = params.get(f"model.{preset}", Shape)
    plan = make_plan(settings, model, WMT14_TARGET_TOKENS)
    task = TranslationTask(Translator(shape, VOCAB_SIZE).to(device), corpus, plan, settings, seed=0)
    if device.type == "cuda":
        print(f"{preset}: the gradient is {gradient_error(task):.4f} off the CPU's")
        torch.cuda.reset_peak_memory_stats()
    optimizers = build_recipe(task.network, shape.width, plan, settings, model)
    tokens, started = 0, 0.0
    for number, update in enumerate(islice(task.updates(), WARM_UP_UPDATES + updates), 1):
        take_update(task, update, number, optimizers, settings.clip_norm)
        tokens += update.tokens
        if number == WARM_UP_UPDATES:
            wait_for(device)
            tokens, started = 0, time.perf_counter()
    wait_for(device)
    speed = tokens / (time.perf_counter() - started)
    # Each weight takes part in one multiply-add forward and two backward.
    work = 6 * sum(parameter.numel() for parameter in task.network.parameters())
    print(f"{preset}: {speed:,.0f} target tokens a second, {speed * work / rate:.0%} of that rate")
    if device.type == "cuda":
        print(f"{preset}: at most {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB in use")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", default=["base", "big"])
    parser.add_argument("--updates", type=int, default=20)
    options = parser.parse_args()
    device = choose_device()
    rate = matrix_product_rate(device)
    print(f"{describe_device(device)}: matrix products at {rate / 1e9:,.0f} GFLOP/s")
    for preset in options.presets:
        measure(Params(Path("params.yaml")), preset, options.updates, device, rate)


if __name__ == "__main__":
    main()
