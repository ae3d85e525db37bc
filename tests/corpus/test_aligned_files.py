"""The user's line-aligned files are read into tables without a shift."""

import bz2
import gzip
import lzma
import re
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.corpus import tables
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import FileEntry, FilesSource, ReadingSettings
from tamis.corpus.sources import files
from tamis.corpus.sources.download import read_source
from tamis.corpus.sources.paths import corpora_named
from tamis.errors import UserError
from tamis.text.languages import Languages
from tamis.text.lines import MAX_LINE_LENGTH
from tamis.text.tidying import tidy
from tests.support.toy import CORPUS, download, texts, write_aligned

PAIRS = [("a cat", "un chat"), ("null", "007"), ('say "yes', "dis «\xa0oui")]


ENGLISH, FRENCH = ("\n".join(side).encode() + b"\n" for side in zip(*PAIRS, strict=True))


def load(folder, corpus=CORPUS, train="train", valid=None, test=None):
    """Do what the stage `download` does with these files, and return the table of each split."""
    return download(corpus, FilesSource(train=train, valid=valid, test=test), folder)


def read(folder, english=ENGLISH, french=FRENCH, name="train.fr"):
    """Write the two sides of a corpus, and return its pairs with none held out."""
    (folder / "train.en").write_bytes(english)
    (folder / name).write_bytes(french)
    return load(folder, valid="train", test="train")["train"]


@pytest.mark.parametrize(
    "french",
    [
        FRENCH.replace(b"\n", b"\r\n"),
        FRENCH[:-1],
        FRENCH.replace(b"chat", b"\x1b[1;32mchat\x1b[0m"),
        FRENCH + b"\n \r\n",
        b"\xef\xbb\xbf" + FRENCH.replace(b"007", b"\xef\xbb\xbf007"),
        *(FRENCH.replace(b" ", gap.encode()) for gap in "\r\t\0\x0b\x0c\x1c\x85\u2028\u2029"),
    ],
)
def test_only_a_line_feed_ends_a_line(tmp_path, french):
    assert texts(read(tmp_path, french=french)) == PAIRS


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("train.fr.gz", gzip.compress),
        ("train.FR.GZ", gzip.compress),
        ("train.fr.bz2", bz2.compress),
        ("train.fr.xz", lzma.compress),
    ],
)
def test_a_side_may_be_compressed(tmp_path, name, compress):
    assert texts(read(tmp_path, french=compress(FRENCH), name=name)) == PAIRS


@pytest.mark.parametrize("batch", [1, 2, 4, 100])
def test_line_numbers_count_blank_rows_and_a_half_blank_row_stays(tmp_path, monkeypatch, batch):
    monkeypatch.setattr(files, "BATCH_PAIRS", batch)
    table = read(tmp_path, b"a\n\nb\nc\n", b"x\n \n\nz\n")
    assert table.rows() == [("a", "x", "train", 1), ("b", "", "train", 3), ("c", "z", "train", 4)]


@pytest.mark.parametrize(
    ("french", "expected"),
    [
        (FRENCH + b"de trop\n", r"train.en has 3 lines but .*train.fr has 4"),
        (b"un chat\n", r"train.en has 3 lines but .*train.fr has 1"),
        (FRENCH.decode().encode("cp1252"), r"train.fr, line 3: byte 0xAB is not UTF-8"),
        (FRENCH.decode().encode("utf-16"), r"train.fr, line 1: .* not UTF-8"),
        (FRENCH.replace(b"\n", b"\r"), r"train.fr, line 1: .*carriage returns but no line feed"),
        (b"a\n" + b"b" * MAX_LINE_LENGTH + b"\nc\n", r"train.fr, line 2: longer than the limit"),
        (b"a\n" + b"b" * 20_000 + b"\nc\n", r"train, line 2: a valid sentence may have at most"),
        (b"", r"train.fr is empty"),
        (b"\n\n\n", r"train.fr is empty"),
        (gzip.compress(FRENCH)[:-12], r"train.fr cannot be read"),
    ],
    ids=range(10),
)
def test_a_bad_side_is_named_with_the_cause(tmp_path, french, expected):
    with pytest.raises(UserError, match=expected):
        read(tmp_path, french=french)


def test_a_missing_or_ambiguous_side_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"train\.en does not exist"):
        load(tmp_path)
    write_aligned(tmp_path / "train", PAIRS, ("en", "de"))
    with pytest.raises(UserError, match=r"train\.fr does not exist.*train\.de, train\.en"):
        load(tmp_path)
    (tmp_path / "train.en.gz").touch()
    with pytest.raises(UserError, match=r"could mean train\.en and train\.en\.gz"):
        load(tmp_path)


def test_several_corpora_are_read_in_the_other_direction(tmp_path):
    write_aligned(tmp_path / "news.v8", PAIRS[:2])
    write_aligned(tmp_path / "web/train", PAIRS[2:])
    corpus = replace(CORPUS, src="fr", tgt="en")
    table = load(tmp_path, corpus, ["news.v8", "web/train"], "news.v8", "news.v8")["train"]
    assert texts(table) == [pair[::-1] for pair in PAIRS]
    assert table.select("origin", "line").rows() == [
        ("news.v8", 1),
        ("news.v8", 2),
        ("web/train", 1),
    ]


def test_a_table_from_a_later_release_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(tables, "FORMAT_VERSION", tables.FORMAT_VERSION + 1)
        read(tmp_path)
    with pytest.raises(UserError, match="Upgrade Tamis"):
        tables.read_table(tmp_path / "raw/train.parquet")


@given(
    st.text(
        st.sampled_from("a \t\r\n\0\x1f\x85\xa0\u2003\u2028\ufeff\u200d")
        | st.characters(codec="utf-8")
    )
)
def test_corpora_and_input_are_tidied_alike(text):
    [tidied] = tables.make_pairs([text], ["x"], "origin")["src"]
    assert tidied == tidy(text) == tidy(tidied)
    assert len(tidied.splitlines()) <= 1
    without_misread = re.sub("[\xc2-\xf4][^\0-\x7f]{1,3}", "", tidied)
    assert not any(unicodedata.category(c) in {"Cc", "Zl", "Zp"} for c in without_misread)


def test_each_corpus_of_a_list_has_its_own_encoding_and_columns(tmp_path):
    (tmp_path / "a.csv").write_bytes("q;été;summer\n".encode("cp1252"))
    (tmp_path / "b.tsv").write_text("winter\thiver\n")
    train = [FileEntry("a.csv", encoding="cp1252", src_column=3, tgt_column=2), "b.tsv"]
    table = load(tmp_path, train=train, valid="b.tsv", test="b.tsv")["train"]
    assert texts(table) == [("summer", "été"), ("winter", "hiver")]


def test_the_files_of_a_folder_have_its_weight_and_domain(tmp_path):
    for name in ("law/a", "law/b", "web"):
        write_aligned(tmp_path / name, PAIRS)
    source = FilesSource(train=[FileEntry("law", 2.0, "law"), "web"])
    _, origins = read_source(CORPUS, source, tmp_path, tmp_path / "scratch")
    assert origins.weights == {"law/a": 2, "law/b": 2}
    assert origins.kept_apart() == origins.domains == {"law/a": "law", "law/b": "law"}
    with pytest.raises(UserError, match="law/a is in both law and law/a"):
        read_source(CORPUS, FilesSource(train=["law", "law/a"]), tmp_path, tmp_path / "scratch")


def test_two_varieties_of_one_language_pair_by_their_names(tmp_path):
    names = ["b.en-US", "b.en-GB"]
    for name in names:
        (tmp_path / name).write_text("color\n")
    reading = Reading(Languages("en-US", "en-GB"), ReadingSettings())
    [corpus] = corpora_named(names, reading, tmp_path)
    assert [path.name for path in corpus.paths.values()] == names
