"""The errors that a user can fix, and how they are shown."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A user error reports bad input. Its message names the place, the cause and the remedy."""


class ClusterError(UserError):
    """A cluster error is a fault of the cluster, not of the input, so finished work is kept."""


class Stopped(Exception):
    """This is raised after a signal has stopped the work cleanly. `number` is that signal."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def plain_errors(status: int = 1) -> Iterator[None]:
    """End the process with one message instead of a traceback.

    A `UserError` or an `OSError` exits with `status`. A signal exits with 128 plus its number, as
    in a shell.
    """
    try:
        yield
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(status)
    except KeyboardInterrupt:
        # The status must not be 0, or DVC would record the stage as finished.
        sys.exit(128 + signal.SIGINT)
    except Stopped as stop:
        sys.exit(128 + stop.number)


def refuse_newer(name: object, version: int, newest: int) -> None:
    """Raise if a file has a format version above the newest that this release can read."""
    if version > newest:
        raise UserError(f"{name} has format {version}, from a later release. Upgrade Tamis.")


@contextmanager
def explained(message: Callable[[Exception], str]) -> Iterator[None]:
    """Turn any exception in the block into a `UserError`, with the text that `message` gives.

    This is for libraries that raise errors of many classes on bad input.
    """
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(message(error)) from None
