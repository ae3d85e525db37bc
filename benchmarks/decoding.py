"""Time beam search beside CTranslate2, on the same weights, sentences and cores.

    python benchmarks/decoding.py DATA/multi30k/test.en.gz DATA/multi30k/test.fr.gz [--model DIR]

Both have the model loaded, and go from text to text. CTranslate2 gets its quickest settings.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import torch
from sentencepiece import SentencePieceProcessor

from tamis.corpus.streams import InputFile
from tamis.decoding.ctranslate2 import write_ctranslate2
from tamis.decoding.settings import SearchSettings
from tamis.decoding.translate import LineTranslator
from tamis.evaluation.overlap import bleu
from tamis.model_folder import load_model
from tamis.text import tidy

BEAM = 5
ROUNDS = 3
BATCH_SENTENCES = (16, 64, 256)


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("--model", type=Path, default=Path("models/final"))
    options = parser.parse_args()
    sources, references = (
        list(map(tidy, InputFile(path).lines())) for path in (options.sources, options.references)
    )
    model, cores = load_model(options.model, torch.device("cpu")), torch.get_num_threads()
    pieces = SentencePieceProcessor(model_proto=model.tokenizer.serialized)

    def ours(beam: int) -> list[str]:
        found = LineTranslator(model, SearchSettings(beam, 1.0)).translate(sources)
        return [own.text for own in found]

    def theirs(peer: ctranslate2.Translator, beam: int, batch: int = 64) -> list[str]:
        given = pieces.encode(sources, out_type=str)
        found = peer.translate_batch(given, beam_size=beam, max_batch_size=batch)
        return [tidy(pieces.decode(own.hypotheses[0])) for own in found]

    with TemporaryDirectory() as exact, TemporaryDirectory() as small:
        write_ctranslate2(model, Path(exact), "float32")
        write_ctranslate2(model, Path(small), "int8")
        quantised = ctranslate2.Translator(small, intra_threads=cores)
        peers = {
            f"{workers} × {cores // workers} threads": ctranslate2.Translator(
                exact, inter_threads=workers, intra_threads=cores // workers
            )
            for workers in {1, cores}
        }
    greedy = {
        "ours": ours(1),
        "float32": theirs(next(iter(peers.values())), 1),
        "int8": theirs(quantised, 1),
    }
    for name, found in greedy.items():
        same = sum(map(str.__eq__, found, greedy["ours"])) / len(found)
        score = bleu(found, references, model.config.tgt).value
        print(f"greedy, {name}: {score:.2f} BLEU, {same:.1%} as ours")

    setups = {
        f"{name}, {batch} sentences": partial(theirs, peer, BEAM, batch)
        for (name, peer), batch in product(peers.items(), BATCH_SENTENCES)
    }
    best = min(setups, key=lambda name: seconds_for(setups[name]))
    rounds = [(seconds_for(partial(ours, BEAM)), seconds_for(setups[best])) for _ in range(ROUNDS)]
    medians = []
    for name, times in zip(
        ("Tamis", f"CTranslate2, {best}"), zip(*rounds, strict=True), strict=True
    ):
        medians.append(statistics.median(times))
        print(f"{name}: {medians[-1]:.2f} s ({min(times):.2f} to {max(times):.2f})")
    print(f"Tamis takes {medians[0] / medians[1]:.2f} times as long")


if __name__ == "__main__":
    main()
