"""Check the GPU against the CPU, and time training on synthetic sentences of WMT's length.

    python benchmarks/devices.py [--presets base big] [--updates 20]

It reads params.yaml, and uses the GPU if there is one.
"""

import argparse
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from tamis.devices import choose_device, describe_device, wait_for
from tamis.models.settings import Shape
from tamis.pipeline.params import Params
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.step import Stepper
from tamis.training.synthetic import Outline, synthetic_task
from tamis.training.team import Team

WMT14 = Outline(vocab_size=32_000, target_tokens=1_300_000_000, mean_length=30)
WARM_UP_UPDATES = 3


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


def gradient_error(shape: Shape, settings: TrainSettings, model: ModelTraining) -> float:
    """How far the GPU's gradient is from the CPU's in float32, relative to it."""
    gradients = []
    for device in (torch.device("cuda"), torch.device("cpu")):
        task = synthetic_task(shape, replace(settings, update_tokens=1000), model, WMT14, device)
        task.network.eval()
        stepper = Stepper(task, [], settings, Team(device))
        stepper.accumulate(stepper.batches(next(task.updates())))
        parts = [p.grad.flatten().cpu() for p in task.network.parameters() if p.grad is not None]
        gradients.append(torch.cat(parts).double() / stepper.scaler.get_scale())
    return float((gradients[0] - gradients[1]).norm() / gradients[1].norm())


def measure(params: Params, preset: str, updates: int, device: torch.device, rate: float) -> None:
    settings = params.get("train", TrainSettings)
    model = params.get(f"train.by_model.{preset}", ModelTraining)
    shape = params.get(f"model.{preset}", Shape)
    if device.type == "cuda":
        print(
            f"{preset}: the gradient is {gradient_error(shape, settings, model):.4f} off the CPU's"
        )
        torch.cuda.reset_peak_memory_stats()
    task = synthetic_task(shape, settings, model, WMT14, device)
    stepper = Stepper(task, task.recipe(), settings, Team(device))
    tokens, started = 0, 0.0
    for number, rows in enumerate(islice(task.updates(), WARM_UP_UPDATES + updates), 1):
        batches = stepper.batches(rows)
        tokens += stepper.conclude(number, batches, stepper.accumulate(batches)).tokens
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
