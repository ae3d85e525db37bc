"""Choose the device and the precision to compute with, and copy data to and from the device."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tamis.common.gpus import REMEDY, gpu_fault, installed_gpu, torchrun_rank, unusable_gpu
from tamis.common.parallel import usable_cores
from tamis.common.progress import say
from tamis.common.settings import DeviceName, Precision
from tamis.errors import UserError

# This is a CUDA compute capability. Older GPUs have no tensor cores for float16.
FIRST_FAST_FLOAT16 = (7, 0)
# Only CUDA has an exception class for a lack of memory, so the message has to be read.
OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc")
# These are the numbers of two options of `mallopt`, from glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# This is true in a thread whose linear layers are to multiply in eight bits, as autocast cannot.
IN_EIGHT_BITS = ContextVar("in_eight_bits", default=False)


class OutOfMemory(UserError):
    """This is raised when the device has run out of memory. Its message gives a remedy."""


def keep_freed_memory() -> None:
    """Tell glibc to keep freed memory for reuse.

    By default it hands each large tensor back to the operating system, and the next one has to
    fault its pages in again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)  # This is the highest value that glibc accepts.
        mallopt(M_TRIM_THRESHOLD, 2**30)


def intended_device(name: DeviceName) -> torch.device:
    """Return the device that the setting `device` stands for, without running anything on a GPU.

    This also tunes malloc, and limits torch's threads to the cores that the process may use.
    """
    keep_freed_memory()
    if "OMP_NUM_THREADS" not in os.environ and usable_cores() < torch.get_num_threads():
        torch.set_num_threads(usable_cores())
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() or installed_gpu() else "cpu"
    return torch.device(name)


def choose_device(name: DeviceName = "auto") -> torch.device:
    """Return the device for this process. A GPU is first tested with a small computation.

    If the test fails, `auto` falls back to the CPU. An explicit GPU, or a process that torchrun
    started, raises an error instead.
    """
    device = intended_device(name)
    if device.type == "cpu" or not (fault := gpu_fault(device.type)):
        return device
    # Processes that train together would wait for ever for one that has moved to the CPU.
    if name != "auto" or torchrun_rank() is not None:
        raise unusable_gpu(fault)
    say(f"Note: {fault} The CPU is used instead. {REMEDY}")
    return torch.device("cpu")


def describe_device(device: torch.device) -> str:
    """Return the name of a CUDA GPU's model, or the type of any other device."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def has_bfloat16(device: torch.device) -> bool:
    """Say whether the device has instructions for bfloat16. Emulation does not count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


@cache
def vnni_lanes() -> int:
    """Return the 32-bit lanes of this processor's instruction for eight-bit products, or 0.

    Without VNNI, x86 can multiply bytes only into 16-bit sums, which saturate.
    """
    features = torch.cpu.get_capabilities()
    if features.get("avx512_vnni", False):
        return 16
    return 8 if features.get("avx_vnni", False) else 0


def choose_precision(name: Precision, device: torch.device) -> torch.dtype:
    """Return the dtype that the setting names. `auto` is the device's fastest kind of float."""
    on_cuda = device.type == "cuda"
    if name == "bfloat16" and on_cuda and not has_bfloat16(device):
        raise UserError(f"{describe_device(device)} has no bfloat16. Set train.precision to auto.")
    if name != "auto":
        return getattr(torch, name)
    if has_bfloat16(device):
        return torch.bfloat16
    has_float16 = on_cuda and torch.cuda.get_device_capability(device) >= FIRST_FAST_FLOAT16
    return torch.float16 if has_float16 else torch.float32


@contextmanager
def computing_in(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Run the block under autocast to `dtype`, and on CUDA without cuDNN's attention.

    With int8, only the linear layers use eight bits, and all else uses the fastest kind of float.
    """
    if dtype == torch.int8:
        before = IN_EIGHT_BITS.set(True)
        try:
            with computing_in(device, choose_precision("auto", device)):
                yield
        finally:
            IN_EIGHT_BITS.reset(before)
        return
    # cuDNN's attention builds a new plan for every shape, and packed batches have many shapes.
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    attention = sdpa_kernel(kernels) if device.type == "cuda" else nullcontext()
    lowered = None if dtype == torch.float32 else dtype
    # Autocast's cache of cast weights is off: threads would share it, and it saves nothing, since
    # each weight is used only once.
    with torch.autocast(device.type, lowered, bool(lowered), cache_enabled=False), attention:
        yield


@contextmanager
def memory_advice(remedy: str) -> Iterator[None]:
    """Turn a lack of memory in the block into an `OutOfMemory` error that gives this remedy."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not OUT_OF_MEMORY.search(str(error)):
            raise
        raise OutOfMemory(f"The device ran out of memory. {remedy}") from None


def wait_for(device: torch.device) -> None:
    """Wait until the device has finished all the work that is queued on it."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


class Readback:
    """A readback is a copy of a tensor to the host that is started at once and read later.

    `read` waits only for the GPU work that was queued before the copy, not for any later work.
    """

    def __init__(self, tensor: torch.Tensor) -> None:
        self._copy = tensor.to("cpu", non_blocking=tensor.is_cuda)
        self._done = torch.cuda.current_stream().record_event() if tensor.is_cuda else None

    def read(self) -> Any:
        """Wait for the copy, and return the tensor's values as Python numbers."""
        if self._done:
            self._done.synchronize()
        return self._copy.tolist()


def on_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return the array as a tensor on the device. On a CPU it shares the array's memory."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        # Only a copy from pinned memory does not wait for the GPU.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor if device.type == "cpu" else tensor.to(device)
