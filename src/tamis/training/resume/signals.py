"""Turn the signals that would kill a run into a request to save and stop."""

import os
import signal
from typing import Any, Self

# If DVC is killed, nothing would record the stage's outputs, so the stage should stop too. A change
# of the parent's process id shows that DVC is gone.
PARENT = os.getppid()


class StopRequest:
    """Inside this context, SIGINT, SIGTERM and SIGHUP are only noted, so a run can save first.

    A second Ctrl-C interrupts at once. With `follows_parent`, the end of the parent process counts
    as a SIGHUP.
    """

    def __init__(self, follows_parent: bool = True) -> None:
        self._follows_parent = follows_parent
        self._received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        numbers = [signal.SIGINT, signal.SIGTERM]
        # Under nohup, SIGHUP is ignored, and must stay so.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
        self._handlers = {number: signal.signal(number, self._receive) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    @property
    def number(self) -> int:
        """Return the number of the signal that has asked for a stop, or 0 if none has."""
        if self._received:
            return self._received
        is_orphan = self._follows_parent and os.getppid() != PARENT
        return signal.SIGHUP if is_orphan else 0

    def _receive(self, number: int, _: object) -> None:
        if number == self._received == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number
