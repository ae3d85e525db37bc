"""Split monolingual text into sentences, and keep those that are worth translating."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tamis.cleaning.driver import enabled_repairs, held_out_pairs
from tamis.cleaning.identifiers import foreign_languages, language_name
from tamis.cleaning.measures.unusable import Leaks
from tamis.cleaning.repairs import repaired
from tamis.common.settings import Count
from tamis.corpus.archives import texts_in
from tamis.corpus.partitions import answer_partitions, ask, partitions_for
from tamis.corpus.shards import PART, Shard, join_parts, shards_of, write_shards
from tamis.corpus.tables import BATCH_PAIRS, count_rows, make_pairs, write_table
from tamis.errors import UserError
from tamis.executor.steps import advance, run_step
from tamis.executor.workplace import will_read
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.text.keys import sentence_key
from tamis.text.languages import Languages
from tamis.text.sentences import sentences_of
from tamis.translation.synthetic.settings import BACK_TRANSLATED, TEXT_KEYS, text_files

# A file is refused if more than this share of its sentences are in another language.
MAX_FOREIGN_SHARE = 0.5
# A task writes the hashes of its sentences to a file of this name.
KEYS = "keys"


def given_side(kind: str) -> str:
    """Return the column, "src" or "tgt", that the user's text fills. A model writes the other."""
    return "tgt" if kind == BACK_TRANSLATED else "src"


def write_sentences(params: Params, kind: str, folder: Path, table: Path) -> Counter[str]:
    """Write the new sentences of the text for one kind of synthetic pairs to `table`.

    Each row has its sentence on both sides. A sentence is not new if the training corpus in
    `folder` has it. Return how many sentences are "new", and how many were dropped for each reason.
    """
    side = given_side(kind)
    language = getattr(params.get("corpus", Languages), side)
    screen = _Screen(
        language,
        Leaks(held_out_pairs(folder)),
        params.get("model.max_bytes", Count),
        enabled_repairs(params),
    )

    files = text_files(params, kind)
    will_read(files.values())
    jobs = [(path.absolute(), f"{kind} {name}") for name, path in files.items()]
    read = run_step("Reading the text", _write_lines, jobs, counts_itself=True)
    shards_by_file = [shards_of(part) for part in read.files(PART)]
    screened = run_step("Screening the text", screen.write, chain.from_iterable(shards_by_file))

    counts = Counter[str]()
    results = iter(screened)
    for path, shards in zip(files.values(), shards_by_file, strict=True):
        languages = Counter[str | None]()
        for result in islice(results, len(shards)):
            counts.update(result.dropped)
            languages.update(result.languages)
        _refuse_foreign_file(path, languages, kind, language)

    with_copies = screened.folder / "every"
    join_parts(screened.files(PART), with_copies)
    _write_new(shards_of(folder / layout.RAW["train"]), shards_of(with_copies), side, table)
    counts["duplicate"] = count_rows(with_copies) - count_rows(table)
    counts["new"] = count_rows(table)
    return counts


def _write_lines(job: tuple[Path, str], task_folder: Path) -> None:
    """Convert a text file to a table in which each line is both the source and the target.

    `job` is the file's path and origin.
    """
    path, origin = job

    def batches() -> Iterator[pl.DataFrame]:
        lines = chain.from_iterable(file.lines() for file in texts_in(path))
        first_line = 1
        while batch := list(islice(lines, BATCH_PAIRS)):
            yield make_pairs(batch, batch, origin, range(first_line, first_line + len(batch)))
            first_line += len(batch)
            advance(len(batch))

    write_table(task_folder / PART, batches())


class _ShardCounts(NamedTuple):
    """These are the counts from screening one shard."""

    dropped: Counter[str]  # The keys are reasons.
    # The keys are the wrong languages that were found. None counts all other sentences.
    languages: Counter[str | None]


@dataclass(frozen=True)
class _Screen:
    """This repairs and splits lines, and drops leaked, overlong or wrong-language sentences."""

    language: str
    leaks: Leaks
    max_bytes: int
    repairs: list[str]

    def write(self, shard: Shard, task_folder: Path) -> _ShardCounts:
        """Write the sentences of a shard that pass, and return the counts of the others."""
        dropped = Counter[str]()

        def without(rows: pl.DataFrame, is_bad: pl.Series, reason: str) -> pl.DataFrame:
            dropped[reason] += int(is_bad.sum())
            return rows.filter(~is_bad)

        # A held-out segment may match a whole line or one sentence of it, so both are checked.
        lines = repaired(shard.read(), self.repairs)
        lines = without(lines, self.leaks.among(lines), "leak")
        sentences = _split_into_sentences(lines, self.language)
        sentences = without(sentences, self.leaks.among(sentences), "leak")

        is_too_long = sentences["src"].str.len_bytes() > self.max_bytes
        sentences = without(sentences, is_too_long, "too_long")
        foreign = foreign_languages(sentences["src"], self.language)
        is_foreign = pl.Series(foreign, dtype=pl.String).is_not_null()
        write_table(task_folder / PART, [without(sentences, is_foreign, "language")])
        return _ShardCounts(dropped, Counter(foreign))


def _split_into_sentences(lines: pl.DataFrame, language: str) -> pl.DataFrame:
    """Return a row for each sentence of each line, with the sentence on both sides."""
    sentences = [[text.strip() for text in sentences_of(line, language)] for line in lines["src"]]
    split = lines.with_columns(src=pl.Series(sentences, dtype=pl.List(pl.String))).explode("src")
    return split.filter(pl.col("src") != "").with_columns(tgt="src")


def _refuse_foreign_file(
    path: Path, languages: Counter[str | None], kind: str, expected: str
) -> None:
    """Raise if most sentences of a file are in other languages than the expected one."""
    foreign = languages.total() - languages[None]
    if foreign > MAX_FOREIGN_SHARE * languages.total():
        commonest = next(language for language, _ in languages.most_common() if language)
        raise UserError(
            f"{path} is in {language_name(commonest)}, but synthetic.{TEXT_KEYS[kind]} takes "
            f"text in {language_name(expected)}. Name another file."
        )


def _write_new(corpus: list[Shard], sentences: list[Shard], side: str, table: Path) -> None:
    """Write each distinct sentence to `table` once, unless the corpus's column `side` has it."""
    if not sentences:
        write_table(table, [])
        return
    # The corpus comes first, so a sentence that it has is never a first copy.
    shards = corpus + sentences
    partitions = partitions_for(shards)

    def send_keys(shard: Shard, task_folder: Path) -> None:
        keys = shard.read([side]).select(key=sentence_key(side).hash())
        ask(keys, 0, partitions, task_folder / KEYS)

    def mark_firsts(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(is_first=pl.col("key").is_first_distinct())

    asked = run_step("Finding copies", send_keys, shards)
    firsts = answer_partitions("Finding copies", asked, KEYS, partitions, mark_firsts)

    def new_sentences(shard: Shard) -> pl.DataFrame:
        answers = firsts.of(len(corpus) + shard.number)
        return shard.read().filter(answers["is_first"] & (answers["repeat"] == 0))

    write_shards("Finding copies", new_sentences, sentences, table)
