"""Compile a kernel once for each machine, and hand tensors to it."""

import ast
import ctypes
import hashlib
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from filelock import FileLock
from numba.core import caching
from platformdirs import user_cache_path
from torch import Tensor

from tamis.models.dispatch import LANES

Array = Any  # of two dimensions and contiguous, unless a kernel says otherwise


@cache
def _version() -> str:
    trees = (ast.parse(path.read_bytes()) for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256("".join(map(ast.dump, trees)).encode()).hexdigest()[:16]


class _ByContent(caching.UserWideCacheLocator):  # type: ignore[misc]
    """Numba goes by a file's path and time, so each experiment's copy would be compiled anew."""

    def get_cache_path(self) -> str:
        return str(user_cache_path("tamis") / "kernels" / f"{_version()}-{numba.__version__}")

    def get_source_stamp(self) -> str:
        return _version()

    def get_disambiguator(self) -> str:
        return "0"


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ByContent,)


class _LockedCache(caching.FunctionCache):  # type: ignore[misc]
    """Two processes that save at once could give the code for two types one file name."""

    _impl_class = _Storage

    def load_overload(self, *arguments: Any) -> Any:
        with FileLock(Path(self.cache_path, "lock")):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with FileLock(Path(self.cache_path, "lock")):
            super().save_overload(*arguments)


def helper(function: Callable[..., Any]) -> Any:
    """Without Numba's runtime, which would count references to each array in every call."""
    return numba.njit(function, nogil=True, error_model="numpy", forceinline=True, _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(function, nogil=True, error_model="numpy", _nrt=False)
    if _ByContent.from_function(function, __file__):  # there is a folder to write to
        compiled._cache = _LockedCache(function)
    return compiled


def rows_of(tensor: Tensor, dimensions: int = 1) -> Array:
    """A contiguous tensor's memory, with its last `dimensions` as the columns. Keep the tensor.

    Any operation of torch's would hand Python's lock to another thread, and then wait for it.
    """
    assert tensor.is_contiguous()
    shape, memory = tensor.shape, _Memory.from_address(tensor.data_ptr())
    columns = shape[-1] if dimensions == 1 else math.prod(shape[-dimensions:])
    return np.ndarray((tensor.numel() // columns, columns), TYPES[tensor.dtype], memory)


def scratch(*shape: int) -> Array:
    """Zeros that start at a cache line, with room for whole vectors in each row."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    memory = bytearray(4 * (math.prod(shape) + LANES))
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % (4 * LANES)
    return np.ndarray(shape, np.float32, memory, start)


# NumPy has no bfloat16, so its bits stand in.
TYPES = {
    torch.float32: np.float32,
    torch.bfloat16: np.uint16,
    torch.int64: np.int64,
    torch.int32: np.int32,
    torch.complex64: np.complex64,
}
_Memory: Any = ctypes.c_char * 2**46  # one type for all sizes, since a type is slow to make
NO_ROWS = np.empty((0, 1), np.float32)
