"""The tests of several formats share these pairs, and these ways to save them."""

import io

import polars as pl
from openpyxl import Workbook

from tamis.corpus.formats.rows import Reading
from tamis.corpus.sources.files import read_corpus
from tamis.corpus.sources.paths import find_files

PAIRS = [("a cat, a dog", "un chat, un chien"), ("null", "NA"), ("007", "été"), ("yes", "oui")]


TSV = "".join(f"{src}\t{tgt}\n" for src, tgt in PAIRS)


def read_pairs(folder, name, languages, settings):
    """Return all pairs of the corpus that a name in this folder stands for."""
    found, reading = find_files(name, languages, folder), Reading(languages, settings)
    return pl.concat(read_corpus(found, reading, with_scores=bool(settings.score_column)))


def as_workbook(sheets):
    """Return the bytes of an Excel file. `sheets` has the rows of each sheet by its title."""
    workbook, packed = Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(packed)
    return packed.getvalue()


def as_tmx(body):
    return (
        f'<?xml version="1.0"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx><body>{body}</body></tmx>'
    )


def unit(**segments):
    """Return a TMX unit with these texts, which are given by their languages."""
    variants = (
        f'<tuv xml:lang="{c.replace("_", "-")}"><seg>{s}</seg></tuv>' for c, s in segments.items()
    )
    return f"<tu>{''.join(variants)}</tu>"


TMX = as_tmx("".join(unit(FR_ca=tgt, de="nein", en_US=src) for src, tgt in PAIRS))


def as_xliff(*files):
    """Return XLIFF from English. Each of `files` is a target language and its units."""
    body = (f'<file source-language="en" target-language="{code}"><body>{units}</body></file>' for code, units in files)  # fmt: skip
    return f'<xliff xmlns:sdl="urn:sdl">{"".join(body)}</xliff>'


def trans_unit(source, target, state="", more=""):
    return (
        f"<trans-unit><source>{source}</source><target {state}>{target}</target>{more}</trans-unit>"
    )
