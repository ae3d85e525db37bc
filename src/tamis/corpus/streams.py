"""Open a file that may be compressed or in an archive, and refuse a decompression bomb."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any

from xopen import xopen

from tamis.errors import UserError, explained
from tamis.text.lines import read_lines

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
# These file extensions are defined here, so that the registries of corpus formats and of document
# formats can both use them without importing a parser.
XLIFF_ENDINGS = ("xlf", "xliff", "sdlxliff", "mxliff", "mqxliff")
JSON_ENDINGS = ("json", "arb")
YAML_ENDINGS = ("yaml", "yml")
ANDROID_ENDINGS = ("xml",)
# A file may unpack to this many times its size. Real text shrinks only to a third or a tenth.
MAX_EXPANSION = 200
# Up to this unpacked size, any compression ratio is allowed.
FREE_EXPANSION_BYTES = 32 * 2**20
# A decompressor gets at most this many packed bytes at a time.
STEP_BYTES = 2**15


@dataclass(frozen=True)
class InputFile:
    """This is one of the user's files, or a member of an archive. Either may be compressed."""

    path: Path
    member: str | None = None  # the name inside the archive, if `path` is an archive
    open_member: Callable[[str], Any] | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def unpacked_name(self) -> PurePosixPath:
        """Return the path, with any member's name appended, and without a suffix such as .gz."""
        name = PurePosixPath(self.path.as_posix(), (self.member or "").lstrip("/"))
        return name.with_suffix("") if name.suffix.lower() in COMPRESSIONS else name

    @property
    def extension(self) -> str:
        """Return the file's extension in lower case, such as "tsv" for train.TSV.gz."""
        return self.unpacked_name.suffix[1:].lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open a stream of the unpacked bytes.

        Whatever a decompressor or a parser raises in the block becomes an error about this file.
        """
        with explained_errors(self), ExitStack() as stack:
            if self.member and self.open_member:
                raw = self.open_member(self.member)
            else:
                raw = self.path.open("rb", buffering=0)
            stored = stack.enter_context(_SmallSteps(raw))
            unpacked = stack.enter_context(xopen(stored, "rb", threads=0))
            stream = io.BufferedReader(_Bounded(unpacked, stored, self), FREE_EXPANSION_BYTES + 1)
            if stored.seekable():
                # This fills the buffer, so that a decompression bomb is found before any line is
                # processed.
                stream.peek(1)
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Open the unpacked bytes for random access. A packed file is unpacked to disk first."""
        if not self.member and self.path.suffix.lower() not in (*COMPRESSIONS, ".tgz"):
            with explained_errors(self), self.path.open("rb") as stream:
                yield stream
            return
        with self.open() as stream, TemporaryFile() as copy:
            copyfileobj(stream, copy)
            copy.seek(0)
            yield copy

    def lines(self, encoding: str = "UTF-8", hint: str = "") -> Iterator[str]:
        """Yield the decoded lines. `hint` is appended to the advice in an encoding error."""
        with self.open() as stream:
            yield from read_lines(stream, str(self), encoding, hint)

    def xml_root(self) -> str:
        """Return the name of the outermost element, or "" if the file does not start as XML."""
        from xml.etree.ElementTree import ParseError, iterparse

        with self.open() as stream, suppress(ParseError):
            _, root = next(iterparse(stream, ["start"]))
            return root.tag.rpartition("}")[2]
        return ""


def explained_errors(file: InputFile) -> AbstractContextManager[None]:
    """Return a context in which a library's exception becomes a `UserError` about this file."""
    remedy = "Check that the file is whole, and that its name ends as its format does."
    return explained(lambda error: f"{file} cannot be read ({error}). {remedy}")


def check_expansion(unpacked: int, packed: int, file: InputFile) -> None:
    """Refuse a decompression bomb, by its unpacked and its packed size in bytes."""
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise UserError(
            f"{file} expands to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is a corpus, unpack it first."
        )


class _SmallSteps(io.BufferedReader):
    """This reader returns few bytes at a time, so its position shows how many were decompressed.

    If a decompressor could read far ahead, the compression ratio would look too low, and the start
    of a decompression bomb would pass the check.
    """

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[:STEP_BYTES])


class _Bounded(io.RawIOBase):
    """This passes decompressed bytes on, and raises if the compression ratio exceeds the limit."""

    def __init__(self, unpacked: IO[bytes], stored: IO[bytes], file: InputFile) -> None:
        self._unpacked = unpacked
        self._stored = stored
        self._file = file
        self._unpacked_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._unpacked.read(len(buffer))
        self._unpacked_bytes += len(chunk)
        if self._stored.seekable():
            # An archive's member may itself be a compressed file, which the archive compresses
            # again. So its packed size is capped at the size of the archive.
            packed = min(self._stored.tell(), self._file.path.stat().st_size)
            check_expansion(self._unpacked_bytes, packed, self._file)
        buffer[: len(chunk)] = chunk
        return len(chunk)
