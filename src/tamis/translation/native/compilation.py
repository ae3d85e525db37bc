"""Compile a translator from outside, so that its own definition stays plain."""

import torch
from torch import nn

from tamis.models.dispatch import plain_forms
from tamis.models.translator import Translator
from tamis.training.settings import TrainSettings


def is_compiled(settings: TrainSettings, device: torch.device, budget: int) -> bool:
    """On a CPU the compiled layers are slower, and a short run never earns back the wait."""
    if settings.compile != "auto":
        return settings.compile
    return device.type == "cuda" and budget >= settings.auto_compile_tokens


def compile_for_training(network: Translator) -> None:
    """Layer by layer, so that all of a kind share one compilation."""
    torch._dynamo.config.suppress_errors = True  # with no compiler, it runs as it is
    network.is_compiled = True
    network.softmax = torch.compile(network.softmax, dynamic=True)
    for layer in (*network.encoder, *network.decoder):
        _compile_layer(layer)
    whole = network.forward
    # The compiler cannot read the CPU's kernels, so the layers' masks must suit the plain forms.
    network.forward = lambda batch: (plain_forms()(whole) if network.training else whole)(batch)  # type: ignore[method-assign]


def _compile_layer(layer: nn.Module) -> None:
    plain, compiled = layer.forward, torch.compile(layer.forward, dynamic=True)
    # A search calls it with other kinds of arguments, each of which would be compiled anew.
    layer.forward = lambda *arguments: (compiled if layer.training else plain)(*arguments)
