"""Beam search beside CTranslate2: the same weights, loaded, from text to text."""

import json
import subprocess
from itertools import product
from pathlib import Path
from typing import Any

import torch

from contest.ours import Ours
from contest.peers import bleu, installed
from contest.timing import seconds_for
from tamis.common.devices import choose_device
from tamis.corpus.tables import read_table
from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.text.tidying import tidy
from tamis.translation.inference.translator import translate_lines
from tamis.translation.loading import default_search
from tamis.translation.model import Request
from tamis.translation.native.exports.ctranslate2 import write_ctranslate2
from tamis.translation.native.folder import load_model
from tamis.translation.native.model import NativeModel

WORKER = Path(__file__).with_name("ctranslate2_worker.py")


def race(ours: Ours, folder: Path, settings: dict[str, Any], rounds: int) -> dict[str, Any]:
    python = installed("ctranslate2", settings["requirements"]) / "python"
    model, cores = (
        load_model(ours.root / "models/final", choose_device("cpu")),
        torch.get_num_threads(),
    )
    test = read_table(ours.root / "data/raw/test.parquet")
    sources, beam = test["src"].to_list(), settings["beam"]
    write_ctranslate2(model, folder / "float32", "float32")
    write_ctranslate2(model, folder / "int8", "int8")

    def theirs(weights: str, beam: int, workers: int, batch: int, *, lines: Any = sources) -> Any:
        job = {
            "model": str(folder / weights),
            "threads": {"inter_threads": workers, "intra_threads": cores // workers},
            "search": {"beam_size": beam, "max_batch_size": batch},
            "sources": lines,
        }
        return json.loads(subprocess.check_output([python, WORKER], input=json.dumps(job).encode()))

    native = NativeModel(model)

    def translated(search: SearchSettings) -> list[str]:
        requests = [Request(source, search) for source in sources]
        return [line.text for line in translate_lines(native, requests)]

    greedy = {"tamis": translated(GREEDY)}
    for weights in ("float32", "int8"):
        greedy[weights] = list(map(tidy, theirs(weights, 1, 1, 64)["translations"]))
    setups = product({1, cores}, settings["batch_sentences"])
    best = min(
        setups, key=lambda setup: theirs("float32", beam, *setup, lines=sources[:1000])["seconds"]
    )
    search = default_search(native.facts, beam)
    found = {"tamis": translated(search)}
    seconds: dict[str, list[float]] = {"tamis": [], "peer": [], "peer_int8": []}
    for _ in range(rounds):
        seconds["tamis"].append(seconds_for(lambda: translated(search)))
        for name, weights in (("peer", "float32"), ("peer_int8", "int8")):
            answer = theirs(weights, beam, *best)
            seconds[name].append(answer["seconds"])
            found[name] = list(map(tidy, answer["translations"]))
    return {
        "seconds": seconds,
        "bleu": {name: bleu(lines, test["tgt"].to_list()) for name, lines in found.items()},
        "peer_setup": dict(zip(("workers", "batch_sentences"), best, strict=True)),
        "greedy": {
            name: {
                "bleu": bleu(found, test["tgt"].to_list()),
                "as_tamis": sum(map(str.__eq__, found, greedy["tamis"])) / len(found),
            }
            for name, found in greedy.items()
        },
    }
