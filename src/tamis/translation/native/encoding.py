"""Encode corpus tables into the token arrays that training reads.

A *stand-in* is a reserved token that replaces a span such as `%s` or `<b>`. A pair's *origin* names
the file or data set that it comes from.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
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
from tamis.text.keys import null_if_ascii
from tamis.text.prose import MIGHT_HAVE_CODE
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
    Indices,
    Sentences,
    sentence_writer,
)
from tamis.tokens.tokenizer import BOS, EOS, STAND_INS, Tokenizer
from tamis.translation.inference.spelling import MIGHT_BE_RESPELLED, OTHER_SPACES
from tamis.translation.inference.stand_ins import count_name, prepared_pair, with_count
from tamis.translation.native.settings import EncodeSettings
from tamis.translation.scoring import text_pairs
from tamis.translation.synthetic.settings import BACK_TRANSLATED

# A corpus's tokens are estimated from a sample of this many pairs. The error is well below the
# rounding of the training budget.
COUNTED_PAIRS = 200_000
# These name the files that the encoding of one shard writes: its arrays, and its line numbers.
SHARD_ARRAYS = "shard"
SHARD_LINES = "lines"
# The threshold `encode.min_stand_in_uses` is added once more for every this many source tokens, so
# that a larger corpus needs more uses of a stand-in.
TOKENS_PER_MIN_USES = 20_000_000
# Tags need this many times as many uses. A model that has seen a few hundred mistranslates the
# words inside them, and is better served by placing them by its attention.
USES_FACTORS = {"values": 1, "tags": 25}
# The lexicon is learned from at most this many pairs and alignment links, so that it takes only a
# second or two.
LEXICON_PAIRS = 30_000
LEXICON_LINKS = 10_000_000
# This matches a text that has a capital, and no letter in lower case.
ALL_CAPITALS = r"^\P{Ll}*\p{Lu}\P{Ll}*$"


class EncodedShard(NamedTuple):
    """These are the counts that the encoding of one shard gives, beside its token arrays."""

    origins: list[tuple[int, str]]  # for each run of rows with one origin: its size, and the origin
    source_tokens: int
    stand_in_uses: dict[str, int]  # by the kind of stand-in
    plural_forms: Counter[str]  # the number of pairs for each plural form beyond English's two


def prepare_pairs(pairs: pl.DataFrame, tokenizer: Tokenizer | None = None) -> pl.DataFrame:
    """Return the table with `prepared_pair` applied to each row, so that spans become stand-ins.

    A tokenizer without stand-ins gets the text as it is.
    """
    if tokenizer and not tokenizer.stand_ins:
        return pairs
    # `prepared_pair` is slow, so Polars first finds the few rows that it might change.
    might_change = pl.any_horizontal(
        pl.col("src").str.contains(MIGHT_HAVE_CODE),
        pl.col("src").str.contains(ALL_CAPITALS),
        null_if_ascii(pl.col("src")).str.contains(f"{MIGHT_BE_RESPELLED}|{OTHER_SPACES}"),
        null_if_ascii(pl.col("tgt")).str.contains(MIGHT_BE_RESPELLED),
    )
    rows = pairs.select(might_change).to_series().arg_true()
    changed = [prepared_pair(src, tgt, tokenizer) for src, tgt in pairs["src", "tgt"][rows].rows()]
    sides = pl.DataFrame(changed, {"src": pl.String, "tgt": pl.String}, orient="row")
    return pairs.with_columns(pairs[side.name].clone().scatter(rows, side) for side in sides)


def encode_column(texts: pl.Series, tokenizer: Tokenizer) -> Sentences:
    """Return the token ids of a column of texts.

    Most words repeat, so each distinct word is encoded only once where that gives the same ids.
    """
    has_odd_spaces = texts.str.contains("^ |  | $").any()
    if has_odd_spaces or not tokenizer.encodes_word_by_word:
        return Sentences.from_lists(tokenizer.encode(texts))
    words_by_text = texts.str.split(" ").rechunk().to_arrow()
    words = words_by_text.flatten().dictionary_encode()
    ids_with_eos = tokenizer.encode(words.dictionary.to_pylist())
    distinct_words = Sentences.from_lists([ids[:-1] for ids in ids_with_eos])
    all_words = distinct_words.take(words.indices.to_numpy().astype(np.int64))
    # Each text starts where its first word does, and gets its EOS where the next one starts.
    offsets = all_words.offsets[words_by_text.offsets.to_numpy()]
    return Sentences(all_words.ids, offsets).inserted(offsets[1:], np.arange(len(texts)), EOS)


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
    """Write the token arrays, the valid set's text, each pair's origin and the lexicon.

    The facts of the corpus are returned, for the caller to write.
    """
    encode_tables([valid], tokenizer, origins, folder, "valid")
    write_json(folder / VALID_TEXT, asdict(text_pairs(read_table(valid), origins)))
    encoded = encode_tables(train, tokenizer, origins, folder, "train", settings.untagged_every)
    shards = list(encoded)
    _write_places(shards, encoded.files(SHARD_LINES), folder)
    learn_lexicon(_lexicon_sample(encoded), len(tokenizer)).tofile(folder / LEXICON)
    plural_forms = Counter[str]()
    for shard in shards:
        plural_forms.update(shard.plural_forms)
    return CorpusFacts(
        *languages,
        len(tokenizer),
        unfiltered_tokens,
        origins.domain_names,
        _stretches_by_weight(shards, origins),
        _learnable_stand_ins(shards, settings.min_stand_in_uses),
        plural_forms=dict(sorted(plural_forms.items())),
    )


def encode_tables(
    tables: Sequence[Path],
    tokenizer: Tokenizer,
    origins: Origins,
    folder: Path,
    split: str,
    untagged_every: int | None = None,
) -> Step[EncodedShard]:
    """Write the token arrays of a split. Sentence i of each array is row i of the tables.

    One pair in `untagged_every` gets no domain tag, so that the model also learns to translate
    without a tag. The returned step has the counts and the files of each shard.
    """

    def encode_shard(shard: Shard, task_folder: Path) -> EncodedShard:
        pairs = shard.read()
        sources, targets = _encode_pairs(pairs, tokenizer, origins, untagged_every)
        for side, sentences in (("src", sources), ("tgt", targets)):
            with sentence_writer(task_folder / f"{SHARD_ARRAYS}.{side}") as write:
                write(sentences)
        pairs["line"].to_numpy().astype(PLACE_TYPE).tofile(task_folder / SHARD_LINES)
        return EncodedShard(
            origins=pairs["origin"].rle().struct.unnest().rows(),
            source_tokens=len(sources.ids),
            stand_in_uses=_count_stand_ins(sources, tokenizer),
            plural_forms=Counter(map(count_name, further_counts(pairs).drop_nulls())),
        )

    shards = [shard for table in tables for shard in shards_of(table)]
    step = run_step(f"Encoding {split} pairs", encode_shard, shards)
    for side in ("src", "tgt"):
        with sentence_writer(folder / f"{split}.{side}") as write:
            for stem in step.files(f"{SHARD_ARRAYS}.{side}"):
                write(Sentences.open(stem))
    return step


def _encode_pairs(
    pairs: pl.DataFrame, tokenizer: Tokenizer, origins: Origins, untagged_every: int | None
) -> tuple[Sentences, Sentences]:
    """Return the token ids of the sources, with any domain tag in front, and of the targets."""
    pairs = prepare_pairs(pairs, tokenizer)
    sources = encode_column(_sources_with_counts(pairs), tokenizer)
    targets = encode_column(pairs["tgt"], tokenizer.for_targets)
    tags = _source_tags(pairs, tokenizer, origins, untagged_every)
    if tags.any():
        rows = np.flatnonzero(tags)
        sources = sources.inserted(sources.offsets[rows], rows, tags[rows])
    return sources, targets


def _sources_with_counts(pairs: pl.DataFrame) -> pl.Series:
    """Return the sources, with a count in front of those that ask for an extra plural form.

    An extra plural form is one beyond English's two. The count is a number that takes that form,
    such as 5 for the Polish "plików".
    """
    counts = further_counts(pairs)
    rows = counts.is_not_null().arg_true()
    changed = [
        with_count(source, count)
        for source, count in zip(pairs["src"].gather(rows), counts.gather(rows), strict=True)
    ]
    return pairs["src"].clone().scatter(rows, pl.Series(changed, dtype=pl.String))


def _source_tags(
    pairs: pl.DataFrame, tokenizer: Tokenizer, origins: Origins, untagged_every: int | None
) -> Indices:
    """Return the id of the tag that starts each source, or 0 for a source without one.

    The tag is the piece of the pair's domain, or BOS for a back-translation, which has no domain.
    """
    # Only back-translated sources start with BOS, so it tells the model that a machine wrote them.
    tags = BOS * pairs["origin"].str.starts_with(f"{BACK_TRANSLATED} ").to_numpy()
    if origins.domains:
        domains = origins.domains_of(pairs)
        domain_ids = np.array([tokenizer.domain_id(domain) if domain else 0 for domain in domains])
        if untagged_every:
            domain_ids[pairs["line"].to_numpy() % untagged_every == 0] = 0
        tags = tags + domain_ids
    if tokenizer.default_domain:
        # A multilingual public model needs the target language's piece before every source.
        tags = np.where(tags > BOS, tags, tokenizer.domain_id(tokenizer.default_domain))
    return tags


def _count_stand_ins(sources: Sentences, tokenizer: Tokenizer) -> dict[str, int]:
    """Return for each kind of stand-in how often its first stand-in occurs in the sources."""
    if not tokenizer.stand_ins:
        return {}
    return {
        kind: int((sources.ids == tokenizer.piece_id(pieces[0])).sum())
        for kind, pieces in STAND_INS.items()
    }


def _learnable_stand_ins(shards: list[EncodedShard], min_uses: int) -> list[str]:
    """Return the kinds of stand-ins that the corpus has often enough for a model to learn them."""
    uses = Counter[str]()
    for shard in shards:
        uses.update(shard.stand_in_uses)
    tokens = sum(shard.source_tokens for shard in shards)
    needed = min_uses * (1 + tokens // TOKENS_PER_MIN_USES)
    return [kind for kind, count in uses.items() if count >= needed * USES_FACTORS[kind]]


def _write_places(shards: list[EncodedShard], line_files: Iterable[Path], folder: Path) -> None:
    """Write the origin's number and the line number of each training pair, and the origins."""
    numbers: dict[str, int] = {}
    with (folder / PLACES).open("wb") as stream:
        for shard, line_file in zip(shards, line_files, strict=True):
            sizes, names = zip(*shard.origins, strict=True)
            number_of_run = [numbers.setdefault(name, len(numbers)) for name in names]
            columns = [np.repeat(number_of_run, sizes), np.fromfile(line_file, PLACE_TYPE)]
            np.column_stack(columns).astype(PLACE_TYPE).tofile(stream)
    write_json(folder / ORIGINS, list(numbers))


def _stretches_by_weight(shards: list[EncodedShard], origins: Origins) -> list[tuple[int, float]]:
    """Return (number of pairs, sampling weight) for each range of rows with equal weights."""
    stretches: list[tuple[int, float]] = []
    for shard in shards:
        for size, origin in shard.origins:
            weight = origins.weights.get(origin, 1.0)
            if stretches and stretches[-1][1] == weight:
                stretches[-1] = (stretches[-1][0] + size, weight)
            else:
                stretches.append((size, weight))
    return stretches


def _lexicon_sample(encoded: Step[EncodedShard]) -> EncodedPairs:
    """Return up to `LEXICON_PAIRS` pairs from all over the corpus, in random order."""
    shard_ends = np.cumsum([sum(size for size, _ in shard.origins) for shard in encoded])
    shard_starts = [0, *shard_ends[:-1]]
    total = shard_ends[-1]
    rows = np.random.default_rng(0).choice(total, min(total, LEXICON_PAIRS), replace=False)
    sorted_rows = np.sort(rows)
    rows_by_shard = np.split(sorted_rows, np.searchsorted(sorted_rows, shard_ends[:-1]))
    # The rows are read in sorted order. Their ranks bring them back into the order of the draw.
    ranks = rows.argsort().argsort()

    def read_side(side: str) -> Sentences:
        stems = encoded.files(f"{SHARD_ARRAYS}.{side}")
        sentences = []
        for stem, shard_rows, start in zip(stems, rows_by_shard, shard_starts, strict=True):
            sentences += Sentences.open(stem).lists(shard_rows - start)
        return Sentences.from_lists(sentences).take(ranks)

    return EncodedPairs(read_side("src"), read_side("tgt"))


def count_tokens(table: Path, tokenizer: Tokenizer, seed: int) -> int:
    """Return the number of target tokens in a table, estimated from a sample if it is large."""
    rows = count_rows(table)
    if not rows:
        return 0
    sample = prepare_pairs(read_sample(table, COUNTED_PAIRS, seed), tokenizer)
    batches = sample["tgt"].to_frame().iter_slices(BATCH_PAIRS)
    tokens = sum(len(encode_column(batch["tgt"], tokenizer.for_targets).ids) for batch in batches)
    return tokens * rows // sample.height


def learn_lexicon(pairs: EncodedPairs, vocab_size: int) -> np.ndarray:
    """Return which target pieces translate each source piece, as entries of `LEXICON_TYPE`.

    An entry's weight is P(target piece | source piece), times the share of the source piece's
    occurrences that are in sources rather than targets. Only the first pairs are aligned, up to a
    total of `LEXICON_LINKS` links. A link is one source piece with one target piece of the same
    pair.
    """
    # Each of these sparse matrices counts the pieces of each sentence: [pairs, vocabulary].
    src = bags(pairs.src.ids, pairs.src.offsets, vocab_size)
    tgt = bags(pairs.tgt.ids, pairs.tgt.offsets, vocab_size)
    src.sum_duplicates()
    tgt.sum_duplicates()
    is_within_budget = np.cumsum(count_links(src, tgt)) <= LEXICON_LINKS
    src = src[is_within_budget]
    tgt = tgt[is_within_budget]
    source_uses = np.bincount(src.indices, minlength=vocab_size)
    all_uses = source_uses + np.bincount(tgt.indices, minlength=vocab_size)

    alignment = align(src, tgt)
    sources = alignment.sources
    probabilities = alignment.chances[:, 0]
    probabilities /= np.bincount(sources, probabilities)[sources]
    lexicon = np.empty(len(sources), LEXICON_TYPE)
    lexicon["src"] = sources
    lexicon["tgt"] = alignment.targets
    lexicon["weight"] = probabilities * source_uses[sources] / all_uses[sources]
    return lexicon
