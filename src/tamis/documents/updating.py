"""Add to a translated file what it lacks, and replace the file safely."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from tamis.corpus.streams import COMPRESSIONS, InputFile
from tamis.documents.document import Document, Rendered, cannot_update
from tamis.documents.registry import BILINGUAL, FORMATS, HeldFile, format_of, in_format
from tamis.errors import UserError


def check_update(file: InputFile, path: Path) -> None:
    """Refuse to update the file at `path` from `file`, if their names show that it cannot work."""
    class_name = format_of(file)
    if not class_name or resolve_name(class_name).keep_translations is Document.keep_translations:
        raise cannot_update(file)
    if path.suffix.lower() in COMPRESSIONS:
        raise UserError(f"{path} is compressed, and cannot be updated in place. Unpack it first.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise UserError(f"{path} is not a file that you may write to. Name another.")
    if not _is_in_format(path, file, class_name):
        raise UserError(
            f"{file} and {path} are in different formats. Update a file in the source's format."
        )
    is_same = path.exists() and file.path.exists() and path.samefile(file.path)
    if is_same and class_name not in BILINGUAL:
        raise UserError(f"{path} is the source itself. Name the file with its translation.")


def _is_in_format(path: Path, source: InputFile, class_name: str) -> bool:
    """Say whether a file, which need not exist yet, is in the source's format."""
    target = InputFile(path)
    if isinstance(source, HeldFile) and not any(target.extension in e for e in FORMATS.values()):
        return True  # The format that the user has named is for both files.
    if path.exists() and path.stat().st_size:
        return format_of(target) == class_name
    return target.extension in (source.extension, *FORMATS[class_name])


def update_file(
    document: Document, path: Path, translate: Callable[[Document], Rendered]
) -> Rendered:
    """Give the file at `path` the translations that it lacks, or create it.

    The file is left as it is if it lacks nothing, or if anything fails.
    """
    old_content = _content(path)
    if old_content:
        existing = InputFile(path)
        if isinstance(document.file, HeldFile):
            existing = in_format(existing, document.file.extension)
        document.keep_translations(existing)
    rendered = translate(document)
    if rendered.entries or old_content is None:
        _replace(path, old_content, rendered.content)
    return rendered


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _replace(path: Path, old_content: bytes | None, content: bytes) -> None:
    """Replace a file in one step, unless it has changed. A link to it stays a link."""
    real_path = path.resolve()
    real_path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=real_path.parent, prefix=".tamis-") as scratch:
        temporary = Path(scratch, "new")
        with temporary.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if _content(path) != old_content:
            raise UserError(
                f"{path} has changed during the translation, and is left as it is. Run this again."
            )
        if old_content is not None:
            status = real_path.stat()
            with suppress(PermissionError):
                os.chown(temporary, status.st_uid, status.st_gid)
            shutil.copymode(real_path, temporary)
        temporary.replace(real_path)
