"""Clean a user's files without a project, in the same way as the pipeline would."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tamis.cleaning import driver
from tamis.cleaning.audit.splits import audit_splits
from tamis.cleaning.commands.outputs import KEPT, REJECTED, write_divided_files
from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import ORIGINALS, REPAIRED
from tamis.cleaning.settings import AuditSettings
from tamis.cleaning.verdicts import Verdicts
from tamis.common.installation import installation
from tamis.corpus.formats.division import FORMATS
from tamis.corpus.formats.rows import Reading
from tamis.corpus.origins import Origins
from tamis.corpus.settings import FileEntry, ReadingSettings
from tamis.corpus.shards import Shard, write_shards
from tamis.corpus.sources.bundles import Bundle, Corpora
from tamis.corpus.sources.download import by_origin
from tamis.corpus.sources.paths import CorpusFiles, corpora_named
from tamis.errors import UserError
from tamis.executor.workplace import resume_key, working_in
from tamis.pipeline import layout
from tamis.pipeline.inputs import named_file
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS

SCORES = "scores.parquet"
REVIEW = "review.html"
# The command works in this folder inside its output folder, and resumes from it.
WORK = ".tamis-work"
# The review page names the command that filters again, and its option for the overrides.
COMMAND = ("tamis clean", "--overrides overrides.json")

Corpus = tuple[CorpusFiles, Reading]


@dataclass(frozen=True)
class Inputs:
    """These are the corpora that the user named: those to clean, trusted ones and held-out ones.

    The names have the form that `corpora_named` takes. The columns and the encoding in `reading`
    apply only to `files`.
    """

    files: Sequence[str]
    reading: Reading
    trusted: Sequence[str] = ()
    held_out: Sequence[str] = ()


def clean_files(
    inputs: Inputs, params: Params, out: Path, output_format: str | None, cluster: str | None
) -> dict[str, Any]:
    """Clean the inputs, write the results to `out`, and return the filter's counts.

    Without `output_format`, each file keeps its format. No result appears in `out` until all of
    them are complete. The counts have the form of metrics/filter.json.
    """
    if output_format not in (None, *FORMATS):
        raise UserError(f"The format {output_format!r} is not one of {', '.join(FORMATS)}.")
    _refuse_overwriting(out)
    default_reading = Reading(inputs.reading.languages, ReadingSettings())
    corpora = _find_corpora(inputs.files, inputs.reading)
    trusted = _find_corpora(inputs.trusted, default_reading)
    held_out = _find_corpora(inputs.held_out, default_reading)

    # An interrupted run is resumed only if these files and settings are unchanged.
    files = _files_read([*corpora, *trusted, *held_out], params)
    settings = inputs, output_format, {**params.tree, "cluster": None}, installation()
    with ExitStack() as stack:
        if not out.exists():
            out.mkdir(parents=True)
            stack.callback(_remove_if_empty, out)
        place = stack.enter_context(
            working_in(out / WORK, partial(resume_key, files, settings), cluster)
        )
        folder = place.new_folder()
        # The folder is cleared, since a resumed run rebuilds its tables from the finished tasks.
        shutil.rmtree(folder)

        bundles, sizes = _read_and_audit(corpora, held_out, params, folder)
        driver.repair_table(params, folder)
        driver.score_tables(params, folder, trusted)
        verdicts, counts = driver.filter_tables(params, folder, {}, COMMAND)

        results = folder / "results"
        pairs = driver.repaired_pairs(folder)
        write_shards("Writing scores", partial(_with_scores, verdicts), pairs, results / SCORES)
        (folder / layout.REVIEW).rename(results / REVIEW)
        write_divided_files(bundles, sizes, results / SCORES, results, output_format)
        _refuse_overwriting(out)
        for path in results.iterdir():
            path.rename(out / path.name)
    return counts


def _find_corpora(names: Sequence[str], reading: Reading) -> list[Corpus]:
    """Return the files of each named corpus, each with its own copy of `reading`."""
    corpora = corpora_named(names, reading, Path.cwd())
    return [(files, replace(reading, varieties={})) for files in corpora]


def _files_read(corpora: Iterable[Corpus], params: Params) -> list[Path]:
    """Return every file that the command reads: corpora, overrides, in-domain text, plug-ins."""
    paths = [path for files, _ in corpora for path in files.paths.values()]
    for key in ("filter.overrides", "score.in_domain"):
        if path := named_file(params, key):
            paths.append(path)
    return [*paths, *PLUGINS.find(params).values()]


def _refuse_overwriting(out: Path) -> None:
    """Raise if `out` is a file, or holds anything that is named like one of the results."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a folder for the results.")
    for path in sorted(out.glob("*")):
        name = path.name.lower()
        if name in (SCORES, REVIEW) or name.partition(".")[0] in (KEPT, REJECTED):
            raise UserError(f"{path} exists, and is never overwritten. Name another folder.")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _read_and_audit(
    corpora: list[Corpus], held_out: list[Corpus], params: Params, folder: Path
) -> tuple[list[Bundle], dict[str, int]]:
    """Write and audit the raw tables in `folder`, as the stage `download` does in a project.

    Return the bundles (the groups of files that were each read by one task), and the number of
    pairs of each origin.
    """
    reader = Corpora(corpora)
    _, reading = corpora[0]
    train = folder / layout.RAW["train"]
    Corpora(held_out).write("Reading held-out pairs", folder / layout.RAW["test"])
    sizes = reader.write("Reading the pairs", train, bool(reading.settings.score_column))
    entries = by_origin([FileEntry(files.name) for files, _ in corpora], sizes)
    findings = audit_splits({"train": train}, params.get("audit", AuditSettings), reading.languages)
    driver.complete_tables(folder, findings, Origins.of({"train": entries}))
    size_by_origin = {origin: size for corpus in sizes for origin, size in corpus.items()}
    return reader.bundles, size_by_origin


def _with_scores(verdicts: Verdicts, shard: Shard) -> pl.DataFrame:
    """Return a shard's rows of scores.parquet: each pair with its reason, repairs and scores."""
    pairs = shard.read()
    reason = verdicts.of(shard.number)["reason"].cast(pl.String)
    # The columns on repairs are missing if no pair of the corpus was repaired.
    repairs = [
        pl.col(name) if name in pairs else pl.lit(None, pl.String).alias(name)
        for name in (REPAIRED, *ORIGINALS)
    ]
    scores = verdicts.scores[shard.number].read().drop("origin", "injected")
    return pairs.select("origin", "line", *SIDES, reason, *repairs).hstack(scores)
