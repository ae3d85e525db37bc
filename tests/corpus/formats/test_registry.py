"""A file's ending chooses its format, from the one list of formats."""

import subprocess
import sys

import pytest

from tamis.corpus.formats.division import FORMATS, WRITERS
from tamis.corpus.formats.readers import READERS
from tamis.corpus.formats.registry import FILE_FORMATS
from tamis.errors import UserError


def test_a_file_with_an_unknown_ending_is_refused(read):
    with pytest.raises(UserError, match=r"train.en.*no format that Tamis knows.*give their prefix"):
        read("train.en", "A cat\n")


def test_no_two_formats_have_the_same_ending():
    endings = [ending for file_format in FILE_FORMATS for ending in file_format.endings]
    assert sorted(endings) == sorted(READERS)


def test_what_a_format_writes_is_read_by_the_same_format():
    assert FORMATS == ("text", "tsv", "csv", "xlsx", "jsonl", "json", "parquet", "tmx", "po")
    for ending, file_format in WRITERS.items():
        assert READERS[ending] is file_format


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [
        ("tamis.corpus.formats.registry", {"xlsxwriter"}),
        ("tamis.documents.registry", {"lxml", "polib", "polars", "pyarrow", "openpyxl"}),
        ("tamis.documents.gettext.document", {"lxml", "polars", "pyarrow", "openpyxl"}),
        ("tamis.documents.xliff.document", {"polib", "polars", "pyarrow", "openpyxl"}),
    ],
)
def test_a_module_loads_no_heavy_library_that_it_does_not_need(module, unneeded):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not unneeded & set(loaded)
