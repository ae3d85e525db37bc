"""Hand tensors to a kernel as two-dimensional NumPy arrays, and give it working memory."""

import ctypes
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array
from tamis.models.dispatch import LANES


def rows_of(tensor: Tensor, dimensions: int = 1) -> Array:
    """Return a two-dimensional view of a contiguous tensor, with its last `dimensions` as columns.

    The view does not keep the tensor alive, so the caller must. The view is made from the raw
    address, since a torch operation would release the GIL and then have to wait to get it back.
    """
    assert tensor.is_contiguous()
    shape, memory = tensor.shape, _Memory.from_address(tensor.data_ptr())
    columns = shape[-1] if dimensions == 1 else math.prod(shape[-dimensions:])
    return np.ndarray((tensor.numel() // columns, columns), TYPES[tensor.dtype], memory)


def uncleared(dtype: type, *shape: int) -> Array:
    """Return an array of four-byte numbers that starts at a cache line, with any content."""
    memory = np.empty(math.prod(shape) + LANES, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % (4 * LANES)
    return np.ndarray(shape, dtype, memory, start)


def scratch(*shape: int) -> Array:
    """Return float32 zeros aligned to a cache line, with each row padded to a multiple of 16."""
    array = uncleared(np.float32, *shape[:-1], -(-shape[-1] // LANES) * LANES)
    array.fill(0)
    return array


# NumPy has no bfloat16, so such a tensor is viewed as uint16.
TYPES = {
    torch.float32: np.float32,
    torch.bfloat16: np.uint16,
    torch.int64: np.int64,
    torch.int32: np.int32,
    torch.complex64: np.complex64,
}
_Memory: Any = ctypes.c_char * 2**46  # one type for all sizes, since a type is slow to make
# A kernel gets this in place of an optional array that is absent.
NO_ROWS = np.empty((0, 1), np.float32)
