"""Files that come out the same, byte for byte, on every run."""

import csv
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tamis.errors import UserError, explained, refuse_newer

PARTIAL = ".partial"


def resolve(name: str, root: Path) -> Path:
    return root / Path(name).expanduser()


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_lines(path, [json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)])


def write_durably(path: Path, content: bytes) -> None:
    """After any crash or power loss, `path` is either as it was or whole."""
    partial = path.with_suffix(PARTIAL)
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        columns = dict.fromkeys(column for row in rows for column in row)
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def read_columns(table: bytes | None) -> dict[str, list[float]]:
    """The numbers of a CSV table, by column."""
    rows = list(csv.DictReader((table or b"").decode().splitlines()))
    return {name: [float(row[name]) for row in rows] for name in (rows[0] if rows else ())}


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula else cell


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if is_section else {f"{prefix}{name}": value}
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `flatten`."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        reduce(lambda branch, part: branch.setdefault(part, {}), sections, tree)[name] = value
    return tree


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_md5(path: Path) -> str:
    """As DVC has it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def fingerprint(content: bytes) -> str:
    """Return a hash for a table. The prefix keeps DVC from taking it for a number."""
    return f"sha256:{short_hash(content)}"


def read_record(path: Path, key: str, newest: int, remedy: str) -> Any:
    """The content of a versioned JSON file."""
    with explained(lambda _: f"{path} is damaged. {remedy}"):
        stored = read_json(path)
        refuse_newer(path, stored["format_version"], newest)
        return stored[key]


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` once all is written. Nothing is overwritten."""
    if any(path.iterdir()) if path.is_dir() else path.exists():
        raise UserError(f"{path} exists already. Delete it, or name another place.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        yield Path(scratch, "new")
        Path(scratch, "new").replace(path)
