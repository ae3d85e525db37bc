"""Open a file that may be compressed or in a zip archive, and refuse one that expands absurdly."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from xopen import xopen

from tamis.errors import UserError
from tamis.text import read_lines

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
# Real text shrinks to a third or a tenth. Up to the free size, any ratio is let through.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 32 * 2**20
STEP_BYTES = 2**15
NOTICES = ("_", ".", "readme", "license", "licence", "notice", "copying")


@dataclass(frozen=True)
class InputFile:
    path: Path
    member: str | None = None  # in a zip archive

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def extension(self) -> str:
        """In lower case, without the dot and without the compression's own."""
        name = PurePosixPath((self.member or self.path.name).lower())
        return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix[1:]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Whatever a decompressor or a parser raises inside becomes an error about this file."""
        with explained_errors(self), ExitStack() as stack:
            stored: IO[bytes] = stack.enter_context(_SmallSteps(self.path.open("rb", buffering=0)))
            packed = stored
            if self.member:
                packed = stack.enter_context(stack.enter_context(ZipFile(stored)).open(self.member))
            unpacked = stack.enter_context(xopen(packed, "rb", threads=0))
            stream = io.BufferedReader(_Bounded(unpacked, stored, self), FREE_EXPANSION_BYTES + 1)
            if stored.seekable():
                stream.peek(1)  # fills the buffer, so a bomb is found before any line is worked on
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """For formats that are read from their end."""
        if not self.member and self.path.suffix.lower() not in COMPRESSIONS:
            with explained_errors(self), self.path.open("rb") as stream:
                yield stream
            return
        with self.open() as stream, TemporaryFile() as copy:
            copyfileobj(stream, copy)
            yield copy

    def lines(self, encoding: str = "UTF-8", hint: str = "") -> Iterator[str]:
        with self.open() as stream:
            yield from read_lines(stream, str(self), encoding, hint)


def files_in(path: Path) -> list[InputFile]:
    """The file itself, or the members of a zip archive that are not notices."""
    if path.suffix.lower() != ".zip":
        return [InputFile(path)]
    with explained_errors(InputFile(path)), ZipFile(path) as archive:
        check_archive(archive, InputFile(path))
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
    return [
        InputFile(path, name)
        for name in sorted(names)
        if not PurePosixPath(name).name.lower().startswith(NOTICES)
    ]


def check_archive(archive: ZipFile, file: InputFile) -> None:
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    _check_expansion(unpacked, sum(member.compress_size for member in members), file)


@contextmanager
def explained_errors(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each library has error classes of its own
        raise UserError(
            f"{file} cannot be read ({error}). Check that the file is whole, and that its name "
            "ends as its format does."
        ) from None


def _check_expansion(unpacked: int, packed: int, file: InputFile) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise UserError(
            f"{file} expands to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is a corpus, unpack it first."
        )


class _SmallSteps(io.BufferedReader):
    """A decompressor that read far ahead would make a bomb's start look well within the limit."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[:STEP_BYTES])


class _Bounded(io.RawIOBase):
    def __init__(self, unpacked: IO[bytes], stored: IO[bytes], file: InputFile) -> None:
        self._unpacked, self._stored, self._file = unpacked, stored, file
        self._given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._unpacked.read(len(buffer))
        self._given += len(chunk)
        if self._stored.seekable():
            _check_expansion(self._given, self._stored.tell(), self._file)
        buffer[: len(chunk)] = chunk
        return len(chunk)
