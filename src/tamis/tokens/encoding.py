"""Encode corpus tables into token arrays."""

from collections.abc import Iterator
from pathlib import Path

from tamis.corpus.tables import count_rows, read_batches, read_sample
from tamis.progress import Progress
from tamis.tokens.arrays import Sentences, write_sentences
from tamis.tokens.tokenizer import Tokenizer

# Enough to estimate a corpus's tokens to well within the rounding of the budget.
COUNTED_PAIRS = 200_000


def encode_table(table: Path, tokenizer: Tokenizer, folder: Path, split: str) -> None:
    """Sentence i of each array is row i of the table."""
    with Progress(f"Encoding {split} pairs", 2 * count_rows(table)) as progress:

        def encoded(side: str) -> Iterator[Sentences]:
            for pairs in read_batches(table):
                yield Sentences.from_lists(tokenizer.encode(pairs[side]))
                progress.advance(pairs.height)

        for side in ("src", "tgt"):
            write_sentences(folder / f"{split}.{side}", encoded(side))


def count_target_tokens(table: Path, tokenizer: Tokenizer, seed: int) -> int:
    """Exact for a small table, and estimated from a sample for a large one."""
    sample = read_sample(table, COUNTED_PAIRS, seed)
    tokens = sum(map(len, tokenizer.encode(sample["tgt"])))
    return tokens * count_rows(table) // sample.height
