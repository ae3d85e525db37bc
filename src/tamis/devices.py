"""Where to compute, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tamis.bounds import DeviceName
from tamis.errors import UserError


def choose_device(name: DeviceName = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "The device is cuda, but PyTorch finds no GPU. Set `device` to auto or cpu."
        )
    return torch.device(name)


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


@contextmanager
def training_precision(device: torch.device) -> Iterator[None]:
    """bfloat16 on GPUs that have it, and float32 elsewhere."""
    has_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    # cuDNN's attention plans anew for every shape, and packed batches come in many.
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16), sdpa_kernel(kernels):
        yield


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
