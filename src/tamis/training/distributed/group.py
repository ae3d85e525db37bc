"""The processes that train one model together. Most often there is only one."""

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

# The others wait while the main process validates, saves, or hashes the corpus.
PATIENCE = timedelta(minutes=30)


class LostContact(UserError):
    pass


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The main process alone talks and writes."""
        return self.rank == 0

    def all_sum(self, local: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(local)
        return local

    def all_max(self, local: int) -> Readback:
        value = on_device(np.array(local), self.device)
        distributed.all_reduce(value, distributed.ReduceOp.MAX)
        return Readback(value)

    def from_main(self, work: Callable[[], Any]) -> Any:
        """All get the main process's result, as JSON, since a pickle could run code."""
        result = work() if self.is_main else None
        if self.size == 1:
            return result
        encoded = json.dumps(result).encode() if self.is_main else b""
        length = self.all_max(len(encoded)).read()
        content = torch.frombuffer(bytearray(encoded.ljust(length)), dtype=torch.uint8)
        content = content.to(self.device)
        distributed.broadcast(content, src=0)
        return json.loads(content.cpu().numpy().tobytes())

    @contextmanager
    def in_contact(self) -> Iterator[None]:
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
    """The group that torchrun has started this process in, or one of this process alone."""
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
        raise SystemExit(1) from None  # one message is enough
    distributed.destroy_process_group()
