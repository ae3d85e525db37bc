"""Decide whether an operation runs as a fused CPU kernel or in its plain torch form.

The choice is never made by timing the two forms, so a repeated run gives the same bytes.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from importlib.util import find_spec

import torch
from torch import Tensor

# A machine that computes only on its GPU need not have Numba.
_USES_KERNELS = ContextVar("uses_kernels", default=find_spec("numba") is not None)
# The kernels work on vectors of this many floats.
LANES = 16
# In eight bits, the largest absolute value of a row becomes this many steps.
STEPS = 127
# A row of zeros is rounded as if this were its largest value.
LEAST_RANGE = 1e-30
# A job with fewer tokens runs in plain torch, since loading the kernels takes half a second.
MIN_KERNEL_TOKENS = 200


def product_dtype(tensor: Tensor) -> torch.dtype:
    """Return the dtype of matrix products on this tensor's device: autocast's, or else float32."""
    device = tensor.device.type
    is_lowered = device != "meta" and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if is_lowered else torch.float32


def has_kernel(tensor: Tensor, width: int = LANES) -> bool:
    """Say whether a fused CPU kernel can work on this tensor.

    `width` is the length of the rows or attention heads that the kernel would work on.
    """
    is_wanted = tensor.is_cpu and not torch.compiler.is_compiling() and _USES_KERNELS.get()
    return is_wanted and width % LANES == 0 and product_dtype(tensor) != torch.float16


@contextmanager
def without_kernels() -> Iterator[None]:
    """Turn the kernels off for this thread, so that every operation runs in plain torch."""
    before = _USES_KERNELS.set(False)
    try:
        yield
    finally:
        _USES_KERNELS.reset(before)


def kernels_if_worthwhile(tokens: int) -> AbstractContextManager[None]:
    """Return a context that turns the kernels off if a job is too small to repay loading them."""
    return without_kernels() if tokens < MIN_KERNEL_TOKENS else nullcontext()
