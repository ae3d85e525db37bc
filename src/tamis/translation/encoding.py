"""Encode corpus tables into token arrays."""

from collections.abc import Iterator
from pathlib import Path

from tamis.common.files import write_json
from tamis.common.progress import Progress
from tamis.corpus.origins import Origins
from tamis.corpus.tables import count_rows, read_batches, read_sample
from tamis.tokens.arrays import ORIGINS, PLACE_TYPE, PLACES, Sentences, write_sentences
from tamis.tokens.tokenizer import Tokenizer

# Enough to estimate a corpus's tokens to well within the rounding of the budget.
COUNTED_PAIRS = 200_000
UNTAGGED_EVERY = 10


def encode_table(
    table: Path, tokenizer: Tokenizer, origins: Origins, folder: Path, split: str
) -> None:
    """Sentence i of each array is row i of the table."""
    with Progress(f"Encoding {split} pairs", 2 * count_rows(table)) as progress:

        def encoded(side: str) -> Iterator[Sentences]:
            for pairs in read_batches(table, [side, "origin", "line"]):
                sentences = tokenizer.encode(pairs[side])
                if side == "src" and origins.domains:
                    domains = origins.domains_of(pairs)
                    if split == "train":
                        # Some go without, so that the model also works when given no domain.
                        tagged = pairs["line"] % UNTAGGED_EVERY != 0
                        domains = [d if t else None for d, t in zip(domains, tagged, strict=True)]
                    sentences = list(map(tokenizer.tag, sentences, domains))
                yield Sentences.from_lists(sentences)
                progress.advance(pairs.height)

        for side in ("src", "tgt"):
            write_sentences(folder / f"{split}.{side}", encoded(side))


def write_places(table: Path, folder: Path) -> None:
    numbers: dict[str, int] = {}
    with (folder / PLACES).open("wb") as stream:
        for batch in read_batches(table, ["origin", "line"]):
            for origin in batch["origin"].unique(maintain_order=True):
                numbers.setdefault(origin, len(numbers))
            marks = batch.with_columns(batch["origin"].replace_strict(numbers))
            marks.to_numpy().astype(PLACE_TYPE).tofile(stream)
    write_json(folder / ORIGINS, list(numbers))


def weighted_stretches(table: Path, origins: Origins) -> list[tuple[int, float]]:
    """The table's rows, first to last, as stretches of one weight: (pairs, weight)."""
    stretches: list[tuple[int, float]] = []
    for batch in read_batches(table, ["origin"]):
        for pairs, origin in batch["origin"].rle().struct.unnest().iter_rows():
            weight = origins.weights.get(origin, 1.0)
            joined = stretches.pop()[0] if stretches and stretches[-1][1] == weight else 0
            stretches.append((joined + pairs, weight))
    return stretches


def count_target_tokens(table: Path, tokenizer: Tokenizer, seed: int) -> int:
    """Exact for a small table, and estimated from a sample for a large one."""
    sample = read_sample(table, COUNTED_PAIRS, seed)
    tokens = sum(map(len, tokenizer.encode(sample["tgt"])))
    return tokens * count_rows(table) // sample.height
