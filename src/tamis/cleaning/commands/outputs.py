"""Write the kept and the rejected records of each file that `tamis clean` has read."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from uuid import uuid4

import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import REPAIRED, mended
from tamis.corpus.formats.division import Division
from tamis.corpus.formats.readers import READERS
from tamis.corpus.formats.rows import Mend
from tamis.corpus.shards import Shard, shards_of
from tamis.corpus.sources.bundles import Bundle, open_members
from tamis.corpus.streams import COMPRESSIONS
from tamis.executor.steps import advance, run_step

KEPT = "kept"
REJECTED = "rejected"
# A task writes its output files into a subfolder of this name in its task folder.
WRITTEN = "written"


class _Job(NamedTuple):
    """A job is one bundle of files, whose pairs are the rows `start:end` of the score table."""

    bundle: Bundle
    start: int
    end: int


def write_divided_files(
    bundles: list[Bundle],
    sizes: dict[str, int],
    scores: Path,
    results: Path,
    output_format: str | None,
) -> None:
    """Read the input files again, and copy each record to a kept or a rejected file in `results`.

    `sizes` has the number of pairs of each origin (a corpus, or one of its files). The table at
    `scores` has each pair's reason for being dropped, or null.
    """
    names = output_names(list(sizes))
    shards = shards_of(scores)

    def write_bundle(job: _Job, task_folder: Path) -> None:
        batches_by_origin = groupby(_judged_pairs(shards, job), lambda batch: batch["origin"][0])
        members = [member for member in job.bundle if member.origin in names]
        for member, part in open_members(members):
            name = names[member.origin]
            stems = task_folder / WRITTEN / KEPT / name, task_folder / WRITTEN / REJECTED / name
            for stem in stems:
                stem.parent.mkdir(parents=True, exist_ok=True)
            reading = replace(member.reading, varieties={})
            _, batches = next(batches_by_origin)
            Division(part, reading, batches, _mend_for).write(stems, output_format)

    jobs = []
    start = 0
    for bundle in bundles:
        end = start + sum(sizes.get(member.origin, 0) for member in bundle)
        jobs.append(_Job(bundle, start, end))
        start = end
    step = run_step("Writing pairs", write_bundle, jobs, counts_itself=True)
    for written in step.files(WRITTEN):
        _move_files(written, results)


def _judged_pairs(shards: list[Shard], job: _Job) -> Iterator[pl.DataFrame]:
    """Yield the job's pairs with their verdicts, in batches that each have one origin."""
    is_rejected = pl.col("reason").is_not_null()
    is_copy = pl.col("reason").is_in(["duplicate", "near_duplicate"]).fill_null(False)
    for shard in shards:
        # Each bundle was read into shards of its own, so no shard belongs to two jobs.
        if job.start <= shard.start < job.end:
            batch = shard.read(["origin", "line", *SIDES, "reason", REPAIRED])
            batch = batch.with_columns(is_rejected=is_rejected, is_copy=is_copy)
            yield from batch.partition_by("origin")
            advance(batch.height)


def _move_files(written: Path, results: Path) -> None:
    """Move the files that one task has written into `results`."""
    # A task counts as finished while its folder is named by its number. So the folder is renamed
    # first, and the task is run again if the move is interrupted.
    task_folder = written.parent
    moving = task_folder.rename(task_folder.with_name(f".{uuid4().hex}")) / WRITTEN
    for path in list(moving.rglob("*")):
        if path.is_file():
            os.renames(path, results / path.relative_to(moving))


def _mend_for(repairs: str) -> Mend:
    """Return a function that applies the repairs with these space-separated names to a text."""
    return partial(mended, names=repairs.split())


def output_names(origins: list[str]) -> dict[str, PurePosixPath]:
    """Return a distinct relative path for each origin's outputs, without a file extension.

    The path is relative to the folder that all origins share. If two origins would get the same
    path, the later one gets a number, as in "news-2". A single origin gets the empty path, so its
    files are named just `kept` and `rejected`.
    """
    if len(origins) == 1:
        return {origins[0]: PurePosixPath()}
    paths = {origin: _without_extension(origin) for origin in origins}
    common_folder = os.path.commonpath([path.parent for path in paths.values()])
    names = {}
    taken = set[str]()  # The names are in lower case, since some disks ignore case.
    for origin, path in paths.items():
        name = path.relative_to(common_folder)
        number = 2
        while str(name).lower() in taken:
            name = name.with_name(f"{path.name}-{number}")
            number += 1
        names[origin] = name
        taken.add(str(name).lower())
    return names


def _without_extension(origin: str) -> PurePosixPath:
    """Return an origin as a path, without its wildcard and its format or compression suffix."""
    # The path is made absolute, so that no ".." in the name of an archive's member is left.
    path = PurePosixPath(os.path.abspath(re.sub(r"[._-]?\*", "", origin)))
    if path.suffix.lower() in COMPRESSIONS:
        path = path.with_suffix("")
    if path.suffix[1:].lower() in READERS:
        path = path.with_suffix("")
    if not path.name:
        return path / "pairs"
    return path.with_name(path.name.lstrip(".") or "pairs")
