"""Clean a user's files with no project, as the pipeline would, and hand them back."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, count, groupby
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

import polars as pl

from tamis.cleaning import driver as cleaning
from tamis.cleaning.audit.findings import audit_splits
from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import ORIGINALS, REPAIRED, mended
from tamis.cleaning.settings import AuditSettings
from tamis.cleaning.verdicts import Verdicts
from tamis.common.installation import installation
from tamis.corpus.formats.division import FORMATS, Division
from tamis.corpus.formats.readers import READERS
from tamis.corpus.formats.rows import Mend, Reading
from tamis.corpus.origins import Origins
from tamis.corpus.settings import FileEntry, ReadingSettings
from tamis.corpus.shards import Shard, shards_of, write_shards
from tamis.corpus.sources.bundles import Bundle, Corpora, opened
from tamis.corpus.sources.download import by_origin
from tamis.corpus.sources.paths import CorpusFiles, corpora_named
from tamis.corpus.streams import COMPRESSIONS
from tamis.errors import UserError
from tamis.executor.steps import advance, run_step
from tamis.executor.workplace import key_of, working_in
from tamis.pipeline import layout
from tamis.pipeline.inputs import named_file
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS

KEPT, REJECTED, SCORES, REVIEW = OUTPUTS = "kept", "rejected", "scores.parquet", "review.html"
WORK, WRITTEN = ".tamis-work", "written"
COMMAND = ("tamis clean", "--overrides overrides.json")


@dataclass(frozen=True)
class Inputs:
    """Names as `corpora_named` takes them. The columns and the encoding are those of `files`."""

    files: Sequence[str]
    reading: Reading
    trusted: Sequence[str] = ()
    held_out: Sequence[str] = ()


def clean_files(
    inputs: Inputs, params: Params, out: Path, wanted: str | None, cluster: str | None
) -> dict[str, Any]:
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
    named = [(found, replace(inputs.reading, varieties={})) for found in corpora]
    files = [path for found, _ in (*named, *trusted, *held_out) for path in found.paths.values()]
    files += filter(
        None, (named_file(params, key) for key in ("filter.overrides", "score.in_domain"))
    )
    files += PLUGINS.find(params).values()
    settings = inputs, wanted, {**params.tree, "cluster": None}, installation()
    with ExitStack() as stack:
        if not out.exists():
            out.mkdir(parents=True)
            stack.callback(_remove_if_empty, out)
        place = stack.enter_context(
            working_in(out / WORK, partial(key_of, files, settings), cluster)
        )
        shutil.rmtree(folder := place.new_folder())  # its tables are joined anew
        bundles, sizes = _read(named, held_out, params, folder)
        cleaning.repair_table(params, folder)
        cleaning.score_tables(params, folder, trusted)
        verdicts, counts = cleaning.filter_tables(params, folder, {}, COMMAND)
        results = folder / "results"
        write_shards(
            "Writing scores",
            partial(_with_scores, verdicts),
            cleaning.repaired_pairs(folder),
            results / SCORES,
        )
        (folder / layout.REVIEW).rename(results / REVIEW)
        _hand_back(bundles, sizes, results, wanted)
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
    named: list[tuple[CorpusFiles, Reading]],
    held_out: list[tuple[CorpusFiles, Reading]],
    params: Params,
    folder: Path,
) -> tuple[list[Bundle], dict[str, int]]:
    """Lay out the tables as `download` does. Also returns the number of each origin's pairs."""
    corpora, reading, train = Corpora(named), named[0][1], folder / layout.RAW["train"]
    Corpora(held_out).write("Reading held-out pairs", folder / layout.RAW["test"])
    sizes = corpora.write("Reading the pairs", train, bool(reading.settings.score_column))
    entries = by_origin([FileEntry(found.name) for found, _ in named], sizes)
    findings = audit_splits({"train": train}, params.get("audit", AuditSettings), reading.languages)
    cleaning.complete_tables(folder, findings, Origins.of({"train": entries}))
    return corpora.bundles, {origin: size for each in sizes for origin, size in each.items()}


def _with_scores(verdicts: Verdicts, shard: Shard) -> pl.DataFrame:
    pairs, reason = shard.read(), verdicts.of(shard.number)["reason"].cast(pl.String)
    repairs = (
        pl.col(name) if name in pairs else pl.lit(None, pl.String).alias(name)
        for name in (REPAIRED, *ORIGINALS)
    )
    scores = verdicts.scores[shard.number].read().drop("origin", "injected")
    return pairs.select("origin", "line", *SIDES, reason, *repairs).hstack(scores)


def _hand_back(
    bundles: list[Bundle], sizes: dict[str, int], results: Path, wanted: str | None
) -> None:
    names, shards = output_names(list(sizes)), shards_of(results / SCORES)
    ends = list(accumulate(sum(sizes.get(member.origin, 0) for member in each) for each in bundles))

    def pairs_from(start: int, end: int) -> Iterator[pl.DataFrame]:
        is_copy = pl.col("reason").is_in(["duplicate", "near_duplicate"]).fill_null(False)
        # A bundle was read into shards of its own.
        for shard in (shard for shard in shards if start <= shard.start < end):
            batch = shard.read(["origin", "line", *SIDES, "reason", REPAIRED])
            batch = batch.with_columns(is_rejected=pl.col("reason").is_not_null(), is_copy=is_copy)
            yield from batch.partition_by("origin")
            advance(batch.height)

    def write(job: tuple[Bundle, int, int], own: Path) -> None:
        bundle, start, end = job
        groups = groupby(pairs_from(start, end), lambda batch: batch["origin"][0])
        for member, part in opened([member for member in bundle if member.origin in names]):
            name, reading = names[member.origin], replace(member.reading, varieties={})
            stems = own / WRITTEN / KEPT / name, own / WRITTEN / REJECTED / name
            for stem in stems:
                stem.parent.mkdir(parents=True, exist_ok=True)
            Division(part, reading, next(groups)[1], _mend_for).write(stems, wanted)

    step = run_step(
        "Writing pairs", write, zip(bundles, [0, *ends], ends, strict=False), counts_itself=True
    )
    for written in step.files(WRITTEN):
        # A task's files are moved, so it must not count as finished if this is interrupted.
        moving = written.parent.rename(written.parent.with_name(f".{uuid4().hex}")) / WRITTEN
        for path in filter(Path.is_file, list(moving.rglob("*"))):
            os.renames(path, results / path.relative_to(moving))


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
