"""Turn the signals that would kill a run into a request to save and stop."""

import os
import signal
from typing import Any, Self

# If DVC is killed, nothing records what its stage goes on to write. So the stage stops too.
PARENT = os.getppid()


class StopRequest:
    def __init__(self, follows_parent: bool = True) -> None:
        self._follows_parent = follows_parent
        self._received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            numbers.append(signal.SIGHUP)
        self._handlers = {number: signal.signal(number, self._receive) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    @property
    def number(self) -> int:
        """The signal that asked for the stop, or 0."""
        is_orphan = self._follows_parent and os.getppid() != PARENT
        return self._received or (signal.SIGHUP if is_orphan else 0)

    def _receive(self, number: int, _: object) -> None:
        if number == self._received == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number
