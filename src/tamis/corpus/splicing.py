"""Join Parquet files by copying their row groups as they are, so that no text is decoded.

Arrow can merge the footers, but cannot move the offsets in them. A footer is in Thrift's compact
protocol, and the numbers below are those of parquet.thrift.
"""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import pyarrow.parquet as pq

MAGIC = b"PAR1"
# By the ids of the fields that lead to them: of a row group, its columns, and their pages.
OFFSETS = {(4, 5), (4, 1, 2), (4, 1, 3, 9), (4, 1, 3, 11)}
BYTE, INTEGERS, DOUBLE, BINARY, LIST, STRUCT = 3, (4, 5, 6), 7, 8, 9, 12
COPIED_BYTES = 2**20


def splice(parts: Iterable[Path], path: Path) -> None:
    """There must be a part, and all must have the same columns."""
    merged = None
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as joined:
        joined.write(MAGIC)
        for part in parts:
            with part.open("rb") as stream:
                end = stream.seek(-8, 2)
                end -= (size := int.from_bytes(stream.read(4), "little"))
                stream.seek(end)
                footer = _Footer(stream.read(size), joined.tell() - len(MAGIC)).moved()
                for start in range(stream.seek(len(MAGIC)), end, COPIED_BYTES):
                    joined.write(stream.read(min(COPIED_BYTES, end - start)))
            ending = len(footer).to_bytes(4, "little") + MAGIC
            metadata = pq.read_metadata(BytesIO(MAGIC + footer + ending))
            if merged is None:
                merged = metadata
            else:
                merged.append_row_groups(metadata)
        assert merged is not None
        merged.write_metadata_file(last := BytesIO())
        joined.write(last.getvalue().removeprefix(MAGIC))


class _Footer:
    def __init__(self, content: bytes, distance: int) -> None:
        self._content, self._distance = content, distance
        self._at = self._copied = 0
        self._moved = bytearray()

    def moved(self) -> bytes:
        self._pass(STRUCT, ())
        return bytes(self._moved) + self._content[self._copied :]

    def _byte(self) -> int:
        self._at += 1
        return self._content[self._at - 1]

    def _varint(self) -> int:
        byte = self._byte()
        return byte if byte < 0x80 else byte & 0x7F | self._varint() << 7

    def _pass(self, kind: int, place: tuple[int, ...]) -> None:
        if kind in INTEGERS:
            start, value = self._at, self._varint()
            if value and place in OFFSETS:  # 0 stands for none
                self._moved += self._content[self._copied : start]
                self._copied, value = self._at, value + 2 * self._distance  # in zigzag form
                while value >= 0x80:
                    self._moved.append(value & 0x7F | 0x80)
                    value >>= 7
                self._moved.append(value)
        elif kind == STRUCT:
            field = 0
            while header := self._byte():
                field = field + (header >> 4) if header >> 4 else self._varint() >> 1
                self._pass(header & 0xF, (*place, field))
        elif kind == LIST:
            size, inner = divmod(self._byte(), 16)
            for _ in range(size if size < 15 else self._varint()):
                self._pass(max(inner, BYTE), place)  # in a list, a boolean takes a byte
        else:
            size = self._varint() if kind == BINARY else {BYTE: 1, DOUBLE: 8}.get(kind, 0)
            self._at += size
