"""Test that a table fits a terminal of 100 columns, and loses no text by that."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tamis.experiments.reports.documents import Document, Table

WORDS = st.builds(
    lambda word, times: word * times, st.text("aé猫/", max_size=4), st.integers(1, 40)
)
CELLS = st.lists(WORDS, max_size=4).map(" ".join)


def lines_of(table):
    return Document("Title", [table]).as_text().split("\n")[2:]


def characters(texts):
    return Counter("".join(texts).replace(" ", ""))


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=12), st.booleans(), st.booleans())
def test_any_table_fits_and_keeps_all_its_text(columns, has_numbers, stacked):
    header, row = zip(*columns, strict=True)
    lines = lines_of(Table(header, [row], {0} if has_numbers else (), stacked))
    assert max(cell_len(line) for line in lines) <= 100
    assert characters(lines) == characters([*header, *row])


def test_a_table_that_fits_is_not_wrapped():
    table = Table(["Name", "Pairs"], [["a long name", "5"], ["猫", "1,000"]], {1})
    assert lines_of(table) == ["Name         Pairs", "a long name      5", "猫           1,000"]


@pytest.mark.parametrize("value", ["nrefs:1|" * 20, "several short words " * 10])
def test_long_values_are_wrapped_in_their_columns_and_a_key_stays_whole(value):
    key = "filter.*.max_placeholder_mismatch"
    header, *lines = lines_of(Table(["Kind", "Name", "A", "B"], [["setting", key, value, value]]))
    assert max(len(line) for line in lines) <= 100
    assert key in lines[0]
    for column in (slice(header.index("A"), header.index("B")), slice(header.index("B"), None)):
        assert "".join(line[column] for line in lines).replace(" ", "") == value.replace(" ", "")


def test_a_number_is_never_wrapped():
    row = ["a label of many words " * 4, *["+1.74 ± 1.85"] * 5]
    lines = lines_of(Table(["Change", *"ABCDE"], [row], range(1, 6)))
    assert lines[1].count("+1.74 ± 1.85") == 5
