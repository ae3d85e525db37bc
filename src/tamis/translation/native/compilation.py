"""Compile a translator from outside, so that its own definition stays plain."""

from typing import Any

import torch
from torch import nn

from tamis.models.dispatch import without_kernels
from tamis.models.translator import Translator
from tamis.training.settings import TrainSettings


def is_compiled(settings: TrainSettings, device: torch.device, budget: int) -> bool:
    """Say whether a run of `budget` target tokens compiles its model.

    With `auto` only a long run on a GPU does. On a CPU the compiled layers are slower, and a short
    run never earns back the wait.
    """
    if settings.compile != "auto":
        return settings.compile
    return device.type == "cuda" and budget >= settings.auto_compile_tokens


def compile_for_training(network: Translator) -> None:
    """Compile the network in place, layer by layer, so that like layers share one compilation."""
    torch._dynamo.config.suppress_errors = True  # with no compiler, it runs as it is
    network.is_compiled = True
    network.softmax = torch.compile(network.softmax, dynamic=True)
    for layer in (*network.encoder, *network.decoder):
        _compile_layer(layer)
    forward = network.forward

    def forward_in_plain_forms(batch: Any) -> Any:
        if not network.training:
            return forward(batch)
        # The compiler cannot read the CPU's kernels, so the layers' masks must suit the plain
        # torch forms of the operations.
        with without_kernels():
            return forward(batch)

    network.forward = forward_in_plain_forms  # type: ignore[method-assign]


def _compile_layer(layer: nn.Module) -> None:
    """Make a layer run compiled while it trains, and as it is otherwise."""
    uncompiled = layer.forward
    compiled = torch.compile(layer.forward, dynamic=True)

    def forward(*arguments: Any) -> Any:
        # A search calls it with other kinds of arguments, each of which would be compiled anew.
        return compiled(*arguments) if layer.training else uncompiled(*arguments)

    layer.forward = forward
