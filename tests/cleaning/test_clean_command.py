"""`tamis clean` divides each file into kept and rejected records, in its own format."""

import gzip
import json
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import polib
import pytest
from lxml import etree
from typer.testing import CliRunner

from tamis.api import UserError, clean
from tamis.cli.main import app
from tamis.corpus.formats.division import FORMATS
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import ReadingSettings
from tamis.corpus.sources.files import read_corpus
from tamis.corpus.sources.paths import find_files
from tamis.text.languages import Languages
from tests.support.toy import ROOT, natural_pairs, texts, write_aligned

PAIRS = [
    ("=1+1 is a sum", "=1+1 est une somme"),
    ("It costs 25 euros", "Cela coûte 52 euros"),
    ("The summer", "L&apos;été"),
    ('Say "yes", then <b>go</b>', 'Dites "oui", puis <b>partez</b>'),
]
KEPT = [PAIRS[0], ("The summer", "L'été"), PAIRS[3]]
STORED_OVERRIDES = ROOT / "tests/stored/overrides-1.json"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


def test_two_sides_come_back_as_two_sides_with_a_row_of_scores_for_each_pair():
    write_aligned(Path("train"), PAIRS)
    result = command("train.fr", "train.en")
    assert result.stdout == "Kept 3 of 4 pairs. Dropped: 1 numbers. Repaired: 1 entities.\n"
    assert (read_back("out/kept"), read_back("out/rejected")) == (KEPT, [PAIRS[1]])
    scores = pl.read_parquet("out/scores.parquet")
    assert scores["origin", "line", "tgt", "reason", "repairs"].rows()[1:3] == [
        ("train", 2, PAIRS[1][1], "numbers", None),
        ("train", 3, "L'été", None, "entities"),
    ]
    assert {"src", "meaning", "number_mismatch", "tgt_script_share"} < set(scores.columns)
    assert len(list(Path("out").iterdir())) == 6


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


def test_each_name_is_a_corpus_and_no_output_takes_another_s_place():
    write_aligned(Path("a/news"), [("One", "Un")])
    for code, text in (("en", "Two"), ("fr", "Deux")):
        Path(f"a/{code}").mkdir()
        Path(f"a/{code}/web.txt").write_text(text)
    Path("a/news.tsv").write_text("Three\tTrois\n")
    with zipfile.ZipFile("a/more.zip", "w") as archive:
        archive.writestr("x/b.tsv", "Four\tQuatre\nOne\tUn\n")
        archive.writestr("x/b.csv", "en,fr\nFive,Cinq\n")
    counts = cleaned(
        ["a/news.en", "a/fr/web.txt", "a/news.tsv"], "a/more.zip", "a/en/web.txt", "a/news.fr"
    )
    assert {name: each["kept"] for name, each in counts["origins"].items()} == {
        "a/news": 1,
        "a/*/web.txt": 1,
        "a/news.tsv": 1,
        "a/more.zip": 2,
    }
    assert sorted(src for src, _ in read_back("out/kept")) == [
        "Five",
        "Four",
        "One",
        "Three",
        "Two",
    ]
    assert Path("out/rejected/more.zip/x/b-2.tsv").read_text() == "One\tUn\n"


def test_overrides_hold_in_any_order_but_let_no_leak_in(capsys):
    write_aligned(Path("train"), [*PAIRS[::-1], PAIRS[1]])
    cleaned("train", overrides=STORED_OVERRIDES)
    assert reasons() == [None, "override", None, None, "duplicate"]
    cleaned("train", overrides=STORED_OVERRIDES, out="raw", params={"repair.entities": False})
    assert reasons("raw") == reasons()
    write_aligned(Path("test"), [("it costs 7 euros!", "Autre chose")])
    cleaned("train", overrides=STORED_OVERRIDES, held_out=["test.en", "test.fr"], out="tested")
    assert reasons("tested") == [None, "override", "leak", None, "leak"]
    assert "'leak' still drops 2 marked to keep" in capsys.readouterr().err


def test_trusted_pairs_teach_and_are_not_written():
    pairs = natural_pairs(1540)
    write_aligned(Path("good"), pairs[40:], ("qaa", "qab"))
    write_aligned(Path("web"), [*pairs[:39], (pairs[39][0], pairs[100][1])], ("qaa", "qab"))
    cleaned(
        "web", src="qaa", tgt="qab", trusted="good", params={"filter.strict.max_length_ratio": None}
    )
    assert reasons() == [None] * 39 + ["meaning"]


def test_a_rule_that_drops_an_unusual_share_says_so_with_examples():
    right = [(f"Room {n}", f"Salle {n}") for n in range(1, 31)]
    wrong = [(f"Room {n}", f"Salle {n + 1}") for n in range(31, 51)]
    write_aligned(Path("train"), right + wrong)
    said = command("train").stderr
    assert "'numbers' drops an unusual share of train: 20 pairs, or 40%" in said
    assert "raise filter.strict.max_number_mismatch" in said
    assert "31  Room 31\n            Salle 32" in said


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["-S", "filter.strict.max_word=3"], "Did you mean filter.strict.max_words?"),
        (
            ["-S", "filter.strict.max_words=many"],
            "In the options: filter.strict.max_words is 'many'",
        ),
        (["-S", "filter.loose.max_words=3"], "no effect, since the preset is strict"),
        (["-S", "train.max_tokens=3"], "not a param of this command"),
        (["-S", "max_words"], "Write KEY=VALUE"),
        (["--preset", "harsh"], "must be one of strict, loose"),
        (["--format", "docx"], "is not one of text, tsv"),
        (["--trusted", "missing.tsv"], "There is no file missing.tsv"),
        (["--overrides", "train.en"], "train.en is damaged"),
        (["--overrides", "marks.json"], "pair 1 needs a src, a tgt"),
        (["-S", "filter.strict.min_words=9"], "keeps none of the 4 pairs"),
    ],
)
def test_bad_options_get_one_error_and_leave_nothing(arguments, complaint):
    write_aligned(Path("train"), PAIRS)
    Path("marks.json").write_text(
        '{"format_version": 1, "pairs": [{"src": "a", "action": "keep"}]}'
    )
    result = command("train", *arguments)
    assert (result.exit_code, complaint in result.stderr) == (1, True), result.stderr
    assert not Path("out").exists()


def test_nothing_is_overwritten():
    write_aligned(Path("train"), PAIRS)
    cleaned("train", out=".")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(UserError, match=r"kept\.en exists"):
        cleaned("train", out=".", preset="loose")
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_each_repair_is_listed_with_its_original():
    write_aligned(Path("train"), PAIRS)
    cleaned("train")
    repairs = pl.read_parquet("out/scores.parquet").drop_nulls("repairs")
    assert repairs["line", "tgt_original", "tgt"].rows() == [(3, "L&apos;été", "L'été")]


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


@pytest.mark.parametrize("filler", ["", "TODO"])
def test_untranslated_pairs_do_not_skew_the_usual_length(filler):
    pairs = natural_pairs(300)
    long = [(src, tgt) for src, tgt in pairs if len(src) > 60][:20]
    blank = [(src, filler) for src, _ in natural_pairs(400, seed=1)]
    write_aligned(Path("alone"), long, ("qaa", "qab"))
    write_aligned(Path("mixed"), long + blank, ("qaa", "qab"))
    for name in ("alone", "mixed"):
        cleaned(name, src="qaa", tgt="qab", out=f"out-{name}")
    alone, mixed = (pl.read_parquet(f"out-{name}/scores.parquet") for name in ("alone", "mixed"))
    assert mixed["length_ratio"].head(20).to_list() == pytest.approx(
        alone["length_ratio"].to_list(), abs=0.05
    )
    assert mixed["reason"].head(20).null_count() == 20
