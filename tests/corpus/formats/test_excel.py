"""Excel workbooks are read from each sheet that holds pairs."""

import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    PAIRS,
    as_workbook,
)
from tests.support.toy import texts

SAME_PAIRS = {
    "book.xlsx": as_workbook({"Notes": [["See the next sheet"]], "Pairs": [["Title"], [], [None, "en", "fr"], *([None, *p] for p in PAIRS)]}),
    "two sheets.xlsx": as_workbook({"A": [["en", "fr"], *PAIRS[:2]], "B": [["fr", "en"], *(p[::-1] for p in PAIRS[2:])]}),
    "no header.xlsx": as_workbook({"A": PAIRS}),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    assert texts(read(name, SAME_PAIRS[name])) == PAIRS


BAD_FILES = {
    "not one.xlsx": ("en,fr", "cannot be read"),
    "sheets.xlsx": (as_workbook({"A": PAIRS, "B": PAIRS}), "the sheet 'A' has no header"),
    "more.xlsx": (as_workbook({"A": [("en", "fr"), *PAIRS], "B": PAIRS * 9}), "sheet 'B' has no header"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)
