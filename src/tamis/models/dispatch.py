"""Whether an operation runs as a fused CPU kernel or in its plain torch form.

That depends on shapes and types alone, never on a timing, so a run repeats to the byte.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from importlib.util import find_spec

import torch
from torch import Tensor

# A machine that computes only on its GPU need not have Numba.
_USES_KERNELS = ContextVar("uses_kernels", default=find_spec("numba") is not None)
LANES = 16
MIN_KERNEL_TOKENS = 200


def product_dtype(tensor: Tensor) -> torch.dtype:
    """What the matrix products on its device give."""
    device = tensor.device.type
    is_lowered = device != "meta" and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if is_lowered else torch.float32


def has_kernel(tensor: Tensor, width: int = LANES) -> bool:
    is_wanted = tensor.is_cpu and not torch.compiler.is_compiling() and _USES_KERNELS.get()
    return is_wanted and width % LANES == 0 and product_dtype(tensor) != torch.float16


@contextmanager
def plain_forms() -> Iterator[None]:
    """In this thread."""
    before = _USES_KERNELS.set(False)
    try:
        yield
    finally:
        _USES_KERNELS.reset(before)


def forms_for(tokens: int) -> AbstractContextManager[None]:
    """A small job is done before the kernels would have been loaded, which takes half a second."""
    return plain_forms() if tokens < MIN_KERNEL_TOKENS else nullcontext()
