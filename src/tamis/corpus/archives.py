"""List the files in a folder, or in a zip or tar archive.

A member of an archive is read as a stream, and is never extracted to the path that it names.
"""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from tamis.common.progress import say
from tamis.corpus.streams import InputFile, check_expansion, explained_errors

# A *notice* is a file about a corpus, such as a README, that is no part of the corpus. Its name
# starts with one of these words.
NOTICES = ("_about", "readme", "license", "licence", "notice", "copying")


def files_below(folder: Path) -> list[Path]:
    """Return the files in a folder and its subfolders, sorted and without hidden ones."""
    paths = sorted(folder.rglob("*"))
    return [path for path in paths if not is_hidden(path.relative_to(folder)) and path.is_file()]


def is_hidden(name: Path | PurePosixPath) -> bool:
    """Say whether any part of a path is a dotfile, or the __MACOSX folder of a Mac's zip file."""
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in name.parts)


def is_notice(file: InputFile) -> bool:
    """Say whether a file's name starts like that of a README or a licence."""
    return file.unpacked_name.name.lower().startswith(NOTICES)


def has_stem_of_notice(file: InputFile) -> bool:
    """Say whether a file is called just README, LICENSE or the like, apart from its extension."""
    return file.unpacked_name.stem.lower() in NOTICES


@contextmanager
def files_in(path: Path) -> Iterator[list[InputFile]]:
    """Yield a list of an archive's members, or of just the file itself if it is no archive.

    The members can be read until the block ends.
    """
    file = InputFile(path)
    if file.extension not in ("zip", "tar", "tgz"):
        yield [file]
        return
    with file.open_seekable() as stream:
        with explained_errors(file):
            if file.extension == "zip":
                members = _zip_members(stream, file)
            else:
                members = _tar_members(stream, file)
        by_name = {PurePosixPath(member.member or ""): member for member in members}
        yield [by_name[name] for name in sorted(by_name) if not is_hidden(name)]


def _zip_members(stream: IO[bytes], file: InputFile) -> list[InputFile]:
    archive = open_zip(stream, file)
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    return [InputFile(file.path, name, archive.open) for name in names]


def _tar_members(stream: IO[bytes], file: InputFile) -> list[InputFile]:
    archive = tarfile.TarFile(fileobj=stream)
    members = [member for member in archive if member.isfile() or member.islnk()]
    check_expansion(sum(member.size for member in members), file.path.stat().st_size, file)
    return [InputFile(file.path, member.name, archive.extractfile) for member in members]


def open_zip(stream: IO[bytes], file: InputFile) -> ZipFile:
    """Open a zip archive, and refuse it if its members would expand beyond the limit."""
    archive = ZipFile(stream)
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_expansion(unpacked, sum(member.compress_size for member in members), file)
    return archive


def texts_in(path: Path) -> Iterator[InputFile]:
    """Yield the file itself or, for an archive, its members except READMEs and the like."""
    with files_in(path) as files:
        for file in files:
            if file.member and is_notice(file):
                say(f"{file} is taken for a notice, and skipped. To read it, unpack the archive.")
            else:
                yield file
