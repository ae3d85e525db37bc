"""Interrupt a training at random moments, and check that it ends with the same model.

    python benchmarks/interruptions.py [--stops 20]

Run it in a scratch copy of a project whose `dvc repro` has finished, with a small
train.save_seconds. It starts DVC on a pseudo-terminal, by turns as `repro` and as `exp run`.
"""

import argparse
import os
import pty
import random
import re
import select
import signal
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock

from tamis.common.files import PARTIAL, file_sha256

MODEL = Path("models/final/model.safetensors")
WAYS = ("Ctrl+C", "SIGTERM", "SIGKILL", "SIGKILL in a save", "SIGTERM to dvc alone", "hang-up")
LONGEST_WAIT_SECONDS = 0.4


def read_some(terminal: int, seconds: float) -> bytes | None:
    """Return the terminal's next output, or None once it has no process left."""
    with suppress(OSError):
        return os.read(terminal, 65_536) if select.select([terminal], [], [], seconds)[0] else b""
    return None


def run(command: list[str], way: str | None, wait: float) -> str:
    """Return what DVC printed until it was stopped in this way, or had finished."""
    process, terminal = pty.fork()
    if not process:
        for number in (signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)  # this script may run under nohup
        os.execvp(command[0], command)
    printed, due = b"", None
    while (some := read_some(terminal, 0.001)) is not None:
        printed += some
        if way and due is None and b"tokens/s" in printed:
            due = time.monotonic() + wait
        is_saving = way != "SIGKILL in a save" or any(Path(".resume").glob(f"*/save-*{PARTIAL}"))
        if way and due and time.monotonic() > due and is_saving:
            if way == "hang-up":
                break
            if way == "Ctrl+C":
                os.write(terminal, b"\x03")
            else:
                send = os.kill if way.endswith("alone") else os.killpg
                send(process, getattr(signal, way.split()[0]))
            way = None
    else:
        if way:
            raise SystemExit("The run ended before it could be stopped. Give it more tokens.")
    os.close(terminal)
    os.waitpid(process, 0)
    for lock in Path(".resume").glob("*/lock"):
        FileLock(lock).acquire().lock.release()  # the stage may outlive DVC by a save
    return printed.decode(errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stops", type=int, default=20)
    stops, wanted, draw = parser.parse_args().stops, file_sha256(MODEL), random.Random(0)
    commands = cycle(
        (
            ["dvc", "repro"],
            ["dvc", "exp", "run"],
            ["dvc", "repro"],
            ["dvc", "repro"],
            ["dvc", "exp", "run"],
        )
    )
    for way, _ in zip(cycle(WAYS), range(stops)):
        command = next(commands)
        forced = [*command, "--force", "--single-item", "train"]
        printed = run(forced, way, draw.uniform(0, LONGEST_WAIT_SECONDS))
        resumed = re.findall(r"Resuming from update \d+", printed) or ["from the start"]
        faults = " TRACEBACK" if "Traceback" in printed else ""
        print(f"{' '.join(command)}: {resumed[0]}, then {way}{faults}", flush=True)
    run(["dvc", "repro", "--force", "--single-item", "train", "average"], None, 0)
    print(f"The model has the same bytes: {file_sha256(MODEL) == wanted}")


if __name__ == "__main__":
    main()
