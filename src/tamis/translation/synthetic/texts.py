"""Text in one language, as the sentences that are worth translating."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from tamis.cleaning.identifiers import foreign_languages, language_name
from tamis.cleaning.leaks import Leaks
from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import repaired
from tamis.cleaning.settings import RepairSettings
from tamis.cleaning.shared_columns import with_columns_of_sides
from tamis.common.settings import Count
from tamis.corpus.archives import texts_in
from tamis.corpus.matching import sentence_key, without_numbers
from tamis.corpus.settings import Languages
from tamis.corpus.tables import BATCH_PAIRS, make_pairs, read_batches, read_table, write_table
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.translation.synthetic.settings import BACK_TRANSLATED, TEXT_KEYS, text_files
from tamis.translation.text.sentences import sentences_of

MOST_FOREIGN_SHARE = 0.5
MIN_CONTAINED_BYTES = 20


def given_side(kind: str) -> str:
    return "tgt" if kind == BACK_TRANSLATED else "src"


def held_out_pairs(folder: Path) -> pl.DataFrame:
    return pl.concat(
        read_table(folder / layout.RAW[name]).select(SIDES) for name in layout.HELD_OUT
    )


def write_sentences(params: Params, kind: str, folder: Path, table: Path) -> Counter[str]:
    """A table with each sentence on both sides. Returns how many were read, and why some went.

    `folder` has the corpus, whose own sentences are no new text.
    """
    side, languages = given_side(kind), params.get("corpus", Languages)
    code, held_out = getattr(languages, side), held_out_pairs(folder)
    # A held-out line may come in a paragraph, or one of its sentences alone.
    parts = (_split(held_out.select(src=s, tgt=s), getattr(languages, s)) for s in SIDES)
    held_out = pl.concat([held_out, *parts])
    leaks, counts = Leaks(held_out), Counter[str]()
    # It may also come after a number, in a tag or in a quotation.
    keys = held_out.select(without_numbers(sentence_key(side))).to_series()
    long_keys = keys.filter(keys.str.len_bytes() >= MIN_CONTAINED_BYTES).unique().to_list()
    repairs = [
        name for name, is_on in asdict(params.get("repair", RepairSettings)).items() if is_on
    ]

    def without(pairs: pl.DataFrame, is_bad: pl.Series, reason: str) -> pl.DataFrame:
        counts[reason] += int(is_bad.sum())
        return pairs.filter(~is_bad)

    def without_leaks(pairs: pl.DataFrame) -> pl.DataFrame:
        keyed = with_columns_of_sides(pairs, "key")
        is_inside = keyed.select(without_numbers(pl.col("src_key")).str.contains_any(long_keys))
        return without(pairs, leaks.among(keyed) | is_inside.to_series(), "leak")

    def usable() -> Iterator[pl.DataFrame]:
        for name, path in text_files(params, kind).items():
            found = Counter[str | None]()
            for lines in _lines(path, f"{kind} {name}"):
                pairs = without_leaks(_split(without_leaks(repaired(lines, repairs)), code))
                is_long = pairs["src"].str.len_bytes() > params.get("model.max_bytes", Count)
                pairs = without(pairs, is_long, "too_long")
                found.update(foreign := foreign_languages(pairs["src"], code))
                yield without(pairs, pl.Series(foreign, dtype=pl.String).is_not_null(), "language")
            if found.total() - found[None] > MOST_FOREIGN_SHARE * found.total():
                other = next(language for language, _ in found.most_common() if language)
                raise UserError(
                    f"{path} is in {language_name(other)}, but synthetic.{TEXT_KEYS[kind]} takes "
                    f"text in {language_name(code)}. Name another file."
                )

    write_table(every := table.with_suffix(".all"), usable())
    known = [_hashes(pairs, side) for pairs in read_batches(folder / layout.RAW["train"], [side])]
    hashes = np.concatenate([*known, *(_hashes(pairs, side) for pairs in read_batches(every))])
    is_first = np.zeros(len(hashes), bool)
    is_first[np.unique(hashes, return_index=True)[1]] = True

    def distinct(start: int) -> Iterator[pl.DataFrame]:
        for pairs in read_batches(every):
            is_copy = pl.Series(~is_first[start : (start := start + pairs.height)])
            counts["new"] += (pairs := without(pairs, is_copy, "duplicate")).height
            yield pairs

    write_table(table, distinct(sum(map(len, known))))
    every.unlink()
    return counts


def _lines(path: Path, origin: str) -> Iterator[pl.DataFrame]:
    lines, first = chain.from_iterable(file.lines() for file in texts_in(path)), 1
    while some := list(islice(lines, BATCH_PAIRS)):
        yield make_pairs(some, some, origin, range(first, first := first + len(some)))


def _split(pairs: pl.DataFrame, code: str) -> pl.DataFrame:
    sentences = [[each.strip() for each in sentences_of(line, code)] for line in pairs["src"]]
    split = pairs.with_columns(src=pl.Series(sentences, dtype=pl.List(pl.String))).explode("src")
    return split.filter(pl.col("src") != "").with_columns(tgt="src")


def _hashes(pairs: pl.DataFrame, side: str) -> np.ndarray:
    return pairs.select(sentence_key(side).hash()).to_series().to_numpy()
