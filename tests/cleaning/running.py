"""Run `tamis clean` on a few pairs, and read what it wrote."""

from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from tamis.api import clean
from tamis.cli.main import app
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import ReadingSettings
from tamis.corpus.sources.files import read_corpus
from tamis.corpus.sources.paths import find_files
from tamis.text.languages import Languages
from tests.support.toy import texts

PAIRS = [
    ("=1+1 is a sum", "=1+1 est une somme"),
    ("It costs 25 euros", "Cela coûte 52 euros"),
    ("The summer", "L&apos;été"),
    ('Say "yes", then <b>go</b>', 'Dites "oui", puis <b>partez</b>'),
]

KEPT = [PAIRS[0], ("The summer", "L'été"), PAIRS[3]]


def cleaned(*files, out="out", **options):
    """Clean English-French files through the Python interface, and return the counts."""
    return clean(*files, **{"src": "en", "tgt": "fr", "out": out, **options})


def read_back(name):
    """Return the pairs of the named corpus as tuples."""
    reading = Reading(Languages("en", "fr"), ReadingSettings())
    return texts(pl.concat(read_corpus(find_files(name, reading.languages, Path()), reading)))


def reasons(out="out"):
    """Return each pair's reason from the scores in an output folder."""
    return pl.read_parquet(f"{out}/scores.parquet")["reason"].to_list()


def command(*arguments):
    """Run `tamis clean` on English-French files, with `out` as its output folder."""
    return CliRunner().invoke(
        app, ["clean", "--src", "en", "--tgt", "fr", "--out", "out", *arguments]
    )
