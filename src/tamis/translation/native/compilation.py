"""Apply `torch.compile` to a translator, so that the model's own code need not mention it."""

from typing import Any

import torch
from torch import nn

from tamis.models.dispatch import without_kernels
from tamis.models.translator import Translator
from tamis.training.settings import TrainSettings


def is_compiled(settings: TrainSettings, device: torch.device, budget: int) -> bool:
    """Say whether a run of `budget` target tokens compiles its model.

    With `auto`, only a long run on CUDA does. On a CPU the compiled layers are slower, and a short
    run would spend more time on compiling than it saves.
    """
    if settings.compile != "auto":
        return settings.compile
    return device.type == "cuda" and budget >= settings.auto_compile_tokens


def compile_for_training(network: Translator) -> None:
    """Compile the network in place, layer by layer, so identical layers share one compilation."""
    torch._dynamo.config.suppress_errors = True  # if compiling fails, run uncompiled
    network.is_compiled = True
    network.softmax = torch.compile(network.softmax, dynamic=True)
    for layer in (*network.encoder, *network.decoder):
        _compile_layer(layer)
    forward = network.forward

    def forward_in_plain_forms(batch: Any) -> Any:
        if not network.training:
            return forward(batch)
        # The compiler cannot trace the Numba kernels, so compiled layers use plain torch. The
        # attention masks are built outside the layers, and must be built for plain torch too.
        with without_kernels():
            return forward(batch)

    network.forward = forward_in_plain_forms  # type: ignore[method-assign]


def _compile_layer(layer: nn.Module) -> None:
    """Make a layer run compiled in training mode, and uncompiled in evaluation mode."""
    uncompiled = layer.forward
    compiled = torch.compile(layer.forward, dynamic=True)

    def forward(*arguments: Any) -> Any:
        # A search calls the layer with other types of arguments, which would trigger recompiling.
        return compiled(*arguments) if layer.training else uncompiled(*arguments)

    layer.forward = forward
