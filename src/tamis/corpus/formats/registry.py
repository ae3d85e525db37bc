"""This is the one list of the file formats. All lookups by file extension are built from it.

Line-aligned text (`aligned.py`) and keyed files (`keyed/`) are not listed, since they take
two files.
"""

from tamis.corpus.formats.base import Format
from tamis.corpus.formats.delimited import DelimitedFormat
from tamis.corpus.formats.excel import ExcelFormat
from tamis.corpus.formats.gettext import GettextFormat
from tamis.corpus.formats.json import JsonFormat
from tamis.corpus.formats.parquet import ParquetFormat
from tamis.corpus.formats.tmx import TmxFormat
from tamis.corpus.formats.xliff import XliffFormat

# The choices of `tamis clean --format` are shown in this order.
FILE_FORMATS: tuple[Format, ...] = (
    DelimitedFormat(),
    ExcelFormat(),
    JsonFormat(),
    ParquetFormat(),
    TmxFormat(),
    XliffFormat(),
    GettextFormat(),
)
