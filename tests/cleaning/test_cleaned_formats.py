"""`tamis clean` hands each file back in its own format, with all else that the file held."""

import gzip
import json
from pathlib import Path

import openpyxl
import polars as pl
import polib
import pytest
from lxml import etree

from tamis.corpus.formats.division import FORMATS
from tests.cleaning.running import KEPT, PAIRS, cleaned, read_back
from tests.support.toy import write_aligned


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_reads_back_and_can_be_cleaned_again(kind):
    write_aligned(Path("train"), PAIRS)
    cleaned("train", format=kind)
    ending = "" if kind == "text" else f".{kind}"
    assert (read_back(f"out/kept{ending}"), read_back(f"out/rejected{ending}")) == (
        KEPT,
        [PAIRS[1]],
    )
    assert cleaned(f"out/kept{ending}", out="again")["pairs"] == {"raw": 3, "kept": 3}
    assert read_back(f"again/kept{ending}") == KEPT


# These are the title and the header of a table, and two of its rows.
TOP = "\ufeffMy memory\r\nid;fr;en;note\r\n"

ROWS = ['007;"Oui";Yes;"two\r\nlines"\r\n', "008;Il y en a 3;There are 4;=A1\r\n"]


def test_a_text_table_keeps_its_bytes_and_its_other_columns():
    content = (
        TOP + ROWS[0] + ";;;\r\n" + ROWS[1] + '9;"L&apos;eau; froide";Cold water;-\r\n10;;;lone'
    )
    Path("memory.csv.gz").write_bytes(gzip.compress(content.encode()))
    cleaned("memory.csv.gz")
    assert (
        Path("out/kept.csv").read_bytes().decode()
        == TOP + ROWS[0] + '9;"L\'eau; froide";Cold water;-\r\n'
    )
    assert Path("out/rejected.csv").read_bytes().decode() == TOP + ROWS[1] + "10;;;lone\r\n"


def test_quotes_in_a_tsv_file_stay_text():
    Path("a.tsv").write_text('en\tfr\tn\n"Go" now\t"Va" l&agrave;\t1.0\nSay "no\tDis "non\t@x')
    cleaned("a.tsv")
    assert (
        Path("out/kept.tsv").read_text()
        == 'en\tfr\tn\n"Go" now\t"Va" là\t1.0\nSay "no\tDis "non\t@x\n'
    )


def test_a_repaired_row_of_a_quoted_table_is_quoted_like_the_others():
    Path("a.tsv").write_text('"en"\t"fr"\t"n"\n"There"\t"L&agrave;"\t1\n')
    cleaned("a.tsv")
    assert Path("out/kept.tsv").read_text() == '"en"\t"fr"\t"n"\n"There"\t"Là"\t1\n'


def sheets(path):
    """Return each sheet's rows by its title, and check that no cell is a formula."""
    book = openpyxl.load_workbook(path)
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}
    return {sheet.title: list(sheet.values) for sheet in book}


def test_a_workbook_keeps_its_sheets_and_its_other_columns():
    book = openpyxl.Workbook()
    for title, rows in (
        ("A", [(1.5, *PAIRS[1]), (2, *PAIRS[2])]),
        ("B", [("<r>x</r>", "Yes", "Oui")]),
    ):
        sheet = book.create_sheet(title)
        for row in [("id", "en", "fr"), *rows]:
            sheet.append(row)
    book.save("a.xlsx")
    cleaned("a.xlsx")
    header = ("id", "en", "fr")
    assert sheets("out/kept.xlsx") == {
        "A": [header, (2, *KEPT[1])],
        "B": [header, ("<r>x</r>", "Yes", "Oui")],
    }
    assert sheets("out/rejected.xlsx") == {"A": [header, (1.5, *PAIRS[1])], "B": [header]}


def test_a_cell_that_excel_cannot_hold_is_cut_with_a_warning(capsys):
    write_aligned(Path("train"), [PAIRS[0], ("word " * 7000, "mot")])
    cleaned("train", format="xlsx")
    assert "rejected.xlsx, row 2: a cell is cut" in capsys.readouterr().err
    assert [len(src) for src, _ in read_back("out/rejected.xlsx")] == [32_767]


def test_another_format_has_the_other_columns_too():
    Path("a.csv").write_text(TOP + "".join(ROWS), newline="")
    cleaned("a.csv", format="xlsx")
    [rows] = sheets("out/rejected.xlsx").values()
    assert rows == [("id", "fr", "en", "note"), ("008", "Il y en a 3", "There are 4", "=A1")]
    cleaned("a.csv", format="csv", out="commas")
    assert (
        Path("commas/rejected.csv").read_text().splitlines()[1] == "008,Il y en a 3,There are 4,=A1"
    )


def test_records_keep_their_types():
    records = [
        {"n": n + 0.5, "tags": [n], "translation": {"EN": s, "fr": t}}
        for n, (s, t) in enumerate(PAIRS)
    ]
    Path("a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    pl.DataFrame(records).write_parquet("b.parquet")
    cleaned("a.jsonl")
    cleaned("b.parquet", out="b")
    records[2]["translation"]["fr"] = "L'été"
    del records[1]
    assert list(map(json.loads, Path("out/kept.jsonl").read_text().splitlines())) == records
    assert pl.read_parquet("b/kept.parquet").equals(pl.DataFrame(records))


def test_a_memory_keeps_its_header_its_codes_and_its_other_languages():
    def unit(name, **segments):
        variants = "".join(
            f'<tuv xml:lang="{c}"><seg>{text}</seg></tuv>' for c, text in segments.items()
        )
        return f'<tu tuid="{name}"><prop type="client">Acme</prop>{variants}</tu>'

    code = '<ph x="1">&amp;lt;</ph>'
    good = unit("a", en=f"The {code} water", fr=f"L&amp;apos;eau {code}", de="Wasser")
    units = good + unit("b", en="3 cats", fr="4 chats") + unit("c", de="Ja", it="Sì")
    memory = f'<tmx version="1.4"><header srclang="en"><note>Hi</note></header><body>{units}</body></tmx>'
    Path("a.tmx").write_text(memory, "utf-16")
    cleaned("a.tmx")
    kept, rejected = (etree.parse(f"out/{name}.tmx") for name in ("kept", "rejected"))
    [written] = kept.iter("tu")
    assert etree.tostring(written).decode().strip() == good.replace("&amp;apos;", "'")
    assert rejected.xpath("//tu/@tuid") == ["b", "c"]
    assert kept.xpath("string(//note)") == rejected.xpath("string(//note)") == "Hi"


def test_a_catalogue_keeps_its_comments_and_its_plurals_whole():
    header = '# Title\nmsgid ""\nmsgstr ""\n"Language: fr\\n"\n"Content-Type: text/plain; charset={}\\n"\n'
    good = '\n#. Note\n#: a.py:1\n#, c-format\nmsgctxt "menu"\nmsgid ""\n"Summer %s\\n"\nmsgstr "Été %s\\n"\n'
    plural = '\nmsgid "{0}"\nmsgid_plural "%d {0}s"\nmsgstr[0] "{1}"\nmsgstr[1] "{2}"\n'
    kept, broken = plural.format("cat", "chat", "%d chats"), plural.format("dog", "chien", "chiens")
    fuzzy = '\n#, fuzzy\n#| msgid "Shut"\nmsgid "Open"\nmsgstr "Fermer"\n'
    escaped = '\n# Mine\n#, no-wrap\nmsgid "The water\\n"\nmsgstr "L&apos;eau\\n"\n'
    old = '\n#~ msgid "Old"\n#~ msgstr "Vieux"\n'
    Path("fr.po").write_text(
        header.format("ISO-8859-1") + good + broken + fuzzy + kept + escaped + old, "latin-1"
    )
    cleaned("fr.po")
    wanted = header.format("UTF-8") + good + kept + escaped.replace("&apos;", "'")
    assert Path("out/kept.po").read_text() == wanted
    assert Path("out/rejected.po").read_text() == header.format("UTF-8") + broken + fuzzy + old
    assert len(polib.pofile("out/kept.po")) == 3


def test_a_catalogues_keys_never_change():
    entries = [
        'msgid "Save &amp; quit"\nmsgstr "Enregistrer &amp; quitter"\n',
        'msgid "Say &quot;yes&quot;"\nmsgstr "Dites &quot;oui&quot;"\n',
        'msgid ""\n"The cafÃ© \\033[1mbell\\a"\nmsgstr "Le cafÃ© \\033[1msonne\\a"\n',
    ]
    Path("fr.po").write_text("\n".join(entries))
    assert cleaned("fr.po")["repaired"] == {"entities": 0, "mojibake": 1, "soft_hyphens": 0}
    assert Path("out/kept.po").read_text() == "\n".join(entries).replace("Le cafÃ©", "Le café")


def test_a_workbook_keeps_its_other_sheets_and_its_cells_comments():
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active.append(["Rate", 0.25, "=B1*2"])
    sheet = book.create_sheet("Pairs")
    for row in [("en", "fr"), *PAIRS[1:]]:
        sheet.append(row)
    sheet["C4"] = "=LEN(A4)"
    sheet["A4"].comment = openpyxl.comments.Comment("Check this", "Me")
    sheet["B4"].font = openpyxl.styles.Font(bold=True)
    book.save("a.xlsx")
    cleaned("a.xlsx")
    kept = openpyxl.load_workbook("out/kept.xlsx")
    assert kept.sheetnames == ["Notes", "Pairs"]
    assert list(kept["Notes"].values) == [("Rate", 0.25, "=B1*2")]
    assert [row[:2] for row in kept["Pairs"].values] == [("en", "fr"), *KEPT[1:]]
    assert kept["Pairs"]["C3"].value == "=LEN(A3)"
    assert (kept["Pairs"]["A3"].comment.text, kept["Pairs"]["B3"].font.bold) == ("Check this", True)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda pairs: {"v": 1.5, "rows": [{"en": s, "fr": t} for s, t in pairs], "by": ["me"]},
        lambda pairs: {"en": [s for s, _ in pairs], "fr": [t for _, t in pairs]},
        lambda pairs: [["en", "fr"], *map(list, pairs)],
    ],
)
def test_a_json_file_keeps_what_is_around_its_records(wrap):
    Path("a.json").write_text(json.dumps(wrap(PAIRS), indent=1))
    cleaned("a.json")
    assert json.loads(Path("out/kept.json").read_text()) == wrap(KEPT)
    assert json.loads(Path("out/rejected.json").read_text()) == wrap([PAIRS[1]])


def test_a_memory_keeps_its_comments_and_its_document_type():
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="fr"><seg>{}</seg></tuv></tu>'
    body = f"<!--c-->{unit.format(*PAIRS[1])}<!--d-->{unit.format('Yes', 'Oui')}<!--e-->"
    Path("a.tmx").write_text(
        f'<!DOCTYPE tmx SYSTEM "tmx14.dtd"><!--a--><tmx><header/><!--b--><body>{body}</body><!--f--></tmx><!--g-->'
    )
    cleaned("a.tmx")
    kept = etree.parse("out/kept.tmx")
    assert "".join(comment.text for comment in kept.xpath("//comment()")) == "abcdefg"
    assert (kept.docinfo.system_url, kept.xpath("//seg/text()")) == ("tmx14.dtd", ["Yes", "Oui"])


def test_a_repaired_parquet_row_keeps_its_nanoseconds():
    times = pl.Series([1_000_000_001 + n for n in range(4)]).cast(pl.Datetime("ns"))
    pl.DataFrame(PAIRS, ["en", "fr"], orient="row").with_columns(at=times).write_parquet(
        "a.parquet"
    )
    cleaned("a.parquet")
    assert pl.read_parquet("out/kept.parquet")["at"].equals(times.gather([0, 2, 3]))
