"""Lines are read the same however a stream is cut into blocks."""

import re
from io import BufferedReader, BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.errors import UserError
from tamis.text import lines
from tamis.text.lines import read_lines


@given(st.text("aé😀\n\r", max_size=60), st.integers(1, 9), st.sampled_from(["utf-8", "utf-16"]))
def test_lines_do_not_depend_on_where_blocks_end(text, block_bytes, encoding):
    text = f"first\n{text}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block_bytes)
        stream = BufferedReader(BytesIO(text.encode(encoding)))
        assert list(read_lines(stream, "", encoding)) == re.findall(r"[^\n]*\n|[^\n]+", text)

        # The lines before a bad byte still arrive, and the error names the line that has it.
        bad_line = text.count("\n") + 1
        lines_before = []
        with pytest.raises(UserError, match=f"line {bad_line}: byte 0xFF"):
            lines_before += read_lines(BytesIO(text.encode() + b"\xff\nmore"), "")
        assert lines_before == re.findall(r"[^\n]*\n", text)
