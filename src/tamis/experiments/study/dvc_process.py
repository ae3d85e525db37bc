"""Run DVC's command line in a process that ends when its standard input is closed.

So if a study is killed, its runs end too, and each training saves a checkpoint as it stops.
"""

import atexit
import gc
import os
import sys
from threading import Thread

from dvc.cli import main


def _end_with_input() -> None:
    """Wait until standard input is closed, and then end the process at once."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    # As in a stage, garbage is collected rarely and not at exit, which saves time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    Thread(target=_end_with_input, daemon=True).start()
    sys.exit(main(sys.argv[1:]))
