"""Train beside one busy process, against training on one core of an idle machine.

python benchmarks/busy_machine.py PROJECT      # one in which the stage `encode` has run
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import torch
from contest.ours import Ours
from contest.timing import tokens_a_second

ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    ours = Ours(parser.parse_args().project)

    def speed(threads: int) -> float:
        torch.set_num_threads(threads)
        return tokens_a_second(ours.task_with_adam("tiny", 1000, "auto"), untimed=25, timed=75)

    cores, ratios = torch.get_num_threads(), []
    for _ in range(ROUNDS):
        alone = speed(1)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                ratios.append(speed(cores) / alone)
            finally:
                busy.kill()
    print(f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
