"""Clean a user's files with no project, as the pipeline would, and hand them back."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, groupby
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tamis.cleaning.audit.findings import audit_splits
from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import REPAIRED, mended
from tamis.cleaning.settings import AuditSettings
from tamis.common.progress import Progress
from tamis.corpus.download import noting_origins, with_progress
from tamis.corpus.files import opened_parts, read_corpus
from tamis.corpus.folders import Skipped
from tamis.corpus.formats.readers import READERS
from tamis.corpus.formats.rows import Mend, Reading
from tamis.corpus.origins import Origins
from tamis.corpus.paths import CorpusFiles, corpora_named
from tamis.corpus.settings import FileEntry, ReadingSettings
from tamis.corpus.streams import COMPRESSIONS
from tamis.corpus.tables import in_full_batches, read_batches, write_table
from tamis.corpus.writing.division import FORMATS, Division
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.translation import cleaning

KEPT, REJECTED, SCORES, REVIEW = OUTPUTS = "kept", "rejected", "scores.parquet", "review.html"
COMMAND = ("tamis clean", "--overrides overrides.json")


@dataclass(frozen=True)
class Inputs:
    """Names as `corpora_named` takes them. The columns and the encoding are those of `files`."""

    files: Sequence[str]
    reading: Reading
    trusted: Sequence[str] = ()
    held_out: Sequence[str] = ()


def clean_files(inputs: Inputs, params: Params, out: Path, wanted: str | None) -> dict[str, Any]:
    """Return the counts, as metrics/filter.json has them. Nothing is in `out` until all is."""
    if wanted not in (None, *FORMATS):
        raise UserError(f"The format {wanted!r} is not one of {', '.join(FORMATS)}.")
    _refuse_overwriting(out)
    corpora = corpora_named(inputs.files, inputs.reading, Path.cwd())
    plain = Reading(inputs.reading.languages, ReadingSettings())
    trusted, held_out = (
        [(found, replace(plain, varieties={})) for found in corpora_named(names, plain, Path.cwd())]
        for names in (inputs.trusted, inputs.held_out)
    )
    with ExitStack() as stack:
        if not out.exists():
            out.mkdir(parents=True)
            stack.callback(_remove_if_empty, out)
        folder = Path(stack.enter_context(TemporaryDirectory(dir=out, prefix=".")))
        _read(corpora, inputs.reading, held_out, params, folder)
        cleaning.repair_table(params, folder)
        cleaning.score_tables(params, folder, trusted)
        reasons, counts = cleaning.filter_tables(params, folder, {}, COMMAND)
        (results := folder / "results").mkdir()
        write_table(results / SCORES, _with_scores(folder, reasons))
        (folder / layout.REVIEW).rename(results / REVIEW)
        _hand_back(corpora, inputs.reading, results, wanted, len(reasons))
        _refuse_overwriting(out)
        for path in results.iterdir():
            path.rename(out / path.name)
    return counts


def _refuse_overwriting(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a folder for the results.")
    for path in sorted(out.glob("*")):
        if path.name.lower() in OUTPUTS or path.name.lower().partition(".")[0] in (KEPT, REJECTED):
            raise UserError(f"{path} exists, and is never overwritten. Name another folder.")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _read(
    corpora: list[CorpusFiles],
    reading: Reading,
    held_out: list[tuple[CorpusFiles, Reading]],
    params: Params,
    folder: Path,
) -> None:
    """Lay out the tables as `download` does. The whole corpus is the training set."""
    entries: dict[str, FileEntry] = {}

    def batches() -> Iterator[pl.DataFrame]:
        for found in corpora:
            pairs = read_corpus(
                found, replace(reading, varieties={}), bool(reading.settings.score_column)
            )
            yield from noting_origins(pairs, FileEntry(found.name), entries)

    write_table(
        folder / layout.RAW["test"], (batch for each in held_out for batch in read_corpus(*each))
    )
    write_table(
        train := folder / layout.RAW["train"],
        with_progress("the", in_full_batches(batches()), None),
    )
    findings = audit_splits({"train": train}, params.get("audit", AuditSettings), reading.languages)
    cleaning.complete_tables(folder, findings, Origins.of({"train": entries}))


def _with_scores(folder: Path, reasons: pl.Series) -> Iterator[pl.DataFrame]:
    start = 0
    both = zip(cleaning.repaired_pairs(folder), read_batches(folder / layout.SCORES), strict=True)
    for pairs, scores in both:
        reason = reasons.slice(start, pairs.height).cast(pl.String)
        repairs = pl.col(REPAIRED) if REPAIRED in pairs else pl.lit(None, pl.String).alias(REPAIRED)
        yield pairs.select("origin", "line", *SIDES, reason, repairs).hstack(
            scores.drop("origin", "injected")
        )
        start += pairs.height


def _hand_back(
    corpora: list[CorpusFiles], reading: Reading, results: Path, wanted: str | None, total: int
) -> None:
    def by_origin() -> Iterator[pl.DataFrame]:
        is_copy = pl.col("reason").is_in(["duplicate", "near_duplicate"]).fill_null(False)
        for batch in read_batches(results / SCORES, ["origin", "line", *SIDES, "reason", REPAIRED]):
            batch = batch.with_columns(is_rejected=pl.col("reason").is_not_null(), is_copy=is_copy)
            yield from batch.partition_by("origin")
            progress.advance(batch.height)

    origins = pl.scan_parquet(results / SCORES, glob=False).select(
        pl.col("origin").unique(maintain_order=True)
    )
    names = output_names(origins.collect().to_series().to_list())
    groups = groupby(by_origin(), lambda batch: batch["origin"][0])
    with Progress("Writing pairs", total) as progress:
        for found in corpora:
            with opened_parts(found, reading, Skipped()) as parts:
                for origin in filter(names.__contains__, parts):
                    stems = results / KEPT / names[origin], results / REJECTED / names[origin]
                    for stem in stems:
                        stem.parent.mkdir(parents=True, exist_ok=True)
                    own = replace(reading, varieties={})
                    Division(parts[origin], own, next(groups)[1], _mend_for).write(stems, wanted)


def _mend_for(repairs: str) -> Mend:
    return partial(mended, names=repairs.split())


def output_names(origins: list[str]) -> dict[str, PurePosixPath]:
    """Each origin's path below the folder that they share, without endings. No two are alike."""
    if len(origins) == 1:
        return {origins[0]: PurePosixPath()}
    paths = {origin: _without_ending(origin) for origin in origins}
    top = os.path.commonpath([path.parent for path in paths.values()])
    names, taken = {}, set[str]()
    for origin, path in paths.items():
        name = path.relative_to(top)
        numbered = chain([name], (name.with_name(f"{name.name}-{n}") for n in count(2)))
        names[origin] = next(each for each in numbered if str(each).lower() not in taken)
        taken.add(str(names[origin]).lower())
    return names


def _without_ending(origin: str) -> PurePosixPath:
    # Made absolute, so that no ".." in the name of an archive's member is left.
    path = PurePosixPath(os.path.abspath(re.sub(r"[._-]?\*", "", origin)))
    path = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    path = path.with_suffix("") if path.suffix[1:].lower() in READERS else path
    return path.with_name(path.name.lstrip(".") or "pairs") if path.name else path / "pairs"
