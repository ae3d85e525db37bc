"""Translate a table of sentences, in parts that outlive an interruption."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from tamis.common.files import write_durably
from tamis.common.progress import Progress, say
from tamis.corpus.tables import count_rows, read_batches
from tamis.errors import UserError
from tamis.pipeline.stage import project_root
from tamis.training.resume.run_folders import ALREADY_RUNNING, LOCK, RESUME

PART_LINES = 5000

Translate = Callable[[pl.DataFrame], list[str]]


@contextmanager
def saved_parts(key: str) -> Iterator[Path]:
    """A folder for the work that has this key, which is removed once that has succeeded."""
    folder = project_root() / RESUME / f"translations-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise UserError(f"{ALREADY_RUNNING}, and translates into {folder}. Wait for it.") from None
    with lock:
        if any(folder.glob("*.parquet")):
            say("Resuming: the parts that are translated already are kept.")
        yield folder
        shutil.rmtree(folder)


def translated(table: Path, side: str, translate: Translate, stem: Path) -> Iterator[pl.DataFrame]:
    """The table, with that side replaced."""
    start = 0
    with Progress("Translating", count_rows(table)) as progress:
        for batch in read_batches(table):
            parts = []
            for rows in batch.iter_slices(PART_LINES):
                if not (path := Path(f"{stem}-{start}.parquet")).exists():
                    pl.DataFrame({side: translate(rows)}).write_parquet(content := BytesIO())
                    write_durably(path, content.getvalue())
                parts.append(rows.with_columns(pl.read_parquet(path, glob=False)[side]))
                start += rows.height
                progress.advance(rows.height)
            yield pl.concat(parts)
