"""DVC's command line, in a process that ends when its standard input is closed.

A study that is killed thus takes its runs with it, and each of them saves as it goes.
"""

import atexit
import gc
import os
import sys
from threading import Thread

from dvc.cli import main


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # as for a stage
    atexit.register(gc.freeze)
    Thread(target=_end_with_input, daemon=True).start()
    sys.exit(main(sys.argv[1:]))
