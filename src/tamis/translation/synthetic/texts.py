"""Text in one language, as the sentences that are worth translating."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path

import polars as pl

from tamis.cleaning.identifiers import foreign_languages, language_name
from tamis.cleaning.leaks import Leaks
from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import repaired
from tamis.cleaning.settings import RepairSettings
from tamis.common.settings import Count
from tamis.corpus.archives import texts_in
from tamis.corpus.partitions import answered, ask, partitions_for
from tamis.corpus.shards import PART, Shard, join_parts, shards_of, write_shards
from tamis.corpus.tables import (
    BATCH_PAIRS,
    count_rows,
    make_pairs,
    read_table,
    write_table,
)
from tamis.errors import UserError
from tamis.executor.steps import advance, run_step
from tamis.executor.workplace import will_read
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.text.keys import sentence_key
from tamis.text.languages import Languages
from tamis.text.sentences import sentences_of
from tamis.translation.synthetic.settings import BACK_TRANSLATED, TEXT_KEYS, text_files

MOST_FOREIGN_SHARE = 0.5
KEYS = "keys"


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
    code, leaks = getattr(languages, side), Leaks(held_out_pairs(folder))
    max_bytes = params.get("model.max_bytes", Count)
    repairs = [
        name for name, is_on in asdict(params.get("repair", RepairSettings)).items() if is_on
    ]

    def screen(shard: Shard, own: Path) -> tuple[Counter[str], Counter[str | None]]:
        def without(pairs: pl.DataFrame, is_bad: pl.Series, reason: str) -> pl.DataFrame:
            dropped[reason] += int(is_bad.sum())
            return pairs.filter(~is_bad)

        def without_leaks(pairs: pl.DataFrame) -> pl.DataFrame:
            return without(pairs, leaks.among(pairs), "leak")

        dropped = Counter[str]()
        pairs = without_leaks(_split(without_leaks(repaired(shard.read(), repairs)), code))
        pairs = without(pairs, pairs["src"].str.len_bytes() > max_bytes, "too_long")
        foreign = foreign_languages(pairs["src"], code)
        is_foreign = pl.Series(foreign, dtype=pl.String).is_not_null()
        write_table(own / PART, [without(pairs, is_foreign, "language")])
        return dropped, Counter(foreign)

    files, counts = text_files(params, kind), Counter[str]()
    will_read(files.values())
    named = [(path.absolute(), f"{kind} {name}") for name, path in files.items()]
    read = run_step(
        "Reading the text",
        lambda job, own: write_table(own / PART, _lines(*job)),
        named,
        counts_itself=True,
    )
    by_file = list(map(shards_of, read.files(PART)))
    screened = run_step("Screening the text", screen, chain.from_iterable(by_file))
    results = iter(screened)
    for path, shards in zip(files.values(), by_file, strict=True):
        found = Counter[str | None]()
        for dropped, foreign in islice(results, len(shards)):
            counts.update(dropped)
            found.update(foreign)
        if found.total() - found[None] > MOST_FOREIGN_SHARE * found.total():
            other = next(language for language, _ in found.most_common() if language)
            raise UserError(
                f"{path} is in {language_name(other)}, but synthetic.{TEXT_KEYS[kind]} takes "
                f"text in {language_name(code)}. Name another file."
            )
    join_parts(screened.files(PART), every := screened.folder / "every")
    _write_new(shards_of(folder / layout.RAW["train"]), shards_of(every), side, table)
    counts["duplicate"], counts["new"] = count_rows(every) - count_rows(table), count_rows(table)
    return counts


def _write_new(known: list[Shard], shards: list[Shard], side: str, table: Path) -> None:
    """The first of each sentence, unless it is known."""

    if not shards:
        write_table(table, [])
        return

    def send(shard: Shard, own: Path) -> None:
        ask(shard.read([side]).select(key=sentence_key(side).hash()), 0, partitions, own / KEYS)

    def new(shard: Shard) -> pl.DataFrame:
        found = firsts.of(len(known) + shard.number)
        return shard.read().filter(found["is_first"] & (found["repeat"] == 0))

    partitions = partitions_for(both := known + shards)
    asked = run_step("Finding copies", send, both)
    is_first = pl.col("key").is_first_distinct()
    firsts = answered(
        "Finding copies", asked, KEYS, partitions, lambda rows: rows.select(is_first=is_first)
    )
    write_shards("Finding copies", new, shards, table)


def _lines(path: Path, origin: str) -> Iterator[pl.DataFrame]:
    lines, first = chain.from_iterable(file.lines() for file in texts_in(path)), 1
    while some := list(islice(lines, BATCH_PAIRS)):
        yield make_pairs(some, some, origin, range(first, first := first + len(some)))
        advance(len(some))


def _split(pairs: pl.DataFrame, code: str) -> pl.DataFrame:
    sentences = [[each.strip() for each in sentences_of(line, code)] for line in pairs["src"]]
    split = pairs.with_columns(src=pl.Series(sentences, dtype=pl.List(pl.String))).explode("src")
    return split.filter(pl.col("src") != "").with_columns(tgt="src")
