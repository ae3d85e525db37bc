"""Time and memory of the cleaning stages on a large corpus, beside OpusFilter's three rules.

    python benchmarks/filter_speed.py DATA [--pairs 1000000] [--opusfilter PROGRAM] [--cluster]

DATA has the folders news-commentary and newstest. Each pair of the corpus joins two of their
shorter pairs, so all are distinct, aligned and of news length. Install OpusFilter apart, and
name its `opusfilter` program. `--cluster` runs the stages again, on a Dask worker for each core.
Linux only, for the memory figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from distributed import Client
from ruamel.yaml import YAML

from tamis.common.files import file_sha256
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import ReadingSettings
from tamis.corpus.sources.files import read_corpus
from tamis.corpus.sources.paths import find_files
from tamis.project.template import template_files
from tamis.text.languages import Languages

NEWS = (
    "news-commentary/news-commentary-v8.fr-en",
    "newstest/newstest2013",
    "newstest/newstest2014",
)
CLEANING = ("source", "download", "repair", "noise", "score", "filter")
ENCODING = ("reverse", "synthesize", "tokenizer", "encode")
LONGEST_HALF = 110
READING = Reading(Languages("en", "fr"), ReadingSettings())
OPUSFILTER_RULES = [
    {"LengthFilter": {"unit": "word", "min_length": 1, "max_length": 200}},
    {"LengthRatioFilter": {"unit": "char", "threshold": 2}},
    {"CharacterScoreFilter": {"scripts": ["Latin", "Latin"], "thresholds": [0.9, 0.9]}},
]


def write_corpus(data: Path, pairs: int, folder: Path) -> None:
    news = pl.concat(
        batch
        for name in NEWS
        for batch in read_corpus(find_files(name, READING.languages, data), READING)
    )
    halves = news.filter(
        pl.col("src").str.len_chars().is_between(20, LONGEST_HALF), pl.col("tgt") != ""
    )
    halves = halves.unique("src", keep="first", maintain_order=True)
    chosen = np.random.default_rng(0).choice(halves.height**2, pairs, replace=False)
    for side, language in (("src", "en"), ("tgt", "fr")):
        with (folder / f"corpus.{language}").open("w", encoding="utf-8") as file:
            for some in np.array_split(chosen, 1 + pairs // 100_000):
                first, second = np.divmod(some, halves.height)
                file.writelines(halves[side][first] + " " + halves[side][second] + "\n")


def timed(label: str, folder: Path, *command: str) -> float:
    started = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit((folder / "log").read_text())
    print(f"{label}: {seconds:.1f} s, {usage.ru_maxrss / 2**20:.2f} GiB", flush=True)
    return seconds


def set_params(folder: Path, max_length_ratio: float, address: str = "") -> None:
    params = YAML().load(Path("params.yaml"))
    params["corpus"]["preset"] = "files"
    params["corpus"]["files"]["train"] = "corpus"
    params["filter"]["strict"]["max_length_ratio"] = max_length_ratio
    params["cluster"]["address"] = address
    YAML().dump(params, folder / "params.yaml")


@contextmanager
def started_cluster(folder: Path) -> Iterator[tuple[str, list[int]]]:
    """Start a cluster, and give its address and the workers' process ids."""
    place = folder / "scheduler.json"
    dask = [sys.executable, "-m", "dask"]
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options += ["--scheduler-file", str(place)]
    commands = [[*dask, "scheduler", "--port", "0"]]
    for core in (cores := os.sched_getaffinity(0)):
        commands.append(["taskset", "-c", str(core), *dask, "worker", "--nthreads", "1"])
    running = [subprocess.Popen([*each, *options], stderr=subprocess.DEVNULL) for each in commands]
    try:
        with Client(scheduler_file=str(place)) as client:
            client.wait_for_workers(len(cores))
            found = client.scheduler.address, list(client.run(os.getpid).values())
        yield found
    finally:
        for process in reversed(running):
            process.terminate()
            process.wait()


def peak_gib(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**20


def stage(folder: Path, name: str, label: str = "") -> float:
    return timed(label or name, folder, sys.executable, "-m", f"stages.{name}")


def measure(folder: Path, opusfilter: str | None, on_cluster: bool) -> None:
    shutil.copytree("stages", folder / "stages")
    (folder / "dvc.yaml").write_text(template_files()["dvc.yaml"])
    set_params(folder, max_length_ratio=2.0)
    seconds = {name: stage(folder, name) for name in CLEANING}
    here = sum(seconds.values()) + sum(stage(folder, name) for name in ENCODING)
    sizes = {path: path.stat().st_size for path in folder.glob("data/**/*") if path.is_file()}
    print(f"The stages' files take {sum(sizes.values()) / 2**30:.2f} GiB")
    if on_cluster:
        hashes = {path: file_sha256(path) for path in sizes if path.parent.name != "stamps"}
        with started_cluster(folder) as (address, workers):
            set_params(folder, 2.0, address)
            there = sum(
                stage(folder, name, f"{name} on the cluster") for name in CLEANING + ENCODING
            )
            peaks = ", ".join(f"{peak_gib(worker):.2f}" for worker in workers)
        same = all(file_sha256(path) == before for path, before in hashes.items())
        print(f"The cluster: {there / here:.2f} times as long, workers of {peaks} GiB, {same=}")
    set_params(folder, max_length_ratio=1.5)
    stage(folder, "filter", "filter with another threshold")
    if not opusfilter:
        return
    files = {"inputs": ["corpus.en", "corpus.fr"], "outputs": ["kept.en", "kept.fr"]}
    step = {"type": "filter", "parameters": {**files, "n_jobs": 2, "filters": OPUSFILTER_RULES}}
    (folder / "opusfilter.yaml").write_text(json.dumps({"steps": [step]}))
    peer = timed("OpusFilter", folder, opusfilter, "opusfilter.yaml")
    print(f"From text files to strict's output: {sum(seconds.values()) / peer:.2f} times its time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument(
        "--opusfilter", type=lambda name: os.path.abspath(shutil.which(name) or name)
    )
    parser.add_argument("--cluster", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        write_corpus(options.data, options.pairs, Path(scratch))
        measure(Path(scratch), options.opusfilter, options.cluster)


if __name__ == "__main__":
    main()
