"""One file that holds both sides, as people really save it."""

import csv
import gzip
import io
import json
import lzma
import tarfile
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from xopen import xopen

from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import ReadingSettings
from tamis.corpus.sources.files import read_corpus
from tamis.corpus.sources.paths import find_files
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides
from tamis.text.languages import Languages
from tamis.text.tidying import tidy
from tests.support.toy import texts

PAIRS = [("a cat, a dog", "un chat, un chien"), ("null", "NA"), ("007", "été"), ("yes", "oui")]
TSV = "".join(f"{src}\t{tgt}\n" for src, tgt in PAIRS)


def read_pairs(folder, name, languages, settings):
    found, reading = find_files(name, languages, folder), Reading(languages, settings)
    return pl.concat(read_corpus(found, reading, with_scores=bool(settings.score_column)))


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, src="en", tgt="fr", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_pairs(tmp_path, name, Languages(src, tgt), ReadingSettings(**settings))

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


def as_tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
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
    "two.zip": as_zip({"license-terms.tsv": "".join(TSV.splitlines(True)[:2]), "more/b.txt": "".join(TSV.splitlines(True)[2:]), "LICENSE-CC.txt": "Free, as in speech"}),
    "one.tar": as_tar({"./c/pairs.tsv": TSV, "./c/README": "?"}),
    "moses.tar.gz": gzip.compress(as_tar({f"../c_{code}.txt": "\n".join(side) for code, side in zip(("en", "fr"), zip(*PAIRS, strict=True), strict=True)})),
    "messages.mo": polib.pofile(PO).to_binary(),
    "odd header.po": PO.replace("Language:", "PO-Revision-Date: noon\\nPlural-Forms: plural=EXPRESSION;\\nLanguage:"),
    "odd comments.po": PO.replace("#: a.c:1", '#, fuzzy\n#~ msgid "a"\n#~ msgstr "b"\n\n#no space').replace("a cat", "a\u2028cat") + "# the end\n",
    "array.json": json.dumps([{"en": s, "fr": t} for s, t in PAIRS], indent=2),
    "one line.json": json.dumps([{"translation": {"en": s, "fr": t}} for s, t in PAIRS]),
    "arrays.json": json.dumps(PAIRS),
    "arrays.jsonl": "\n".join(map(json.dumps, PAIRS)),
    "wrapped.json": json.dumps({"version": 1, "data": [{"en": s, "fr": t} for s, t in PAIRS]}),
    "columns.json": json.dumps({"fr": {n: t for n, (_, t) in enumerate(PAIRS)}, "en": {n: s for n, (s, _) in enumerate(PAIRS)}}),
    "jq.json": "\n".join(json.dumps({"en": s, "fr": t}, indent=1) for s, t in PAIRS),
    "keys change.jsonl": "\n".join(json.dumps({"en": s, "fr": t} if n < 2 else {"source": s, "target": t}) for n, (s, t) in enumerate(PAIRS)),
    "header changes.tsv": "".join(f"fr\ten\n{t}\t{s}\n" if n % 2 else f"en\tfr\n{s}\t{t}\n" for n, (s, t) in enumerate(PAIRS)),
    "bars.txt": TSV.replace("\t", " ||| "),
    "bars.en-fr": "en|||fr\n" + TSV.replace("\t", "|||"),
    "ids.tsv": "".join(f"doc_{n}\t{s}\t{n}\t{t}\n" for n, (s, t) in enumerate(PAIRS)),
    "urls.tsv": "".join(f"http://a.test/en/{n}\thttp://a.test/fr/{n}\t{s}\t{t}\t0.9\n" for n, (s, t) in enumerate(PAIRS)),
    "languages.tsv": "".join(f"eng\tfra\t{s}\t{t}\n" for s, t in PAIRS),
    "moses.zip": as_zip({"README": "?", **{f"c.en-fr.{code}": "\n".join(side) for code, side in zip(("en", "fr"), zip(*PAIRS, strict=True), strict=True)}}),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    found = texts(read(name, SAME_PAIRS[name]))
    assert found == (sorted(PAIRS) if name.endswith(".mo") else PAIRS)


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
    table = read_pairs(path.parent, path.name, Languages("en", "fr"), ReadingSettings())
    assert texts(table) == [tuple(map(tidy, pair)) for pair in pairs]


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
    assert texts(table) == [("day", "one"), ("days", "zero"), ("days", "many")]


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
    expected = [("A {1}cat{2}", "Un {1}chat{2}"), ("", "Neuf"), ("Yes.", "Oui."), ("No.", "Non.")]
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


def test_a_catalogue_may_have_more_or_fewer_forms_than_its_header(read):
    message = 'msgid "day"\nmsgid_plural "days"\nmsgstr[0] "jour"\nmsgstr[1] "jours"\n'
    for rule, extra in (("2; plural=n>1", 'msgstr[2] "de jours"'), ("3; plural=n>1 ? 2 : 0", "")):
        header = f'msgid ""\nmsgstr "Plural-Forms: nplurals={rule};\\n"\n\n'
        pairs = texts(read("a.po", header + message + extra))
        assert set(pairs) == {("day", "jour"), ("days", "jours")}


def test_the_chosen_columns_are_told(read, capsys):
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


def as_xliff(*files):
    body = (f'<file source-language="en" target-language="{code}"><body>{units}</body></file>' for code, units in files)  # fmt: skip
    return f'<xliff xmlns:sdl="urn:sdl">{"".join(body)}</xliff>'


def trans_unit(source, target, state="", more=""):
    return (
        f"<trans-unit><source>{source}</source><target {state}>{target}</target>{more}</trans-unit>"
    )


def test_a_code_that_both_sides_have_leaves_one_placeholder_on_each(read):
    who, what = (f'<x id="I" equiv-text="{{{{ {name} }}}}"/>' for name in ("who", "what"))
    units = trans_unit(f"{who} likes {what}", f"{what} plaît à {who}")
    units += trans_unit('{1} <x id="7"/>and <x id="8"/>', '<x id="8"/> et<x id="9"/> {1}')
    assert texts(read("a.xlf", as_xliff(("fr", units)))) == [
        ("{{ who }} likes {{ what }}", "{{ what }} plaît à {{ who }}"),
        ("{1} and {2}", "{2} et {1}"),
    ]
    bold = '<bpt i="{0}" x="{1}">[</bpt>{2}<ept i="{0}">]</ept>'.format
    body = unit(en=f"{bold(1, 1, 'red')} {bold(2, 2, 'cat')}", fr=f"{bold(1, 2, 'chat')} {bold(2, 1, 'roux')}")  # fmt: skip
    assert texts(read("a.tmx", as_tmx(body))) == [("{1}red{2} {3}cat{4}", "{3}chat{4} {1}roux{2}")]


@pytest.mark.parametrize(
    ("state", "trados", "expected"),
    [
        ('state="needs-review-translation" state-qualifier="mt-suggestion"', "", ""),
        ('state-qualifier="fuzzy-match"', "", ""),
        ('state="final" state-qualifier="fuzzy-match"', "", "Oui"),
        ('state="needs-review-translation"', "", "Oui"),
        ("", 'conf="Draft" origin="tm" percent="81"', ""),
        ("", 'conf="Draft" origin="mt"', ""),
        ("", 'conf="Translated" origin="mt"', "Oui"),
    ],
)
def test_a_suggestion_counts_as_empty_until_it_is_reviewed(read, state, trados, expected):
    marked = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    more = f'<seg-source>{marked("Yes")}</seg-source><sdl:seg id="1" {trados}/>'
    content = as_xliff(("fr", trans_unit("Yes", marked("Oui"), state, more)))
    assert texts(read("a.xlf", content)) == [("Yes", expected)]


def test_the_wanted_pair_is_taken_from_several_and_scripts_are_never_merged(read):
    words = {"de": "Tür", "zh-CN": "门", "fr": "porte", "zh-TW": "門"}
    xliff = as_xliff(*((code, trans_unit("door", word)) for code, word in words.items()))
    tmx = as_tmx("".join(unit(**{"en": "door", code: word}) for code, word in words.items()))
    for name, content in (("a.xlf", xliff), ("a.tmx", tmx)):
        for code, word in {**words, "zh-Hant": "門"}.items():
            assert [pair for pair in texts(read(name, content, tgt=code)) if pair[1]] == [("door", word)]  # fmt: skip
        with pytest.raises(UserError, match="zh could mean 'zh-CN', 'zh-TW'"):
            read(name, tgt="zh")


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def test_a_products_folder_gives_the_catalogues_of_one_language(read, tmp_path, capsys):
    def catalogue(language, text):
        return f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "Door"\nmsgstr "{text}"\n'

    files = {
        "a/fr.po": catalogue("fr", "Porte"),
        "a/fr.mo": polib.pofile(catalogue("fr", "Porte")).to_binary(),
        "a/fr_CA.po": catalogue("fr_CA", "Barrière"),
        "a/en_GB.po": catalogue("en_GB", "Door"),
        "b/de/LC_MESSAGES/b.po": catalogue("", "Tür"),
        "b/fr/LC_MESSAGES/b.mo": polib.pofile(catalogue("", "Portail")).to_binary(),
        "c.xlf": as_xliff(("de", trans_unit("Door", "Tür"))),
        "requirements.txt": "torch>=2,<3\nnumpy>=2,<3\n",
        "package.json": '{"name": "x", "files": ["a", "b"]}',
        ".git/x.tsv": TSV,
    }
    write_files(tmp_path / "app", files)
    assert read("app").select("tgt", "origin").rows() == [
        ("Porte", "app/a/fr.po"),
        ("Portail", "app/b/fr/LC_MESSAGES/b.mo"),
    ]
    said = capsys.readouterr().err
    assert all(name in said for name in files if name[0] != "." and "/fr" not in name)
    assert read("app", src="fr", tgt="en")["src"].to_list() == ["Porte", "Portail"]
    assert texts(read("app/**/*_CA.po")) == [("Door", "Barrière")]
    with pytest.raises(UserError, match="may be in a third language"):
        read("app", src="de", tgt="fr")
    with pytest.raises(UserError, match="holds no file"):
        read("app/*.tmx")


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
    "bytes.po": (PO.encode("latin-1"), "line 17: byte 0xE9 is not UTF-8.*charset"),
    "not one.xlsx": ("en,fr", "cannot be read"),
    "sheets.xlsx": (as_workbook({"A": PAIRS, "B": PAIRS}), "the sheet 'A' has no header"),
    "more.xlsx": (as_workbook({"A": [("en", "fr"), *PAIRS], "B": PAIRS * 9}), "sheet 'B' has no header"),
    "keys.jsonl": ('{"en": "a", "fr": "b"}\n{"x": "c", "y": "d"}', "line 2: there is no column for en"),
    "one key.jsonl": ('{"en": "a", "fr": "b"}\n{"en": "c", "French": "d"}', "line 2: the keys change"),
    "cut.json": ('[\n{"en": "a", "fr": "b"},\n{"en": "a', "line 3: this is not a JSON object"),
    "three texts.tsv": ("1\tA cat sleeps\tUn chat dort\tEine Katze schläft\n", "columns 2, 3, 4 all hold text"),
    "urls.tsv": ("http://a.test/1\tA cat sleeps\n", "column 1 holds addresses"),
    "bars.txt": ("a ||| b\nc ||| d\ne ||| f ||| g\n", "line 3: 3 cells"),
    "cut.mo": (b"\xde\x12\x04\x95\0\0", "cannot be read"),
    "cut.tar": (as_tar({"a.tsv": TSV * 99})[:2000], "cannot be read"),
    "half.zip": (as_zip({"a.tsv": TSV, "b.en": "A cat"}), "b.en has no .*b.fr beside it"),
    "bomb.tgz": (gzip.compress(as_tar({"a.tsv": "\n" * 40_000_000})), "expands to over 200 times"),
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
