"""Helpers that read, write and hash files. What they write has the same bytes on every run."""

import csv
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tamis.errors import UserError, explained, refuse_newer

# The suffix of a file that is still being written.
PARTIAL = ".partial"
# A spreadsheet takes a cell that starts with one of these for a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def resolve(name: str, root: Path) -> Path:
    """Return the path that a user wrote. `~` is expanded, and a relative path starts at `root`."""
    return root / Path(name).expanduser()


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write lines as UTF-8 with Unix line ends, and make the folder if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON. A NaN or an infinity in it is an error."""
    write_lines(path, [json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)])


def write_durably(path: Path, content: bytes) -> None:
    """Write a file atomically: after a crash or power loss, it has the old or the new content."""
    partial = path.with_suffix(PARTIAL)
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    # The new name is on the disk only once the folder has been synced too.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write rows as CSV, with a column for each key that any row has.

    Text that a spreadsheet would take for a formula gets an apostrophe before it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        columns = dict.fromkeys(column for row in rows for column in row)
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([_escape_formula(column) for column in columns])
        for row in rows:
            writer.writerow([_escape_formula(row.get(column)) for column in columns])


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(FORMULA_STARTS):
        return f"'{cell}"
    return cell


def read_columns(table: bytes | None) -> dict[str, list[float]]:
    """Return the columns of a CSV table of numbers, by name. Return {} if `table` is None."""
    rows = list(csv.DictReader((table or b"").decode().splitlines()))
    if not rows:
        return {}
    return {name: [float(row[name]) for row in rows] for name in rows[0]}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested mappings as a flat dict with dotted keys: {"a": {"b": 1}} gives {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return a mapping with dotted keys as nested mappings. This is the reverse of `flatten`."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


def read_json(path: Path) -> Any:
    """Return the content of a JSON file."""
    return json.loads(path.read_bytes())


def file_sha256(path: Path) -> str:
    """Return a file's SHA-256 hash, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_md5(path: Path) -> str:
    """Return a file's MD5 hash, which is how DVC names it in its cache and in dvc.lock."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def short_hash(content: bytes) -> str:
    """Return the first 12 hexadecimal digits of the SHA-256 hash."""
    return hashlib.sha256(content).hexdigest()[:12]


def fingerprint(content: bytes) -> str:
    """Return a short hash with the prefix "sha256:", so that DVC never takes it for a number."""
    return f"sha256:{short_hash(content)}"


def read_record(path: Path, key: str, newest: int, remedy: str) -> Any:
    """Return the value of `key` in a JSON file that has a `format_version`.

    A version above `newest` is refused. If the file is damaged, the error message ends with
    `remedy`.
    """
    with explained(lambda _: f"{path} is damaged. {remedy}"):
        stored = read_json(path)
        refuse_newer(path, stored["format_version"], newest)
        return stored[key]


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a folder, and move it to `path` when the block ends.

    If the block raises, nothing is moved. It is an error if `path` exists, unless it is an empty
    folder.
    """
    is_taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if is_taken:
        raise UserError(f"{path} exists already. Delete it, or name another place.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        temporary = Path(scratch, "new")
        yield temporary
        temporary.replace(path)
