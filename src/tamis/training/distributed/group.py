"""Connect the processes that train one model together. Most often there is only one."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from tamis.common.devices import Readback, on_device
from tamis.errors import UserError

# This is how long the other processes wait while the main process validates, saves, or hashes the
# corpus.
PATIENCE = timedelta(minutes=30)


class LostContact(UserError):
    """This error means that another process of the group has ended or cannot be reached."""


@dataclass(frozen=True)
class ProcessGroup:
    """This is one process's view of its group: its device, its rank, and the group's size."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """Say whether this is the main process, which alone prints messages and writes files."""
        return self.rank == 0

    def all_sum(self, local: Tensor) -> Tensor:
        """Sum a tensor over all processes, in place, and return it."""
        if self.size > 1:
            distributed.all_reduce(local)
        return local

    def all_max(self, local: int) -> Readback:
        """Start an all-reduce for the maximum of `local`. `read()` on the result waits for it."""
        value = on_device(np.array(local), self.device)
        distributed.all_reduce(value, distributed.ReduceOp.MAX)
        return Readback(value)

    def from_main(self, work: Callable[[], Any]) -> Any:
        """Call `work` in the main process only, and return its result in every process.

        The result is sent as JSON, since a pickle could run code.
        """
        result = work() if self.is_main else None
        if self.size == 1:
            return result
        encoded = json.dumps(result).encode() if self.is_main else b""
        # A broadcast needs a buffer of the same size in every process.
        length = self.all_max(len(encoded)).read()
        content = torch.frombuffer(bytearray(encoded.ljust(length)), dtype=torch.uint8)
        content = content.to(self.device)
        distributed.broadcast(content, src=0)
        return json.loads(content.cpu().numpy().tobytes())

    @contextmanager
    def in_contact(self) -> Iterator[None]:
        """Turn a failure to reach the other processes into a `LostContact` error."""
        try:
            yield
        except RuntimeError as error:
            # Gloo raises a plain RuntimeError, which names its source file.
            is_lost = isinstance(error, distributed.DistError) or "gloo" in str(error).lower()
            if self.size == 1 or not is_lost:
                raise
            raise LostContact("Another training process has ended or cannot be reached.") from None


@contextmanager
def joined_group(device: torch.device) -> Iterator[ProcessGroup]:
    """Join the group that torchrun has started this process in, or yield a group of one."""
    if not distributed.is_torchelastic_launched():
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    group = ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    try:
        with group.in_contact():
            yield group
    except LostContact:
        if group.is_main:
            raise
        raise SystemExit(1) from None  # Only the main process prints the error.
    distributed.destroy_process_group()
