"""Faults that the user can mend, and how they are shown."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input. The message names the place, the cause and the remedy."""


class Stopped(Exception):
    """A signal asked for the work to end, and it has ended in good order."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def plain_errors(status: int = 1) -> Iterator[None]:
    """End the process with one message instead of a traceback."""
    try:
        yield
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(status)
    except KeyboardInterrupt:
        # DVC would record an exit status of 0 as a finished stage.
        sys.exit(128 + signal.SIGINT)
    except Stopped as stop:
        sys.exit(128 + stop.number)


def refuse_newer(name: object, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(f"{name} has format {version}, from a later release. Upgrade Tamis.")


@contextmanager
def explained(message: Callable[[Exception], str]) -> Iterator[None]:
    """For libraries that raise errors of many classes on bad input."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(message(error)) from None


class ClusterError(UserError):
    """The input is not at fault, so the work that is done is worth keeping."""
