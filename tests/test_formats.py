"""One file that holds both sides, as people really save it."""

import csv
import gzip
import io
import json
import lzma
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from toy import texts
from xopen import xopen

from tamis.corpus.files import read_rows, to_batches
from tamis.corpus.formats.rows import Reading
from tamis.corpus.languages import find_sides
from tamis.corpus.settings import Languages, ReadingSettings
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text import tidy

PAIRS = [("a cat, a dog", "un chat, un chien"), ("null", "NA"), ("007", "été"), ("yes", "oui")]
TSV = "".join(f"{src}\t{tgt}\n" for src, tgt in PAIRS)


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, src="en", tgt="fr", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_rows(
            [tmp_path / name], Reading(Languages(src, tgt), ReadingSettings(**settings))
        )
        return pl.concat(to_batches(rows, name, "score_column" in settings))

    return read


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_zip(members):
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


def as_workbook(sheets):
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
    variants = (
        f'<tuv xml:lang="{c.replace("_", "-")}"><seg>{s}</seg></tuv>' for c, s in segments.items()
    )
    return f"<tu>{''.join(variants)}</tu>"


TMX = as_tmx("".join(unit(FR_ca=tgt, de="nein", en_US=src) for src, tgt in PAIRS))
PO = (
    'msgid ""\nmsgstr "Language: fr_FR\\nContent-Type: text/plain; charset=UTF-8\\n"\n\n'
    + "".join(f'#: a.c:1\nmsgid "{src}"\nmsgstr ""\n"{tgt}"\n\n' for src, tgt in PAIRS)
)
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
    "flat.jsonl": "\n\n".join(json.dumps({"id": 1, "FR": t, "eng": s}) for s, t in PAIRS),
    "nested.jsonl": "".join("\ufeff" + json.dumps({"translation": {"en": s, "fr": t}}) + "\r\n" for s, t in PAIRS),
    "book.xlsx": as_workbook({"Notes": [["See the next sheet"]], "Pairs": [["Title"], [], [None, "en", "fr"], *([None, *p] for p in PAIRS)]}),
    "two sheets.xlsx": as_workbook({"A": [["en", "fr"], *PAIRS[:2]], "B": [["fr", "en"], *(p[::-1] for p in PAIRS[2:])]}),
    "no header.xlsx": as_workbook({"A": PAIRS}),
    "memory.tmx": TMX,
    "utf-16.tmx": TMX.encode("utf-16"),
    "latin.tmx": TMX.replace('"1.0"', '"1.0" encoding="ISO-8859-1"').encode("latin-1"),
    "messages.po": "\ufeff" + PO.replace("\n", "\r\n"),
    "latin.po": PO.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "packed.tsv.gz": gzip.compress(TSV.encode()),
    "packed.tmx.xz": lzma.compress(TMX.encode()),
    "packed.xlsx.gz": gzip.compress(as_workbook({"A": PAIRS})),
    "notice.zip": as_zip({"_about.txt": "a\tb", "fra.txt": TSV, "__MACOSX/._fra.txt": "?"}),
    "moses.zip": as_zip({"README": "?", **{f"c.en-fr.{code}": "\n".join(side) for code, side in zip(("en", "fr"), zip(*PAIRS, strict=True), strict=True)}}),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    assert texts(read(name, SAME_PAIRS[name])) == PAIRS


def test_parquet_and_zstd(read, tmp_path):
    flat = pl.DataFrame(PAIRS, ["EN", "fr"], orient="row")
    flat.write_parquet(tmp_path / "flat.parquet")
    flat.select(translation=pl.struct(pl.all())).write_parquet(tmp_path / "nested.parquet")
    with xopen(tmp_path / "packed.tsv.zst", "wb") as packed:
        packed.write(TSV.encode())
    for name in ("flat.parquet", "nested.parquet", "packed.tsv.zst"):
        assert texts(read(name)) == PAIRS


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
    rows = read_rows([path], Reading(Languages("en", "fr"), ReadingSettings()))
    assert [(tidy(row.src), tidy(row.tgt)) for row in rows] == [tuple(map(tidy, p)) for p in pairs]


def test_lines_are_the_files_own(read):
    table = read("a.csv", 'Title\n\nen,fr\n"two\nlines",deux\n\nalone\nlast,dernier')
    assert table.select("tgt", "line").rows() == [("deux", 4), ("", 7), ("dernier", 8)]


def test_columns_encoding_and_scores_set_in_params(read):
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
def test_which_label_is_which_side(labels, src, tgt, expected):
    assert find_sides(labels, Languages(src, tgt)) == expected


def test_inline_markup_is_not_text(read):
    marked = "A <bpt>&lt;b></bpt>big<ept>&lt;/b></ept> <hi>cat</hi><!-- c --><ph>%x<sub>y</sub></ph> &amp;"
    assert texts(read("a.tmx", as_tmx(unit(en=marked, fr="x") + unit(en="alone")))) == [
        ("A big cat &", "x"),
        ("alone", ""),
    ]


def test_a_code_for_a_line_break_parts_two_words(read):
    body = unit(en="One<ph>&lt;br/></ph>two", fr='Un<ph type="lb"/>deux')
    assert texts(read("a.tmx", as_tmx(body))) == [("One two", "Un deux")]


def test_a_record_with_a_gap_does_not_borrow_another_field(read):
    records = '{"source": "web", "en": "a", "fr": "b"}\n{"source": "web", "FR": "c"}'
    assert texts(read("a.jsonl", records)) == [("a", "b"), ("", "c")]


def test_plural_forms_follow_the_catalogues_rule(read):
    header = (
        'msgid ""\nmsgstr "Language: ar@x\\nPlural-Forms: nplurals=3; plural=n>1 ? 2 : n;\\n"\n'
    )
    forms = 'msgstr[0] "zero"\nmsgstr[1] "one"\nmsgstr[2] "many"\n'
    table = read(
        "a.po", f'{header}\nmsgctxt "x"\nmsgid "day"\nmsgid_plural "days"\n{forms}', tgt="ar"
    )
    assert texts(table) == [("day", "one"), ("days", "many")]


def test_xliff_1(read):
    content = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
    <file source-language="fr-FR" target-language="en-US"><body><group>
    <trans-unit><source>Un <g id="1">chat</g><x id="2"/></source><target>A <g id="1">cat</g></target>
      <alt-trans><target>A tomcat</target></alt-trans></trans-unit>
    <trans-unit translate="no"><source>Tamis</source><target>Tamis</target></trans-unit>
    <trans-unit><source>Neuf</source><target state="new">Neuf</target></trans-unit>
    <trans-unit><source>Oui. Non.</source>
      <seg-source><mrk mtype="seg" mid="1">Oui.</mrk> <mrk mtype="seg" mid="2">Non.</mrk></seg-source>
      <target><mrk mtype="seg" mid="2">No.</mrk> <mrk mtype="seg" mid="1">Yes.</mrk></target>
    </trans-unit></group></body></file></xliff>"""
    expected = [("A cat", "Un chat"), ("", "Neuf"), ("Yes.", "Oui."), ("No.", "Non.")]
    assert texts(read("a.sdlxliff", content)) == expected
    with pytest.raises(UserError, match="no en-de pairs. Its languages are 'fr-FR', 'en-US'"):  # noqa: RUF043
        read("a.sdlxliff", tgt="de")


def test_xliff_2(read):
    content = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr">
    <file><unit><notes><note>Not text</note></notes>
    <segment><source>A <pc id="1">cat</pc><ph id="2"/>.</source><target>Un chat.</target></segment>
    <ignorable><source> </source></ignorable>
    <segment><source>Yes.</source><target>Oui.</target></segment></unit></file></xliff>"""
    assert texts(read("a.xlf", content)) == [("A cat.", "Un chat."), ("Yes.", "Oui.")]


def test_plural_fuzzy_and_obsolete_messages(read):
    more = 'msgid "day"\nmsgid_plural "days"\nmsgstr[0] "jour"\nmsgstr[1] "jours"\n\n'
    more += '#, fuzzy\nmsgid "Open"\nmsgstr "Fermer"\n\n#~ msgid "Old"\n#~ msgstr "Vieux"\n'
    expected = [*PAIRS, ("day", "jour"), ("days", "jours"), ("Open", "")]
    assert texts(read("a.po", PO + more)) == expected
    assert texts(read("a.po", src="fr", tgt="en")) == [pair[::-1] for pair in expected]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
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
    "cut.jsonl": ('{"en": "a", "fr": "b"}\n{"en": "a', "line 2: this is not a JSON object"),
    "deep.jsonl": ("[" * 100_000, "line 1: this is not a JSON object"),
    "list.jsonl": ('{"en": ["a"], "fr": "b"}', "line 1: a sentence must be a string"),
    "other.jsonl": ('\n{"en": "a", "de": "b"}', "line 2: there is no column for fr"),
    "cut.tmx": (TMX[:-30], "line 3: this is not XML"),
    "other.tmx": (as_tmx(unit(en="a", de="b")), "no en-fr pairs. Its languages are 'de', 'en'"),
    "deep.tmx": (as_tmx(unit(en="<hi>" * 300 + "</hi>" * 300, fr="b")), "not XML.*depth"),
    "laughs.tmx": (f'<!DOCTYPE t [<!ENTITY e0 "ha">{LAUGHS}]><t>{unit(en="&e9;")}</t>', "not XML"),
    "outside.tmx": (f'<!DOCTYPE t [<!ENTITY e SYSTEM "outside.tmx">]><t>{unit(en="&e;")}</t>', "not XML"),
    "long.tmx": (as_tmx(unit(en="a" * 1_000_001, fr="b")), "line 1: longer than the limit"),
    "german.po": (PO.replace("fr_FR", "de"), "translates into de"),
    "stray.po": (PO + "stray words\n", "line 24: this is not a line of a PO file"),
    "unclosed.po": (PO.replace('"oui"', '"oui'), "line 22: this is not a line"),
    "bytes.po": (PO.encode("latin-1"), "line 17: byte 0xE9 is not utf-8"),
    "not one.xlsx": ("en,fr", "cannot be read"),
    "sheets.xlsx": (as_workbook({"A": PAIRS, "B": PAIRS}), "the sheet 'A' has no header"),
    "more.xlsx": (as_workbook({"A": [("en", "fr"), *PAIRS], "B": PAIRS * 9}), "sheet 'B' has no header"),
    "twice.po": (PO + 'msgid "yes"\nmsgstr "si"\n', "line 24: this message came before"),
    "two.zip": (as_zip({"a.tsv": TSV, "b.tsv": TSV}), "must hold one corpus, but has 'a.tsv', 'b"),
    "bomb.zip": (as_zip({"a.tsv": "\n" * 40_000_000}), "expands to over 200 times"),
    "bomb.tsv.gz": (gzip.compress(b"\n" * 10**6) * 1000, "expands to over 200 times"),
    "train.en": ("A cat\n", "no format that Tamis knows.*give their prefix"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)


def test_a_bomb_is_refused_before_its_first_line(tmp_path):
    (tmp_path / "bomb.gz").write_bytes(BAD_FILES["bomb.tsv.gz"][0])
    with pytest.raises(UserError, match="expands"):
        next(InputFile(tmp_path / "bomb.gz").lines())
