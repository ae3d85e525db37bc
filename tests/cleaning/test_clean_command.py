"""`tamis clean` takes its corpora and options, and overwrites nothing."""

import zipfile
from pathlib import Path

import polars as pl
import pytest

from tamis.api import UserError
from tests.cleaning.running import KEPT, PAIRS, cleaned, command, read_back, reasons
from tests.support.toy import ROOT, natural_pairs, write_aligned

STORED_OVERRIDES = ROOT / "tests/stored/overrides-1.json"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
