"""Check the GPU against the CPU, and time training on synthetic sentences of WMT's length.

    PYTHONPATH=src python benchmarks/devices.py [--presets base big] [--updates 20] [--no-compile]

Besides the libraries of training, it needs only ruamel.yaml. It exits with 1 if a check fails.
"""

import argparse
import sys
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any, cast, get_type_hints

import torch
from contest.timing import flops_a_token, matrix_product_rate, tokens_a_second
from random_task import CorpusOutline, random_task
from ruamel.yaml import YAML

from tamis.common.devices import choose_device, describe_device
from tamis.models.settings import Shape
from tamis.training.distributed.group import ProcessGroup
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.step import Stepper
from tamis.translation.native.compilation import compile_for_training
from tamis.translation.native.task import TranslationTask

WMT14 = CorpusOutline(vocab_size=32_000, target_tokens=1_300_000_000, mean_length=30)
UNTIMED_UPDATES = 3
# On a CPU, bfloat16 alone moves the gradient by a few hundredths.
MAX_GRADIENT_ERROR = 0.1


def settings_of(kind: Any, section: dict[str, Any]) -> Any:
    """Build a settings class from its params without pydantic, which a GPU's machine may lack."""
    return kind(
        **{
            name: settings_of(inner, section[name]) if is_dataclass(inner) else section[name]
            for name, inner in get_type_hints(kind).items()
        }
    )


def gradient(task: TranslationTask, precision: Any) -> torch.Tensor:
    task = replace(task, settings=replace(task.settings, update_tokens=500, precision=precision))
    stepper = Stepper(task, [], task.settings, ProcessGroup(task.device))
    stepper.accumulate(stepper.batches(next(task.updates())))
    parts = [
        cast(torch.Tensor, tensor.grad).flatten().cpu() for tensor in task.network.parameters()
    ]
    return torch.cat(parts).double() / float(stepper.loss_scale)


def measure(params: Any, preset: str, device: torch.device, options: argparse.Namespace) -> bool:
    shape, settings = Shape(**params["model"][preset]), settings_of(TrainSettings, params["train"])
    by_model = ModelTraining(**params["train"]["by_model"][preset])

    def task_on(place: torch.device, dropout: float, is_compiled: bool) -> TranslationTask:
        torch.compiler.reset()
        task = random_task(replace(shape, dropout=dropout), settings, by_model, WMT14, place)
        if is_compiled:
            compile_for_training(task.network)
        return task

    exact, agrees = gradient(task_on(torch.device("cpu"), 0.0, False), "float32"), True
    rate = matrix_product_rate(device)
    for is_compiled in [False] if options.no_compile else [False, True]:
        name = f"{preset}, {'compiled' if is_compiled else 'plain'}"
        found = gradient(task_on(device, 0.0, is_compiled), settings.precision)
        error = float((found - exact).norm() / exact.norm())
        agrees &= error < MAX_GRADIENT_ERROR
        print(f"{name}: the gradient is {error:.4f} off the CPU's in float32", flush=True)
        task = task_on(device, shape.dropout, is_compiled)
        speed = tokens_a_second(task, UNTIMED_UPDATES, options.updates)
        share = f"{speed * flops_a_token(task) / rate:.0%} of {rate / 1e9:,.0f} GFLOP/s"
        print(f"{name}: {speed:,.0f} target tokens a second, {share}", flush=True)
        del task
    if device.type == "cuda":
        print(f"{preset}: at most {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB in use")
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", default=["base", "big"])
    parser.add_argument("--updates", type=int, default=20)
    parser.add_argument("--no-compile", action="store_true")
    options, device = parser.parse_args(), choose_device()
    params = YAML(typ="safe").load(Path("params.yaml"))
    print(describe_device(device))
    verdicts = [measure(params, preset, device, options) for preset in options.presets]
    if not all(verdicts):
        sys.exit("The device does not agree with the CPU. Do not train on it.")


if __name__ == "__main__":
    main()
