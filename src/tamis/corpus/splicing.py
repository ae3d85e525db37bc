"""Join Parquet files by copying their row groups as they are, so that no text is decoded.

Arrow can merge the files' footers, but cannot shift the byte offsets in them, so this module does
that. A footer is encoded in Thrift's compact protocol, and the field ids below come from
parquet.thrift.
"""

import os
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import IO

import pyarrow.parquet as pq

# A file is these bytes, its row groups, its footer, the footer's size, and these bytes again.
MAGIC = b"PAR1"
FOOTER_SIZE_BYTES = 4
# These are the footer's fields that hold byte offsets. Each is given as its path of field ids.
OFFSET_FIELDS = {
    (4, 5),  # RowGroup.file_offset
    (4, 1, 2),  # ColumnChunk.file_offset
    (4, 1, 3, 9),  # ColumnMetaData.data_page_offset
    (4, 1, 3, 11),  # ColumnMetaData.dictionary_page_offset
}
# These are the compact protocol's codes for types. Those below BYTE are booleans.
BYTE = 3
INTEGERS = (4, 5, 6)
DOUBLE = 7
BINARY = 8
LIST = 9
STRUCT = 12
# Row groups are copied this many bytes at a time.
COPIED_BYTES = 2**20


def splice(parts: Iterable[Path], path: Path) -> None:
    """Join one or more Parquet files into one. All of them must have the same columns."""
    merged = None
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as joined:
        joined.write(MAGIC)
        for part in parts:
            metadata = _append_row_groups(part, joined)
            if merged is None:
                merged = metadata
            else:
                merged.append_row_groups(metadata)
        assert merged is not None
        file_without_rows = BytesIO()
        merged.write_metadata_file(file_without_rows)
        joined.write(file_without_rows.getvalue().removeprefix(MAGIC))


def _append_row_groups(part: Path, joined: IO[bytes]) -> pq.FileMetaData:
    """Append a file's row groups to `joined`, and return their metadata with the new offsets."""
    distance = joined.tell() - len(MAGIC)
    with part.open("rb") as stream:
        footer_end = stream.seek(-FOOTER_SIZE_BYTES - len(MAGIC), os.SEEK_END)
        footer_size = int.from_bytes(stream.read(FOOTER_SIZE_BYTES), "little")
        footer_start = stream.seek(footer_end - footer_size)
        footer = _FooterMover(stream.read(footer_size), distance).moved_footer()
        stream.seek(len(MAGIC))
        for start in range(len(MAGIC), footer_start, COPIED_BYTES):
            joined.write(stream.read(min(COPIED_BYTES, footer_start - start)))
    ending = len(footer).to_bytes(FOOTER_SIZE_BYTES, "little") + MAGIC
    return pq.read_metadata(BytesIO(MAGIC + footer + ending))


class _FooterMover:
    """This walks through a footer once, and copies it with a distance added to each offset."""

    def __init__(self, footer: bytes, distance: int) -> None:
        self._footer = footer
        self._distance = distance
        self._position = 0
        self._copied = 0  # The footer has been copied to `_output` up to this position.
        self._output = bytearray()

    def moved_footer(self) -> bytes:
        """Return the footer with its new offsets."""
        self._walk(STRUCT, ())
        return bytes(self._output) + self._footer[self._copied :]

    def _read_byte(self) -> int:
        self._position += 1
        return self._footer[self._position - 1]

    def _read_varint(self) -> int:
        """Read an integer of 7 bits a byte, the lowest first. A high bit says that more follow."""
        byte = self._read_byte()
        if byte < 0x80:
            return byte
        return (byte & 0x7F) | (self._read_varint() << 7)

    def _write_varint(self, value: int) -> None:
        while value >= 0x80:
            self._output.append((value & 0x7F) | 0x80)
            value >>= 7
        self._output.append(value)

    def _walk(self, kind: int, field_ids: tuple[int, ...]) -> None:
        """Step over one value of the Thrift type `kind`, and shift any offsets inside it.

        `field_ids` is the path of field ids from the footer's root to this value.
        """
        if kind in INTEGERS:
            start = self._position
            value = self._read_varint()
            if value and field_ids in OFFSET_FIELDS:  # An offset of 0 stands for none.
                self._output += self._footer[self._copied : start]
                self._write_varint(value + 2 * self._distance)  # Zigzag encoding doubles a number.
                self._copied = self._position
        elif kind == STRUCT:
            field_id = 0
            # A field's header holds its type, and its id as a difference from the previous id. A
            # zero byte ends the struct.
            while header := self._read_byte():
                step = header >> 4
                field_id = field_id + step if step else self._read_varint() >> 1
                self._walk(header & 0xF, (*field_ids, field_id))
        elif kind == LIST:
            size, item_kind = divmod(self._read_byte(), 16)
            if size == 15:  # The size of a long list follows its header.
                size = self._read_varint()
            for _ in range(size):
                self._walk(max(item_kind, BYTE), field_ids)  # In a list, a boolean takes a byte.
        elif kind == BINARY:
            size = self._read_varint()
            self._position += size
        elif kind == DOUBLE:
            self._position += 8
        elif kind == BYTE:
            self._position += 1
