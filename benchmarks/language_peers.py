"""Check the language models against KenLM and `transformers`, which must be installed.

    python benchmarks/language_peers.py DATA [kenlm] [gpt2] [--tokens N]

DATA has the folders shakespeare and wikitext-2. `kenlm` reads the n-gram model in models/lm.
"""

import argparse
import math
import statistics
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from tamis.common.files import write_lines
from tamis.decoding.settings import SamplingSettings
from tamis.lm.arpa import arpa_lines, arpa_words
from tamis.lm.folder import find_language_model, load_language_model
from tamis.lm.model import generate

NEW_TOKENS = 64
ROUNDS = 3


def against_kenlm(data: Path, _: int | None) -> None:
    import kenlm

    model: Any = load_language_model(find_language_model("ngram", Path()))
    ids, words = (
        model.encode((data / "shakespeare/test.txt").read_text()),
        arpa_words(model.tokenizer),
    )
    with TemporaryDirectory() as scratch:
        write_lines(Path(scratch, "lm.arpa"), arpa_lines(model.predictor.table, words))
        peer = kenlm.Model(f"{scratch}/lm.arpa")
    scores = peer.full_scores(" ".join(words[token] for token in ids), eos=False)
    theirs, ours = (
        np.array([entry[0] for entry in scores]) * math.log(10),
        model.predictor.score([ids]),
    )
    print(f"{len(ids):,} tokens: at most {np.abs(theirs - ours).max():.1e} nats apart")
    print(f"perplexity: KenLM {math.exp(-theirs.mean()):.4f}, ours {math.exp(-ours.mean()):.4f}")


@torch.inference_mode()
def against_transformers(data: Path, tokens: int | None) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder, text = find_language_model("gpt2", Path()), (data / "wikitext-2/test.txt").read_text()
    model: Any = load_language_model(folder, "cpu")
    network, context = model.predictor.network, model.predictor.network.shape.context
    peer, peer_tokenizer = (
        AutoModelForCausalLM.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
    )
    ids = model.encode(text)
    print(f"the same {len(ids):,} tokens: {ids.tolist() == peer_tokenizer(text)['input_ids']}")
    given = torch.tensor([model.tokenizer.end, *ids[:tokens]])

    start = given[None, :256]
    gap = (network(start) @ network.output.T - peer(start).logits).abs().max()
    print(f"logits of {start.shape[1]} tokens: at most {gap:.1e} apart")

    ours = replace(model.predictor, stride=context).score([ids[:tokens]])
    nats = 0.0
    for first in range(0, len(given) - 1, context):
        window = given[first : first + context + 1]
        logits = peer(window[None, :-1]).logits[0]
        nats += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
    theirs = math.exp(nats / len(ours))
    print(f"perplexity of {len(ours):,}: theirs {theirs:.4f}, ours {math.exp(-ours.mean()):.4f}")

    prompt, greedy = "The history of the city begins", SamplingSettings(0.0, None, 1.0, NEW_TOKENS)
    prompt_ids = torch.tensor([[model.tokenizer.end, *model.encode(prompt)]])
    options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "pad_token_id": 0}
    writers = {
        "theirs": lambda: peer_tokenizer.decode(
            peer.generate(prompt_ids, **options)[0, prompt_ids.shape[1] :]
        ),
        "ours": lambda: "".join(generate(model, prompt, greedy, seed=0)),
    }
    seconds: dict[str, list[float]] = {name: [] for name in writers}
    written = set()
    for _ in range(ROUNDS):
        for name, write in writers.items():
            started = time.perf_counter()
            written.add(write())
            seconds[name].append(time.perf_counter() - started)
    ratio = statistics.median(seconds["theirs"]) / statistics.median(seconds["ours"])
    print(
        f"{NEW_TOKENS} greedy tokens: the same text: {len(written) == 1}; {ratio:.2f} times as fast"
    )


def main() -> None:
    parts = {"kenlm": against_kenlm, "gpt2": against_transformers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tokens", type=int, help="of WikiText-2; all by default")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options.data, options.tokens)


if __name__ == "__main__":
    main()
