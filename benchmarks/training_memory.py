"""How the memory of training grows with the corpus. It needs Linux.

    python benchmarks/training_memory.py [--pairs 1000000 10000000]

It trains `tiny` for a few updates on random pairs of WMT's length, read from disk as usual. The
token arrays are mapped, and the system drops their pages at will, so they are counted apart.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
import torch

from tamis.common.files import write_json
from tamis.models.settings import Shape
from tamis.pipeline.params import Params
from tamis.tokens import arrays
from tamis.tokens.fitting import fit_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import EOS, Tokenizer
from tamis.training.distributed.group import ProcessGroup
from tamis.training.resume.identity import Identity
from tamis.training.resume.run_folders import claim
from tamis.training.resume.saver import RunContext
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.translation.native.task import TranslationTask, new_model, train_translator

PARAMS = Params(Path("params.yaml"))
CHUNK = 100_000
MEAN_LENGTH = 30


def write_corpus(folder: Path, pairs: int, vocab_size: int) -> None:
    random = np.random.default_rng(0)

    def sentences(count: int) -> arrays.Sentences:
        offsets = np.r_[0, np.cumsum(random.integers(2, 2 * MEAN_LENGTH, count))]
        return arrays.Sentences(
            random.integers(EOS + 1, vocab_size, offsets[-1], np.uint16), offsets
        )

    for side in ("src", "tgt"):
        for split, batches in (
            ("train", [sentences(CHUNK)] * (pairs // CHUNK)),
            ("valid", [sentences(20)]),
        ):
            with arrays.sentence_writer(folder / f"{split}.{side}") as write:
                for batch in batches:
                    write(batch)
    np.zeros((pairs, 2), arrays.PLACE_TYPE).tofile(folder / arrays.PLACES)
    write_json(folder / arrays.ORIGINS, ["random"])
    (folder / arrays.LEXICON).touch()
    arrays.CorpusFacts("en", "fr", vocab_size, pairs * MEAN_LENGTH).write(folder)


def resident(kind: str) -> float:
    return int(re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def train(folder: Path, serialized: bytes) -> tuple[float, float]:
    """Return the process's peak memory, and the memory of mapped files at its end, in MiB."""
    seen, done = [0.0], Event()

    def logger() -> None:
        while not done.wait(0.005):
            seen.append(resident("RssAnon"))

    Thread(target=logger).start()
    corpus, device = arrays.EncodedCorpus.open(folder), torch.device("cpu")
    settings = replace(
        PARAMS.get("train", TrainSettings), max_tokens=20_000, update_tokens=1000, checkpoints=1
    )
    model = new_model(corpus, Tokenizer(serialized), PARAMS.get("model.tiny", Shape), 1, device)
    task = TranslationTask(
        model, corpus, settings, PARAMS.get("train.by_model.tiny", ModelTraining), 1
    )
    with claim(folder, Identity("train", {}, {}, {})) as work:
        train_translator(
            task, RunContext(ProcessGroup(device), work, folder / "logs", folder / "output")
        )
    done.set()
    return max(seen), resident("RssFile")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000_000, 10_000_000])
    words = [f"{number:x} {number}" for number in range(5000)]
    tokenizer = fit_tokenizer(words, PARAMS.get("tokenizer", TokenizerSettings))
    for pairs in parser.parse_args().pairs:
        with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            write_corpus(Path(scratch), pairs, len(tokenizer))
            private, mapped = fresh.submit(train, Path(scratch), tokenizer.serialized).result()
        print(f"{pairs:,} pairs: {private:.0f} MiB of its own at the peak, {mapped:.0f} MiB mapped")


if __name__ == "__main__":
    main()
