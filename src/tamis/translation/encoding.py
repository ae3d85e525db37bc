"""Encode corpus tables into token arrays."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import align, count_links
from tamis.cleaning.stems import bags
from tamis.common.files import write_json
from tamis.common.parallel import map_in_order
from tamis.common.progress import Progress
from tamis.corpus.matching import beyond_ascii
from tamis.corpus.origins import Origins
from tamis.corpus.tables import BATCH_PAIRS, PAIR_SCHEMA, count_rows, read_batches, read_sample
from tamis.tokens.arrays import (
    LEXICON,
    LEXICON_TYPE,
    ORIGINS,
    PLACE_TYPE,
    PLACES,
    CorpusFacts,
    EncodedPairs,
    Sentences,
    sentence_writer,
)
from tamis.tokens.tokenizer import BOS, EOS, STAND_INS, Tokenizer
from tamis.translation.synthetic.settings import BACK_TRANSLATED
from tamis.translation.text.protected import MIGHT_BE_PROTECTED
from tamis.translation.text.spelling import MIGHT_BE_RESPELLED
from tamis.translation.text.stand_ins import prepared_pair

# Enough to estimate a corpus's tokens to well within the rounding of the budget.
COUNTED_PAIRS = 200_000
UNTAGGED_EVERY = 10
COUNTED_TOKENS, MIN_STAND_IN_USES = 20_000_000, 200
# These bound the time that the lexicon takes, to a second or two.
LEXICON_PAIRS, LEXICON_LINKS = 30_000, 10_000_000


def prepared(pairs: pl.DataFrame, tokenizer: Tokenizer | None = None) -> pl.DataFrame:
    """As `prepared_pair` makes them. A tokenizer without stand-ins gets the text as it is."""
    if tokenizer and not tokenizer.stand_ins:
        return pairs
    might_change = pl.any_horizontal(
        pl.col("src").str.contains(MIGHT_BE_PROTECTED),
        pl.col("src").str.contains(r"^\P{Ll}*\p{Lu}\P{Ll}*$"),
        *(beyond_ascii(pl.col(side)).str.contains(MIGHT_BE_RESPELLED) for side in ("src", "tgt")),
    )
    rows = pairs.select(might_change).to_series().arg_true()
    changed = [prepared_pair(src, tgt, tokenizer) for src, tgt in pairs["src", "tgt"][rows].rows()]
    sides = pl.DataFrame(changed, {"src": pl.String, "tgt": pl.String}, orient="row")
    return pairs.with_columns(pairs[side.name].clone().scatter(rows, side) for side in sides)


def known_stand_ins(pairs: EncodedPairs, tokenizer: Tokenizer) -> list[str]:
    """The kinds that the corpus has often enough for a model to learn them."""
    if not tokenizer.stand_ins:
        return []
    counts = np.bincount(
        pairs.src.ids[:: 1 + len(pairs.src.ids) // COUNTED_TOKENS], minlength=len(tokenizer)
    )
    firsts = {kind: tokenizer.piece_id(pieces[0]) for kind, pieces in STAND_INS.items()}
    return [kind for kind, piece in firsts.items() if counts[piece] >= MIN_STAND_IN_USES]


def encode_column(texts: pl.Series, tokenizer: Tokenizer) -> Sentences:
    """Few of the words are different, so each is encoded once."""
    has_odd_spaces = texts.str.contains("^ |  | $").any()
    if has_odd_spaces or not tokenizer.goes_by_words:
        return Sentences.from_lists(tokenizer.encode(texts))
    words = texts.str.split(" ").rechunk().to_arrow()
    coded = words.flatten().dictionary_encode()
    distinct = Sentences.from_lists(
        [ids[:-1] for ids in tokenizer.encode(coded.dictionary.to_pylist())]
    )
    pieces = distinct.take(coded.indices.to_numpy().astype(np.int64))
    offsets = pieces.offsets[words.offsets.to_numpy()]
    return Sentences(pieces.ids, offsets).inserted(offsets[1:], np.arange(len(texts)), EOS)


def encode_corpus(
    train: Sequence[Path],
    valid: Path,
    tokenizer: Tokenizer,
    origins: Origins,
    folder: Path,
    languages: tuple[str, str],
    unfiltered_tokens: int,
) -> CorpusFacts:
    """Write all that training reads, but for the facts."""
    for split, tables in (("train", train), ("valid", [valid])):
        encode_tables(tables, tokenizer, origins, folder, split)
    write_places(train, folder)
    pairs = EncodedPairs.open(folder, "train")
    learn_lexicon(pairs, len(tokenizer)).tofile(folder / LEXICON)
    stretches, known = weighted_stretches(train, origins), known_stand_ins(pairs, tokenizer)
    return CorpusFacts(
        *languages, len(tokenizer), unfiltered_tokens, origins.domain_names, stretches, known
    )


def _batches(tables: Sequence[Path], columns: list[str]) -> Iterator[pl.DataFrame]:
    return (batch for table in tables for batch in read_batches(table, columns))


def encode_tables(
    tables: Sequence[Path], tokenizer: Tokenizer, origins: Origins, folder: Path, split: str
) -> None:
    """Sentence i of each array is row i of the tables."""

    def of_batch(pairs: pl.DataFrame) -> tuple[Sentences, Sentences]:
        pairs = prepared(pairs, tokenizer)
        sources = encode_column(pairs["src"], tokenizer)
        targets = encode_column(pairs["tgt"], tokenizer.for_targets)
        # No other source has this piece, so it tells the model that a machine wrote this one.
        tags = BOS * pairs["origin"].str.starts_with(f"{BACK_TRANSLATED} ").to_numpy()
        if origins.domains:
            domains = np.array(
                [tokenizer.domain_id(d) if d else 0 for d in origins.domains_of(pairs)]
            )
            # Some go without, so that the model also works when given no domain.
            is_tagged = (pairs["line"] % UNTAGGED_EVERY != 0).to_numpy() | (split != "train")
            tags = tags + domains * is_tagged
        if not tags.any():
            return sources, targets
        rows = np.flatnonzero(tags)
        return sources.inserted(sources.offsets[rows], rows, tags[rows]), targets

    with (
        Progress(f"Encoding {split} pairs", sum(map(count_rows, tables))) as progress,
        sentence_writer(folder / f"{split}.src") as write_sources,
        sentence_writer(folder / f"{split}.tgt") as write_targets,
    ):
        for sources, targets in map_in_order(of_batch, _batches(tables, list(PAIR_SCHEMA))):
            write_sources(sources)
            write_targets(targets)
            progress.advance(len(sources))


def write_places(tables: Sequence[Path], folder: Path) -> None:
    numbers: dict[str, int] = {}
    with (folder / PLACES).open("wb") as stream:
        for batch in _batches(tables, ["origin", "line"]):
            for origin in batch["origin"].unique(maintain_order=True):
                numbers.setdefault(origin, len(numbers))
            marks = batch.with_columns(batch["origin"].replace_strict(numbers))
            marks.to_numpy().astype(PLACE_TYPE).tofile(stream)
    write_json(folder / ORIGINS, list(numbers))


def weighted_stretches(tables: Sequence[Path], origins: Origins) -> list[tuple[int, float]]:
    """The tables' rows, first to last, as stretches of one weight: (pairs, weight)."""
    stretches: list[tuple[int, float]] = []
    for batch in _batches(tables, ["origin"]):
        for pairs, origin in batch["origin"].rle().struct.unnest().iter_rows():
            weight = origins.weights.get(origin, 1.0)
            joined = stretches.pop()[0] if stretches and stretches[-1][1] == weight else 0
            stretches.append((joined + pairs, weight))
    return stretches


def count_tokens(table: Path, tokenizer: Tokenizer, seed: int) -> int:
    """Of the targets: exact for a small table, and estimated from a sample for a large one."""
    if not (total := count_rows(table)):
        return 0
    sample = prepared(read_sample(table, COUNTED_PAIRS, seed), tokenizer)
    parts = sample["tgt"].to_frame().iter_slices(BATCH_PAIRS)
    tokens = sum(len(encode_column(part["tgt"], tokenizer.for_targets).ids) for part in parts)
    return tokens * total // sample.height


def learn_lexicon(pairs: EncodedPairs, vocab_size: int) -> np.ndarray:
    """Which target pieces translate each source piece, by pairs from all over the corpus."""
    rows = np.random.default_rng(0).choice(len(pairs), min(len(pairs), LEXICON_PAIRS), False)
    sides = pairs.src.take(rows), pairs.tgt.take(rows)
    src, tgt = (bags(side.ids, side.offsets, vocab_size) for side in sides)
    src.sum_duplicates()
    tgt.sum_duplicates()
    is_affordable = np.cumsum(count_links(src, tgt)) <= LEXICON_LINKS
    src, tgt = src[is_affordable], tgt[is_affordable]
    in_sources, in_targets = (np.bincount(s.indices, minlength=vocab_size) for s in (src, tgt))
    alignment = align(src, tgt)
    sources, chances = alignment.sources, alignment.chances[:, 0]
    lexicon = np.empty(len(sources), LEXICON_TYPE)
    lexicon["src"], lexicon["tgt"] = sources, alignment.targets
    chances /= np.bincount(sources, chances)[sources]
    lexicon["weight"] = chances * in_sources[sources] / (in_sources + in_targets)[sources]
    return lexicon
