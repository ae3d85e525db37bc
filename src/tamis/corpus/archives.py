"""The files in a folder, and in a zip or tar archive. No member is written out under its name."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from tamis.common.progress import say
from tamis.corpus.streams import InputFile, check_expansion, explained_errors

NOTICES = ("_about", "readme", "license", "licence", "notice", "copying")


def files_below(folder: Path) -> list[Path]:
    paths = sorted(folder.rglob("*"))
    return [path for path in paths if not is_hidden(path.relative_to(folder)) and path.is_file()]


def is_hidden(name: Path | PurePosixPath) -> bool:
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in name.parts)


def is_notice(file: InputFile) -> bool:
    return file.unpacked_name.name.lower().startswith(NOTICES)


@contextmanager
def files_in(path: Path) -> Iterator[list[InputFile]]:
    """The file itself, or the members of an archive. They can be read until the block ends."""
    file = InputFile(path)
    if file.extension not in ("zip", "tar", "tgz"):
        yield [file]
        return
    with file.open_seekable() as stream:
        with explained_errors(file):
            if file.extension == "zip":
                zipped = open_zip(stream, file)
                names = [member.filename for member in zipped.infolist() if not member.is_dir()]
                members = [InputFile(path, name, zipped.open) for name in names]
            else:
                tar = tarfile.TarFile(fileobj=stream)
                stored = [member for member in tar if member.isfile() or member.islnk()]
                check_expansion(sum(member.size for member in stored), path.stat().st_size, file)
                members = [InputFile(path, member.name, tar.extractfile) for member in stored]
        by_name = {PurePosixPath(member.member or ""): member for member in members}
        yield [by_name[name] for name in sorted(by_name) if not is_hidden(name)]


def open_zip(stream: IO[bytes], file: InputFile) -> ZipFile:
    archive = ZipFile(stream)
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_expansion(unpacked, sum(member.compress_size for member in members), file)
    return archive


def texts_in(path: Path) -> Iterator[InputFile]:
    """As `files_in`, without an archive's notices."""
    with files_in(path) as files:
        for file in files:
            if file.member and is_notice(file):
                say(f"{file} is taken for a notice, and skipped. To read it, unpack the archive.")
            else:
                yield file
