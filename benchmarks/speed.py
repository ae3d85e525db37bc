"""Time Tamis beside eole and CTranslate2, in turn, on Multi30k's English and French.

    make bench DATA=path/to/multi30k [PARTS="training time_to_quality decoding overhead"]
    make bench PARTS="wide studies" WIDE_DATA=path/to/data [BEFORE=revision]

WIDE_DATA has europarl/train.{en,fr}.gz and newstest/newstest{2013,2014}.{en,fr}.
The settings of all three are in speed.yaml. A part replaces only its own entry in results.json.
"""

import argparse
import os
import platform
import shutil
import statistics
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from contest import decoding
from contest.eole import Eole
from contest.ours import Ours
from contest.timing import flops_a_token, matrix_product_rate, tokens_a_second
from contest.wide import Cases, Figures, survey
from ruamel.yaml import YAML

from tamis.common.devices import choose_device, has_bfloat16
from tamis.common.files import flatten, read_json, write_json
from tamis.common.settings import Precision

HERE, WORK = Path(__file__).parent, Path("build/bench").absolute()
SETTINGS = YAML(typ="safe").load(HERE / "speed.yaml")
PARTS = ("training", "time_to_quality", "decoding", "overhead")
WIDE_PARTS = ("wide", "studies")
CPU = choose_device("cpu")
# The last is the quicker for eole.
PRECISIONS: list[Precision] = ["float32", "bfloat16"] if has_bfloat16(CPU) else ["float32"]
# Its figures, and the peer's time over ours.
Result = tuple[dict[str, Any], float | None]


def median_ratio(above: list[float], below: list[float]) -> float:
    return round(statistics.median(above) / statistics.median(below), 2)


class Contest:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self._data, self._rounds = options, options.data, options.rounds

    @cached_property
    def _ours(self) -> Ours:
        files = [f"--{split}={self._data}/{split}" for split in ("train", "valid", "test")]
        project = Ours.create(WORK / "tamis", "--src=en", "--tgt=fr", *files)
        project.prepare(SETTINGS["tamis"])
        return project

    @cached_property
    def _eole(self) -> Eole:
        return Eole(WORK / "eole", self._ours, SETTINGS["eole"])

    def training(self) -> Result:
        figures: dict[str, Any] = {
            precision: {
                preset: self._throughput(preset, precision, updates)
                for preset, updates in SETTINGS["training"]["updates"].items()
            }
            for precision in ("float32", "auto")
        }
        return figures, figures["auto"]["tiny"]["speedup"]

    def _throughput(
        self, preset: str, precision: Precision, updates: dict[str, int]
    ) -> dict[str, Any]:
        """Time both tools in a precision. With `auto`, each has its quickest."""
        shared = PRECISIONS[-1] if precision == "auto" else precision
        ours, theirs, shares = [], [], []
        for _ in range(self._rounds):
            task = self._ours.task_with_adam(
                preset, SETTINGS["training"]["update_tokens"], precision
            )
            rate = matrix_product_rate(CPU, shared)
            ours.append(tokens_a_second(task, **updates))
            shares.append(ours[-1] * flops_a_token(task) / rate)
            theirs.append(self._eole.tokens_a_second(task.network.shape, shared, **updates))
        return {
            "tokens_a_second": {"tamis": ours, "peer": theirs},
            "share_of_matrix_rate": shares,
            "speedup": median_ratio(ours, theirs),
        }

    def time_to_quality(self) -> Result:
        """Race to a BLEU goal, with a seed for each round. A missed goal gives no ratio."""
        wanted, shape = SETTINGS["time_to_quality"], self._ours.shape("tiny")
        runs: dict[str, list[dict[str, float]]] = {"tamis": [], "peer": []}
        for seed in range(1, self._rounds + 1):
            runs["tamis"].append(self._ours.train(wanted["tamis"] | {"seed": seed}))
            runs["peer"].append(self._eole.train(shape, PRECISIONS[-1], seed, wanted["eole"]))
            print({name: repeats[-1] for name, repeats in runs.items()}, flush=True)
        figures: dict[str, Any] = {
            key: {name: [run[key] for run in repeats] for name, repeats in runs.items()}
            for key in runs["tamis"][0]
        }
        figures["reached"] = {
            name: statistics.median(repeats) >= wanted["bleu"]
            for name, repeats in figures["valid_bleu"].items()
        }
        speedup = median_ratio(figures["seconds"]["peer"], figures["seconds"]["tamis"])
        return figures, speedup if figures["reached"]["tamis"] else None

    def decoding(self) -> Result:
        if not (self._ours.root / "models/final").exists():
            self._ours.train(SETTINGS["time_to_quality"]["tamis"])
        figures = decoding.race(self._ours, WORK, SETTINGS["ctranslate2"], self._rounds)
        return figures, median_ratio(figures["seconds"]["peer"], figures["seconds"]["tamis"])

    def wide(self) -> Result:
        """Time many commands and inputs, and race the decoders on the large model among them."""
        figures = self._survey(Cases.wide)
        race = decoding.race(Ours(WORK / "wide/now/large"), WORK, SETTINGS["ctranslate2"], 1)
        return {**figures, "decoding": race}, None

    def studies(self) -> Result:
        """Time the studies and the language models."""
        return self._survey(Cases.studies), None

    def _survey(self, part: Callable[[Cases], Figures]) -> dict[str, Any]:
        data, before = self._options.wide_data, self._options.before
        cases = survey(part, data, WORK / part.__name__, before, SETTINGS["wide"])
        return {"before": before, "cases": cases}

    def overhead(self) -> Result:
        """Run the demo once, and measure how much of its time is not training."""
        demo = Ours.create(WORK / "demo")
        whole = demo.run("dvc", "repro")
        training = read_json(demo.root / "metrics/train.json")["train"]["seconds"]
        return {
            "demo_seconds": whole,
            "share_that_is_not_training": 1 - training / whole,
            "idle_repro_seconds": [demo.run("dvc", "repro") for _ in range(self._rounds)],
            "help_seconds": [demo.run("tamis", "--help") for _ in range(self._rounds)],
        }, None


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(child) for key, child in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=os.path.abspath, nargs="?")
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, *WIDE_PARTS], default=PARTS)
    parser.add_argument("--wide-data", type=lambda name: Path(name).absolute())
    parser.add_argument("--before")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if set(options.parts) & set(WIDE_PARTS) and not options.wide_data:
        parser.error("Name the folder that has europarl and newstest, as WIDE_DATA.")
    if set(options.parts) - {*WIDE_PARTS, "overhead"} and not options.data:
        parser.error("Name Multi30k's folder, as DATA.")
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    contest, path = Contest(options), HERE / "results.json"
    results = read_json(path) if path.exists() else {"speedup": {}}
    for part in options.parts:
        machine = {
            "processor": platform.machine(),
            "threads": torch.get_num_threads(),
            "matrix_gflops": {
                precision: matrix_product_rate(CPU, precision) / 1e9 for precision in PRECISIONS
            },
        }
        measure: Callable[[], Result] = getattr(contest, part)
        figures, speedup = measure()
        results[part] = rounded({"machine": machine, **figures})
        if part not in ("overhead", *WIDE_PARTS):
            results["speedup"][part] = speedup
        if part == "decoding":
            seconds = figures["seconds"]
            results["speedup"]["decoding_int8"] = median_ratio(
                seconds["peer_int8"], seconds["tamis"]
            )
        write_json(path, results)
        for key, figure in flatten(results[part], f"{part}.").items():
            if isinstance(figure, list):
                figure = f"{statistics.median(figure):g} ({min(figure):g} to {max(figure):g})"
            print(f"{key}: {figure}", flush=True)
    print("The peer's time over ours:", results["speedup"])


if __name__ == "__main__":
    main()
