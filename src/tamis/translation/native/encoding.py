"""Encode corpus tables into token arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import align, count_links
from tamis.common.files import write_json
from tamis.corpus.origins import Origins
from tamis.corpus.shards import Shard, read_sample, shards_of
from tamis.corpus.tables import BATCH_PAIRS, count_rows, further_counts, read_table
from tamis.executor.steps import Step, run_step
from tamis.text.keys import beyond_ascii
from tamis.text.protected import MIGHT_BE_PROTECTED
from tamis.text.stems import bags
from tamis.tokens.arrays import (
    LEXICON,
    LEXICON_TYPE,
    ORIGINS,
    PLACE_TYPE,
    PLACES,
    VALID_TEXT,
    CorpusFacts,
    EncodedPairs,
    Sentences,
    sentence_writer,
)
from tamis.tokens.tokenizer import BOS, EOS, STAND_INS, Tokenizer
from tamis.translation.inference.spelling import MIGHT_BE_RESPELLED
from tamis.translation.inference.stand_ins import count_name, prepared_pair, with_count
from tamis.translation.native.settings import EncodeSettings
from tamis.translation.scoring import text_pairs
from tamis.translation.synthetic.settings import BACK_TRANSLATED

# Enough to estimate a corpus's tokens to well within the rounding of the budget.
COUNTED_PAIRS = 200_000
SHARD, LINES = "shard", "lines"
# A corpus needs `encode.min_stand_in_uses` once more for each this many source tokens.
COUNTED_TOKENS = 20_000_000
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


def _with_counts(pairs: pl.DataFrame) -> pl.Series:
    """Return the sources. Those of a further form of a plural say which one."""
    counts = further_counts(pairs)
    rows = counts.is_not_null().arg_true()
    asking = map(with_count, pairs["src"].gather(rows), counts.gather(rows))
    return pairs["src"].clone().scatter(rows, pl.Series(asking, dtype=pl.String))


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


class Encoded(NamedTuple):
    """What is known of a shard beside its arrays."""

    origins: list[tuple[int, str]]  # stretches: their pairs and their origin
    source_tokens: int
    stand_ins: dict[str, int]  # the uses of each kind
    plural_forms: Counter[str]


def encode_corpus(
    train: Sequence[Path],
    valid: Path,
    tokenizer: Tokenizer,
    origins: Origins,
    folder: Path,
    languages: tuple[str, str],
    unfiltered_tokens: int,
    settings: EncodeSettings,
) -> CorpusFacts:
    """Write all that training reads, but for the facts."""
    encode_tables([valid], tokenizer, origins, folder, "valid")
    write_json(folder / VALID_TEXT, asdict(text_pairs(read_table(valid), origins)))
    encoded = encode_tables(train, tokenizer, origins, folder, "train", settings.untagged_every)
    stretches = _write_places(encoded, origins, folder)
    learn_lexicon(_lexicon_sample(encoded), len(tokenizer)).tofile(folder / LEXICON)
    uses, forms, tokens = Counter[str](), Counter[str](), 0
    for part in encoded:
        uses.update(part.stand_ins)
        forms.update(part.plural_forms)
        tokens += part.source_tokens
    # The kinds that the corpus has often enough for a model to learn them.
    known = [
        kind
        for kind in uses
        if uses[kind] >= settings.min_stand_in_uses * (1 + tokens // COUNTED_TOKENS)
    ]
    return CorpusFacts(
        *languages,
        len(tokenizer),
        unfiltered_tokens,
        origins.domain_names,
        stretches,
        known,
        plural_forms=dict(sorted(forms.items())),
    )


def encode_tables(
    tables: Sequence[Path],
    tokenizer: Tokenizer,
    origins: Origins,
    folder: Path,
    split: str,
    untagged_every: int | None = None,
) -> Step[Encoded]:
    """Write the arrays of a split. Sentence i of each array is row i of the tables.

    One pair in `untagged_every` gets no tag for its domain, so that the model also works without.
    """

    def of_batch(pairs: pl.DataFrame) -> tuple[Sentences, Sentences]:
        pairs = prepared(pairs, tokenizer)
        sources = encode_column(_with_counts(pairs), tokenizer)
        targets = encode_column(pairs["tgt"], tokenizer.for_targets)
        # No other source has this piece, so it tells the model that a machine wrote this one.
        tags = BOS * pairs["origin"].str.starts_with(f"{BACK_TRANSLATED} ").to_numpy()
        if origins.domains:
            domains = np.array(
                [tokenizer.domain_id(d) if d else 0 for d in origins.domains_of(pairs)]
            )
            if untagged_every:
                domains[pairs["line"].to_numpy() % untagged_every == 0] = 0
            tags = tags + domains
        if tokenizer.default_domain:
            # A public model of several languages needs its piece for this one on every source.
            tags = np.where(tags > BOS, tags, tokenizer.domain_id(tokenizer.default_domain))
        if not tags.any():
            return sources, targets
        rows = np.flatnonzero(tags)
        return sources.inserted(sources.offsets[rows], rows, tags[rows]), targets

    def encode(shard: Shard, own: Path) -> Encoded:
        sources, targets = of_batch(pairs := shard.read())
        for side, sentences in (("src", sources), ("tgt", targets)):
            with sentence_writer(own / f"{SHARD}.{side}") as write:
                write(sentences)
        pairs["line"].to_numpy().astype(PLACE_TYPE).tofile(own / LINES)
        kinds = STAND_INS if tokenizer.stand_ins else {}
        uses = {k: int((sources.ids == tokenizer.piece_id(kinds[k][0])).sum()) for k in kinds}
        forms = Counter(map(count_name, further_counts(pairs).drop_nulls()))
        return Encoded(pairs["origin"].rle().struct.unnest().rows(), len(sources.ids), uses, forms)

    shards = [shard for table in tables for shard in shards_of(table)]
    step = run_step(f"Encoding {split} pairs", encode, shards)
    for side in ("src", "tgt"):
        with sentence_writer(folder / f"{split}.{side}") as write:
            for stem in step.files(f"{SHARD}.{side}"):
                write(Sentences.open(stem))
    return step


def _write_places(
    encoded: Step[Encoded], origins: Origins, folder: Path
) -> list[tuple[int, float]]:
    """Returns the rows, first to last, as stretches of one weight: (pairs, weight)."""
    numbers: dict[str, int] = {}
    stretches: list[tuple[int, float]] = []
    with (folder / PLACES).open("wb") as stream:
        for part, lines in zip(encoded, encoded.files(LINES), strict=True):
            sizes, names = zip(*part.origins, strict=True)
            column = np.repeat([numbers.setdefault(name, len(numbers)) for name in names], sizes)
            np.column_stack([column, np.fromfile(lines, PLACE_TYPE)]).astype(PLACE_TYPE).tofile(
                stream
            )
            for pairs, origin in part.origins:
                weight = origins.weights.get(origin, 1.0)
                joined = stretches.pop()[0] if stretches and stretches[-1][1] == weight else 0
                stretches.append((joined + pairs, weight))
    write_json(folder / ORIGINS, list(numbers))
    return stretches


def _lexicon_sample(encoded: Step[Encoded]) -> EncodedPairs:
    """Pairs from all over the corpus, in random order."""
    ends = np.cumsum([sum(pairs for pairs, _ in part.origins) for part in encoded])
    rows = np.random.default_rng(0).choice(ends[-1], min(ends[-1], LEXICON_PAIRS), False)
    by_shard = np.split(np.sort(rows), np.searchsorted(np.sort(rows), ends[:-1]))

    def of_side(side: str) -> Sentences:
        shards = zip(encoded.files(f"{SHARD}.{side}"), by_shard, [0, *ends], strict=False)
        found = [
            ids for stem, own, start in shards for ids in Sentences.open(stem).lists(own - start)
        ]
        return Sentences.from_lists(found).take(rows.argsort().argsort())

    return EncodedPairs(of_side("src"), of_side("tgt"))


def count_tokens(table: Path, tokenizer: Tokenizer, seed: int) -> int:
    """Of the targets: exact for a small table, and estimated from a sample for a large one."""
    if not (total := count_rows(table)):
        return 0
    sample = prepared(read_sample(table, COUNTED_PAIRS, seed), tokenizer)
    parts = sample["tgt"].to_frame().iter_slices(BATCH_PAIRS)
    tokens = sum(len(encode_column(part["tgt"], tokenizer.for_targets).ids) for part in parts)
    return tokens * total // sample.height


def learn_lexicon(pairs: EncodedPairs, vocab_size: int) -> np.ndarray:
    """Which target pieces translate each source piece."""
    src, tgt = (bags(side.ids, side.offsets, vocab_size) for side in (pairs.src, pairs.tgt))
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
