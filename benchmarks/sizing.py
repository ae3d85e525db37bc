"""Train the preset `auto` beside half and twice its width, for the same time each.

    python benchmarks/sizing.py NAME --train PREFIX --valid PREFIX [--minutes 1 4 16]

It records each model's valid bits per byte under sizing.NAME in results.json. The minutes are those
of the updates alone. The three models of a round share the tokenizer that `auto` gets.
"""

import argparse
import math
import shutil
from pathlib import Path
from typing import Any

import torch
from contest.ours import Ours
from filelock import FileLock

from tamis.common.files import read_columns, read_json, write_json
from tamis.pipeline import layout
from tamis.tokens.arrays import EncodedCorpus
from tamis.translation.choice import model_choice
from tamis.translation.planning import timed_run

RESULTS = Path(__file__).with_name("results.json")
WORK = Path("build/sizing").absolute()
WIDTH_FACTORS = {"half": 0.5, "auto": 1, "twice": 2}
FIRST_GUESS_A_MINUTE = 1_500_000
# The budget decides the shape and the size of an update, and so the speed. It is corrected this
# many times, each after a rehearsal of this many seconds.
CORRECTIONS = 2
REHEARSAL_SECONDS = 2


def budget_for(project: Ours, seconds: float, guess: int, settings: dict[str, Any]) -> int:
    """Return the budget whose updates take this long."""
    for _ in range(CORRECTIONS):
        params = project.params.with_values(settings | {"train.max_tokens": guess})
        run = timed_run(params, project.root, REHEARSAL_SECONDS)
        guess = int(float(f"{guess * seconds / run.forecast.updates:.2g}"))
    return guess


def trained(project: Ours, settings: dict[str, Any]) -> dict[str, Any]:
    """Train a model with these params, and return its size, its time and its valid score."""
    for folder in (".resume", "models"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    project.set(settings)
    project.run("python", "-m", "stages.train")
    metrics = read_json(project.root / layout.METRICS["train"])["train"]
    loss = read_columns((project.root / layout.CURVES["valid"]).read_bytes())["loss"][-1]
    corpus = EncodedCorpus.open(project.root / layout.ENCODED)
    valid_bytes = sum(len(text.encode()) + 1 for text in corpus.valid_text["references"])
    return {
        **{key: metrics[key] for key in ("shape", "tokens", "seconds")},
        "bits_per_byte": round(loss * len(corpus.valid.tgt.ids) / math.log(2) / valid_bytes, 4),
    }


def one_round(project: Ours, minutes: float) -> dict[str, Any]:
    """Return the figures of the three widths, each trained for these minutes."""
    seconds = 60 * minutes
    guess = round(FIRST_GUESS_A_MINUTE * minutes)
    project.prepare({"model.auto.width": "auto", "train.max_tokens": guess})
    tokens = budget_for(project, seconds, guess, {})
    corpus_tokens = EncodedCorpus.open(project.root / layout.ENCODED).facts.unfiltered_target_tokens
    params = project.params.with_values({"train.max_tokens": tokens})
    width = model_choice(params, corpus_tokens).shape.width

    # All three are timed before any is trained, so that the machine is as quick for each.
    settings = {}
    for name, factor in WIDTH_FACTORS.items():
        of_width = {"model.auto.width": round(factor * width)}
        budget = budget_for(project, seconds, round(tokens / factor**2), of_width)
        settings[name] = of_width | {"train.max_tokens": budget}
    figures = {name: trained(project, settings[name]) for name in WIDTH_FACTORS}
    best = min(run["bits_per_byte"] for run in figures.values())
    return figures | {"auto_over_best": round(figures["auto"]["bits_per_byte"] / best, 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    for split in ("train", "valid"):
        parser.add_argument(f"--{split}", type=lambda name: Path(name).absolute(), required=True)
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="fr")
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 4, 16])
    options = parser.parse_args()

    shutil.rmtree(WORK / options.name, ignore_errors=True)
    WORK.mkdir(parents=True, exist_ok=True)
    corpus = [f"--{name}={getattr(options, name)}" for name in ("train", "valid", "src", "tgt")]
    project = Ours.create(WORK / options.name, *corpus)
    # A model that is far too wide for its time would be stopped for ignoring its source.
    project.set({"train.checkpoints": 1, "train.diagnosis.min_rise": "null"})
    for minutes in options.minutes:
        figures = one_round(project, minutes) | {"threads": torch.get_num_threads()}
        print(options.name, minutes, figures, flush=True)
        with FileLock(WORK / "lock"):
            results = read_json(RESULTS)
            of_corpus = results.setdefault("sizing", {}).setdefault(options.name, {})
            of_corpus[f"{minutes:g} minutes"] = figures
            write_json(RESULTS, results)


if __name__ == "__main__":
    main()
