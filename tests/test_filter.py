import polars as pl
import pytest
from toy import PARAMS, toy_pairs

from tamis.cleaning.filtering import filter_table
from tamis.cleaning.rules import first_reason, rules_for
from tamis.cleaning.scores import score_pairs
from tamis.cleaning.scripts import letters_of
from tamis.cleaning.settings import Thresholds
from tamis.corpus.settings import Languages
from tamis.corpus.tables import make_pairs, write_table
from tamis.errors import UserError

BACKGROUND = toy_pairs(100)
HELD_OUT = make_pairs(["Where is the station?"], ["Où est la gare ?"], "test")


def rules(preset):
    return rules_for(PARAMS.get(f"filter.{preset}", Thresholds), preset, max_bytes=1500)


def scored(pairs, tgt="fr"):
    table = make_pairs(*zip(*pairs, strict=True), "train")
    halves = [table[:50], table[50:]]
    return table, score_pairs(halves, table.height, HELD_OUT, Languages("en", tgt))


def reasons(pairs, preset="strict", tgt="fr"):
    return first_reason(scored(pairs, tgt)[1], rules(preset)).to_list()


@pytest.mark.parametrize(
    ("src", "tgt", "strict", "loose", "none"),
    [
        ("On", "Activé", None, None, None),
        ("UPS", "Alimentation sans coupure", None, None, None),
        ("12", "12", None, None, None),
        ("Hello", "", "empty", "empty", "empty"),
        ("where is THE station", "Autre chose ici", "leak", "leak", "leak"),
        ("Something else here", "Où est la gare?", "leak", "leak", "leak"),
        ("word " * 400, "mots " * 400, "too_long", "too_long", "too_long"),
        ("a " * 201, "b " * 201, "too_many_words", None, None),
        ("A long sentence that goes on and on and on.", "Une", "length_ratio", None, None),
        ("The weather is fine", "Погода хорошая", "script", "script", None),
        ("The weather is fine", "Le temps est хорошая", "script", None, None),
    ],
    ids=range(11),
)
def test_each_preset_on_one_pair(src, tgt, strict, loose, none):
    for preset, expected in (("strict", strict), ("loose", loose), ("none", none)):
        assert reasons([*BACKGROUND, (src, tgt)], preset) == [None] * 100 + [expected]


@pytest.mark.parametrize(
    ("language", "src", "tgt", "expected"),
    [
        ("zh-Hans", "Connect to {name} over Bluetooth", "通过 Bluetooth 连接到 {name}", None),
        ("zh", "The weather is fine today", "The weather is fine today", "script"),
        ("ja", "Restart the server", "サーバーを再起動します", None),
        ("ko", "Restart the server", "서버를 다시 시작합니다", None),
        ("ru", "Wi-Fi signal", "Сигнал Wi-Fi", None),
        ("th", "Restart the server", "เริ่มเซิร์ฟเวอร์ใหม่", None),
        ("hi", "Restart the server", "सर्वर को फिर से शुरू करें", None),
        ("sr-Latn", "Restart the server", "Ponovo pokreni server", None),
    ],
)
def test_other_scripts(language, src, tgt, expected):
    assert reasons([(src, tgt)], tgt=language) == [expected]


@pytest.mark.parametrize("code", ["tgt", "xx", "qaa", "simple_text"])
def test_an_unknown_language_is_skipped_aloud(code, capsys):
    assert letters_of(code) is None
    assert reasons([("Good day", "Добрый день")], tgt=code) == [None]
    assert f"script of '{code}' is not known" in capsys.readouterr().err


def test_the_ratio_is_taken_against_the_corpus_own():
    wordy = [(src, " ".join([tgt] * 5)) for src, tgt in BACKGROUND]
    assert reasons(wordy) == [None] * 100


def test_one_copy_of_a_common_string_stays_but_boilerplate_goes():
    common = [("Password", "Mot de passe")] * 60
    boilerplate = [(src, "Accepter tous les cookies") for src, _ in BACKGROUND[:51]]
    expected = [None] + ["duplicate"] * 59 + ["repeated_target"] * 51
    assert reasons(common + boilerplate) == expected
    assert reasons(boilerplate[:50]) == [None] * 50


def run_filter(folder, pairs, tgt="fr"):
    table, scores = scored(pairs, tgt)
    write_table(folder / "raw", [table[:7], table[7:]])
    write_table(folder / "scores", [scores], scores.schema)
    paths = (folder / "kept", folder / "rejected")
    dropped = filter_table(folder / "raw", folder / "scores", rules("strict"), *paths)
    return dropped, *map(pl.read_parquet, paths)


def test_every_dropped_pair_is_kept_with_its_reason(tmp_path):
    dropped, kept, rejected = run_filter(tmp_path, [("Hi", ""), *BACKGROUND, BACKGROUND[0]])
    assert kept.select("src", "tgt").rows() == BACKGROUND
    assert rejected.rows() == [
        ("Hi", "", "train", 1, "empty"),
        (*BACKGROUND[0], "train", 102, "duplicate"),
    ]
    assert {reason: n for reason, n in dropped.items() if n} == {"empty": 1, "duplicate": 1}


def test_a_filter_that_keeps_nothing_names_the_rule(tmp_path):
    with pytest.raises(UserError, match=r"'script' drops 100 .*filter\.strict\.min_script_share"):
        run_filter(tmp_path, BACKGROUND, tgt="ru")
