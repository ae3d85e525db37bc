"""TSV, CSV and their relatives are read as people really save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.corpus.settings import ReadingSettings
from tamis.errors import UserError
from tamis.text.language_labels import find_sides
from tamis.text.languages import Languages
from tamis.text.tidying import tidy
from tests.corpus.samples import (
    PAIRS,
    TSV,
    read_pairs,
)
from tests.support.toy import texts


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAME_PAIRS = {
    "no header.tsv": TSV,
    "header.TSV": "EN\tFR\n" + TSV,
    "reversed.tsv": "French\tid\tEnglish (US)\n" + "".join(f"{t}\t1\t{s}\n" for s, t in PAIRS),
    "crlf.tsv": "\ufeffen\tfr\r\n" + TSV.replace("\n", "\r\n").rstrip(),
    "title.tsv": "My corpus\n\n\t\nSource\tTarget\n" + TSV.replace("\n", "\n\t\n\n"),
    "title, no header.txt": "My corpus, v2\n" + TSV,
    "empty columns.tsv": "".join(f"\t{src}\t{tgt}\t\n" for src, tgt in PAIRS),
    "cat.tsv": "".join(f"\ufeffen\tfr\n{src}\t{tgt}\n" for src, tgt in PAIRS),
    "breaks.tsv": TSV.replace("a cat, a dog", "a\rcat,\u2028a\0dog").replace("un ch", "un\x0c\x85ch"),
    "third column.txt": TSV.replace("\n", "\tCC BY\n"),
    "all quoted.tsv": as_csv(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "commas.csv": as_csv([("source_text", "target_text"), *PAIRS]),
    "commas, no header.csv": as_csv(PAIRS),
    "semicolons.csv": "sep=;\n" + as_csv([("en-GB", "Français"), *PAIRS], delimiter=";"),
    "semicolons, no header.csv": as_csv(PAIRS, delimiter=";"),
    "spaces.csv": "en, fr\n" + "".join(f'"{src}", "{tgt}"\n' for src, tgt in PAIRS),
    "breaks.csv": as_csv([("en", "fr"), *PAIRS]).replace("a cat", "a\ncat").replace("yes", "yes\r"),
    "tabs.csv": TSV,
    "header changes.tsv": "".join(f"fr\ten\n{t}\t{s}\n" if n % 2 else f"en\tfr\n{s}\t{t}\n" for n, (s, t) in enumerate(PAIRS)),
    "bars.txt": TSV.replace("\t", " ||| "),
    "bars.en-fr": "en|||fr\n" + TSV.replace("\t", "|||"),
    "ids.tsv": "".join(f"doc_{n}\t{s}\t{n}\t{t}\n" for n, (s, t) in enumerate(PAIRS)),
    "urls.tsv": "".join(f"http://a.test/en/{n}\thttp://a.test/fr/{n}\t{s}\t{t}\t0.9\n" for n, (s, t) in enumerate(PAIRS)),
    "languages.tsv": "".join(f"eng\tfra\t{s}\t{t}\n" for s, t in PAIRS),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    assert texts(read(name, SAME_PAIRS[name])) == PAIRS


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Wait', "Attends"), ("for me", 'moi"'), ("yes", "oui")],
        [("yes", "oui"), ("Wait", '"Attends'), ('for me"', "moi")],
        [("yes", "oui"), ('"Hello."', '"Bonjour."'), ("no", "non")],
        [("yes", "oui"), ('"Wait', "Attends"), ("a", "b"), ('for me"', "moi")],
        [("I speak German, English, French, and Dutch.", "Je les parle."), ("No, sir", "Non")],
        [('"Hello"', '"Bonjour"'), ('He said "no"', "Il dit non")],
    ],
)
def test_quotes_in_plain_tsv_are_text(read, pairs):
    assert texts(read("a.tsv", "".join(f"{src}\t{tgt}\n" for src, tgt in pairs))) == pairs


CELL = st.text('ab ,;"\t\n\r\u2028é', min_size=1, max_size=8).filter(
    lambda cell: tidy(cell) and not {"\t", "\n"} <= set(cell)
)


@given(pairs=st.lists(st.tuples(CELL, CELL), max_size=5), separator=st.sampled_from("\t,;|"))
def test_whatever_a_spreadsheet_writes_comes_back(tmp_path_factory, pairs, separator):
    pairs = [('say "a"', "b"), *pairs]
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_bytes(as_csv([("en", "fr"), *pairs], delimiter=separator).encode())
    table = read_pairs(path.parent, path.name, Languages("en", "fr"), ReadingSettings())
    assert texts(table) == [tuple(map(tidy, pair)) for pair in pairs]


def test_a_pair_has_the_line_number_at_which_its_row_starts(read):
    table = read("a.csv", 'Title\n\nen,fr\n"two\nlines",deux\n\nalone\nlast,dernier')
    assert table.select("tgt", "line").rows() == [("deux", 4), ("", 7), ("dernier", 8)]


def test_the_settings_choose_the_columns_the_encoding_and_the_scores(read):
    content = "n;q;b;a\n1;0,5;été;summer\n2;;oui;yes\n".encode("cp1252")
    table = read(
        "a.csv", content, encoding="cp1252", src_column="A", tgt_column=3, score_column="q"
    )
    assert table.select("src", "tgt", "score").rows() == [
        ("summer", "été", 0.5),
        ("yes", "oui", None),
    ]
    numbered = "".join(f"{n}\t{tgt}\t{src}\n" for n, (src, tgt) in enumerate(PAIRS)).encode(
        "utf-16"
    )
    assert texts(read("b.txt", numbered, encoding="UTF-16", src_column=3, tgt_column=2)) == PAIRS
    with pytest.raises(UserError, match="line 2: the score 'high' is not a number"):
        read("c.csv", "en,fr,q\na,b,high\n", score_column="q")


@pytest.mark.parametrize(
    ("labels", "src", "tgt", "expected"),
    [
        (["en-US", "en-GB"], "en-GB", "en-US", ([1], [0])),
        (["en", "zh-TW", "zh_CN"], "en", "zh-Hans", ([0], [2])),
        (["en-US", "en-GB", "fr"], "en", "fr", ([0, 1], [2])),
        (["source", "anglais", "text_fr"], "en", "fr", ([1], [2])),
        (["Source (fr)", "Target (en)"], "en", "fr", ([1], [0])),
        (["ID", "English", "Indonesian"], "en", "id", ([1], [2])),
        (["no", "source", "target"], "en", "no", ([1], [2])),
        (["en", "id"], "en", "id", ([0], [1])),
        (["source", "text", "translation"], "en", "fr", ([0, 1], [2])),
        (["en", "pt-PT"], "en", "pt-BR", ([0], [])),
    ],
)
def test_column_labels_are_matched_with_the_source_and_the_target(labels, src, tgt, expected):
    assert find_sides(labels, Languages(src, tgt)) == expected


def test_the_user_is_told_which_columns_were_guessed(read, capsys):
    speakers = ["Ann", "Bob"] * 10
    pairs = [(f"We meet at gate {n}.", f"Rendez-vous porte {n}.") for n in range(20)]
    rows = "".join(f"{who}\t{s}\t{t}\n" for who, (s, t) in zip(speakers, pairs, strict=True))
    assert texts(read("a.tsv", rows)) == pairs
    assert "columns 2 and 3 are read as the pair" in capsys.readouterr().err


def test_triple_bars_leave_quotes_and_single_bars_alone(read):
    pairs = [('"Stop, he said', '"Halte, dit-il'), ("Up | Down", "Haut | Bas")]
    assert texts(read("a.txt", "".join(f"{s} ||| {t}\n" for s, t in pairs))) == pairs


def test_rows_with_neither_side_are_counted(read, capsys):
    read("a.tsv", "en\tfr\tde\na\tb\tc\n\t\tnur hier\n\t\tund hier\n")
    assert "skipped 2 rows with nothing to translate" in (said := capsys.readouterr().err)
    assert "a.tsv, line 3" in said


BAD_FILES = {
    "other language.csv": ("en,de\na,b\n", "line 1: there is no column for fr among 'en', 'de'"),
    "two of one.csv": ("en-US,en-GB,fr\na,b,c\n", "line 1: there are several columns for en"),
    "numbers.csv": ("id,a,b\n1,x,y\n2,x,y\n", "column 1 holds numbers"),
    "comma.csv": ("en,fr\na,b\nyes, sir,oui\n", "line 3: 3 cells where the table has 2"),
    "tab.tsv": ("en\tfr\na\tb\na\tb\tc\n", "line 3: 3 cells"),
    "quote.csv": ('en,fr\na,b\n"Wait,Attends\nc,d\n', "line 3: a double quote is not closed"),
    "unclear.csv": ("a,b;c\nd;e,f\n", "unclear what separates the columns"),
    "one side.txt": ("A cat\nA dog\n", "no row with both a source and a target"),
    "mac.tsv": (TSV.replace("\n", "\r"), "carriage returns but no line feed"),
    "latin.tsv": (TSV.encode("latin-1"), "line 3: byte 0xE9 is not UTF-8.*corpus.files.encoding"),
    "empty.tsv": ("\n\n", "is empty"),
    "header only.csv": ("en,fr\n", "is empty"),
    "three texts.tsv": ("1\tA cat sleeps\tUn chat dort\tEine Katze schläft\n", "columns 2, 3, 4 all hold text"),
    "urls.tsv": ("http://a.test/1\tA cat sleeps\n", "column 1 holds addresses"),
    "bars.txt": ("a ||| b\nc ||| d\ne ||| f ||| g\n", "line 3: 3 cells"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)
