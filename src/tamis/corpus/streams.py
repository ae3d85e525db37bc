"""Open a file that may be compressed."""

from collections.abc import Iterator
from pathlib import Path

from xopen import xopen

from tamis.errors import UserError
from tamis.text import read_lines


def read_file_lines(path: Path) -> Iterator[str]:
    try:
        with xopen(path, "rb", threads=0) as stream:
            yield from read_lines(stream, str(path))
    except UserError:
        raise
    except Exception as error:  # each decompressor has error classes of its own
        raise UserError(
            f"{path} cannot be read ({error}). Check the name, and that the file is whole."
        ) from None
