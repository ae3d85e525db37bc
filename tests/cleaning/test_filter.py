"""Each rule and each selection drops the pairs that it should, and only those."""

import json
import random
from dataclasses import replace

import polars as pl
import pytest

from tamis.cleaning.identifiers import identifiable_text, identify
from tamis.cleaning.measure import Context
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.corpus.origins import Origins
from tamis.corpus.shards import shards_of
from tamis.corpus.tables import make_pairs, write_table
from tamis.errors import UserError
from tamis.text.keys import sentence_key
from tamis.text.languages import Languages
from tests.support.scored import BACKGROUND, NO_SELECTION, SCORE
from tests.support.toy import FRENCH, natural_pairs, texts, toy_pairs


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
        (
            "The children are playing in the garden",
            "Die Kinder spielen heute im Garten",
            "language",
            "language",
            None,
        ),
        ("Good morning", "Guten Morgen", None, None, None),
        ("Save the file", "save the file.", "untranslated", "untranslated", None),
        (
            "Buy the new red garden chair here",
            "Buy the new red garden chair ici",
            "language",
            None,
            None,
        ),
        ("Zigbee", "Zigbee", None, None, None),
        ("UTF-8 mode", "Mode UTF-8", None, None, None),
        ("It costs 25 euros", "Cela coûte 52 euros", "numbers", None, None),
        ("It costs 1,250.50", "Cela coûte 1\u202f250,5", None, None, None),
        ("I have 2 cats", "J'ai deux chats", None, None, None),
        ("Hello {name}", "Bonjour {nom}", "placeholders", None, None),
        ("%s of %d files", "%2$d fichiers : %1$s", None, None, None),
        ("Up by 10% in a day", "Hausse de 10%d'un coup", None, None, None),
        ("The summer", "L'Ã©tÃ©", "mojibake", None, None),
        ("The summer", "L'\ufffdt\ufffd", "mojibake", None, None),
        ("Created, at last", "Créé «\xa0à\xa0» l'été", None, None, None),
        ("<div><b>Save</b></div>", "<div><b>Sauver</b></div>", None, None, None),
        (
            '<a href="x/y/z" rel="no follow">Go</a>',
            '<a href="x/y/z" rel="no follow">Va</a>',
            None,
            None,
            None,
        ),
        (
            "Click <i>Open</i> to read it",
            "Cliquez sur Ouvrir</i> pour le lire",
            "markup",
            None,
            None,
        ),
        ("Write to ann@example.org", "Écrivez à eve@example.org", "addresses", None, None),
        (
            "A dog runs on the sand",
            "Un chien court court court sur le sable",
            "repetition",
            None,
            None,
        ),
        ("A dog runs on the sand", "Un chien court sur le sur le sable", "repetition", None, None),
        ("We get up very early", "Nous nous levons très très tôt", None, None, None),
        ("No, no, no, not that", "Non, non, non, pas ça", None, None, None),
        ("Rate: lowest value given", "Taux : le taux, le plus bas", None, None, None),
        (
            "The old Castillo de San Marcos y Santa Ana",
            "Le vieux Castillo de San Marcos y Santa Ana",
            None,
            None,
            None,
        ),
        ("Acme Writer 4.0", "Acme Writer 4.0", None, None, None),
        ("If a < b and c > d", "Si a < b et c > d", None, None, None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_preset_gives_a_pair_its_reason(cleaning, src, tgt, strict, loose, none):
    cleaning.score([*BACKGROUND, (src, tgt)])
    for preset, expected in (("strict", strict), ("loose", loose), ("none", none)):
        assert cleaning.reasons(preset) == [None] * 100 + [expected]


@pytest.mark.parametrize(
    ("language", "src", "tgt", "expected"),
    [
        ("zh-Hans", "Connect to {name} over Bluetooth", "通过 Bluetooth 连接到 {name}", None),
        ("zh", "The weather is fine today", "The day is nice and warm", "script"),
        ("ja", "Restart the server", "サーバーを再起動します", None),
        ("ko", "Restart the server", "서버를 다시 시작합니다", None),
        ("ru", "Wi-Fi signal", "Сигнал Wi-Fi", None),
        ("th", "Restart the server", "เริ่มเซิร์ฟเวอร์ใหม่", None),
        ("hi", "Restart the server", "सर्वर को फिर से शुरू करें", None),
        ("sr-Latn", "Restart the server", "Ponovo pokreni server", None),
        (
            "sr",
            "The shop opens early in the morning",
            "Prodavnica se otvara rano ujutru svakog dana",
            None,
        ),
        ("hr", "The house will be ready tomorrow", "Kuæa æe biti gotova sutra", "mojibake"),
        ("hr", "We read Molière at school", "U školi smo gledali Molièrea", None),
        ("hu", "The weather is good", "Jó az idõ", "mojibake"),
        ("zh-Hans", "He showed his identity card", "他出示了 ID 卡", None),
        ("zh-Hans", "The meeting is about to start", "會議馬上開始", "script"),
        ("zh-TW", "The meeting is about to start", "会议马上开始", "script"),
        ("zh-Hans", "Let us think it over", "让我们考虑考虑", None),
        ("ja", "Zigbee", "Zigbee", None),
        ("ru", "Go on.", "Go on.", "script"),
    ],
)
def test_the_rules_judge_other_languages_and_scripts(cleaning, language, src, tgt, expected):
    assert cleaning.score([(src, tgt)], tgt=language).reasons() == [expected]


@pytest.mark.parametrize(("traditional", "dropped"), [(3, 3), (30, 0)])
def test_without_a_script_in_the_code_only_a_rare_one_is_dropped(cleaning, traditional, dropped):
    targets = ["会议{}开始"] * (100 - traditional) + ["會議{}開始"] * traditional
    pairs = [(f"Meeting {n} starts", text.format(n)) for n, text in enumerate(targets)]
    reasons = cleaning.score(pairs, tgt="zh").reasons()
    assert reasons == [None] * (100 - dropped) + ["script"] * dropped


def test_english_targets_are_not_taken_for_a_language_s_latin_script(cleaning):
    pairs = [(f"Room {n} is open", f"कमरा {n} खुला है") for n in range(60)]
    pairs += [
        (f"The door of room {n} is open", f"The window of room {n} was shut") for n in range(40)
    ]
    assert cleaning.score(pairs, tgt="hi").reasons() == [None] * 60 + ["script"] * 40


def test_a_side_too_short_to_identify_is_judged_by_where_its_words_are_usual(cleaning):
    wrong = [("We met before.", "Room 7 is open"), ("La salle 8 ouvre", "Bonjour")]
    right = [("Open room", "Room, open"), ("Is room 9 open?", "Room is open : oui"), ("A", "Room")]
    reasons = cleaning.score(BACKGROUND + wrong + right).reasons()
    assert [reason == "language" for reason in reasons] == [False] * 100 + [True] * 2 + [False] * 3


def test_japanese_in_chinese_characters_alone_is_not_taken_for_chinese(cleaning):
    pairs = [(f"{n}号的特例在外面", f"{n}ばんはそとにあります") for n in range(100)]
    reasons = cleaning.score([*pairs, ("非常规", "例外的")], src="zh", tgt="ja").reasons()
    assert "language" not in reasons


def test_a_corpus_in_another_script_than_its_code_names_stops_the_filter(cleaning):
    pairs = [(f"Room {n} is open", f"Soba {n} je otvorena") for n in range(99)] + [("Yes", "Да")]
    with pytest.raises(UserError, match=r"keeps only 1 of .*'script' drops 99 .* sr-Latn"):
        cleaning.score(pairs, tgt="sr-Cyrl").filter()


@pytest.mark.parametrize("code", ["tgt", "xx", "qaa", "simple_text"])
def test_an_unknown_language_is_skipped_with_a_message(cleaning, code, capsys):
    pair = ("Good day to you, my dear friend", "Добрый день тебе, мой дорогой друг")
    assert cleaning.score([pair], tgt=code).reasons() == [None]
    said = capsys.readouterr().err
    for rule in ("script", "language"):
        assert f"The {rule} rule does not know '{code}'" in said


def test_a_length_ratio_is_judged_against_the_usual_ratio_of_the_corpus(cleaning):
    wordy = [
        (src, f"{tgt} ses portes chaque matin pour tous les élèves de notre école")
        for src, tgt in BACKGROUND
    ]
    assert cleaning.score(wordy).reasons() == [None] * 100


def test_one_copy_of_a_common_string_stays_but_boilerplate_goes(cleaning):
    common = [("Password", "Mot de passe")] * 60
    boilerplate = [(src, "Accepter les cookies") for src, _ in BACKGROUND[:51]]
    expected = [None] + ["duplicate"] * 59 + ["repeated_target"] * 51
    assert cleaning.score(common + boilerplate).reasons() == expected
    assert cleaning.score(boilerplate[:50]).reasons() == [None] * 50


def test_pairs_that_differ_only_in_numbers_case_or_marks_are_near_duplicates(cleaning):
    pairs = [
        ("You have 7 new messages today.", "Vous avez 9 nouveaux messages."),
        ("You have 3 new messages today.", "Vous avez 3 nouveaux messages."),
        ("you have 14 new messages today", "Vous avez 14 nouveaux messages !"),
        ("Button 1", "Bouton 1"),
        ("Button 2", "Bouton 2"),
        ("BUTTON 2.", "Bouton 2"),
    ]
    assert cleaning.score(pairs).reasons() == [
        "numbers",
        None,
        "near_duplicate",
        None,
        None,
        "near_duplicate",
    ]


def test_every_dropped_pair_is_kept_with_its_reason(cleaning):
    metrics, kept, rejected = cleaning.score([("Hi", ""), *BACKGROUND, BACKGROUND[0]]).filter()
    assert texts(kept) == BACKGROUND
    assert rejected.rows() == [
        ("Hi", "", "train", 1, "empty"),
        (*BACKGROUND[0], "train", 102, "duplicate"),
    ]
    assert metrics["pairs"] == {"raw": 102, "kept": 100}
    assert {r: n for r, n in metrics["dropped"].items() if n} == {"empty": 1, "duplicate": 1}


def test_a_filter_that_keeps_nothing_names_the_rule(cleaning):
    with pytest.raises(UserError, match=r"'script' drops 100 .*filter\.strict\.min_script_share"):
        cleaning.score(BACKGROUND, tgt="ru").filter()


def test_the_users_own_score_selects_by_threshold_and_by_share(cleaning):
    cleaning.score(BACKGROUND, user_scores=pl.Series([None, *range(1, 100)], dtype=pl.Float64))
    _, kept, _ = cleaning.filter(selection=replace(NO_SELECTION, min_own_score=97.0))
    assert kept["score"].to_list() == [None, 97, 98, 99]
    metrics, kept, _ = cleaning.filter(selection=replace(NO_SELECTION, best_own_share=1 / 3))
    assert (kept["score"].min(), metrics["dropped"]["own_score"]) == (67, 66)


def test_a_random_share_is_exact_and_seeded(cleaning):
    cleaning.score([*BACKGROUND, *BACKGROUND])
    first, again, other = (
        cleaning.filter(selection=replace(NO_SELECTION, random_share=0.3), seed=seed)[1]
        for seed in (1, 1, 2)
    )
    assert first.height == 30
    assert first.equals(again)
    assert not first.equals(other)


def test_known_noise_is_found_and_the_oracle_keeps_just_the_untouched(cleaning):
    pairs = natural_pairs(3000)
    metrics, _, rejected = cleaning.score(pairs, "qaa", "qab", rate=0.4).filter()
    noise = metrics["noise"]
    assert noise["pairs"] == pytest.approx(1200, abs=10)
    assert noise["recall"]["untranslated"] == 1
    assert noise["recall"]["misaligned"] > 0.95
    assert noise["clean_loss"] < 0.02
    caught = (rejected["noise"] == "misaligned").sum()
    assert noise["recall"]["misaligned"] == pytest.approx(caught / 240, abs=1e-4)
    json.dumps(metrics, allow_nan=False)

    metrics, kept, _ = cleaning.filter("oracle")
    assert kept.height == 3000 - noise["pairs"]
    assert set(texts(kept)) < set(pairs)
    assert metrics["noise"]["clean_loss"] == 0


def test_each_kind_of_noise_is_what_it_says(cleaning):
    pairs = toy_pairs(500)
    sources, targets = zip(*pairs, strict=True)
    noisy = pl.concat(cleaning.score(pairs, rate=1.0).batches()).drop_nulls("noise")
    assert noisy["noise"].n_unique() == 5
    for tgt, line, kind in noisy.select("tgt", "line", "noise").rows():
        source, target = pairs[line - 1]
        assert tgt != target
        assert {
            "misaligned": tgt in targets,
            "wrong_language": tgt in sources and tgt != source,
            "untranslated": tgt == source,
            "misordered": sorted(tgt.split()) == sorted(target.split()),
            "cut_short": target.startswith(tgt + " "),
        }[kind]


def test_a_corpus_with_its_own_weight_or_domain_keeps_what_another_has_too(cleaning):
    both = [make_pairs(["Yes", "Yes"], ["Oui", "Oui"], origin) for origin in ("a", "b", "law")]
    context = Context(Languages("en", "fr"), SCORE, 1, origins=Origins(domains={"law": "law"}))
    write_table(cleaning.raw, both)
    score_table(shards_of(cleaning.raw), built_in_measures(), context, cleaning.scores)
    assert [row for row, reason in enumerate(cleaning.reasons()) if reason is None] == [0, 4]


@pytest.mark.parametrize(
    "sentences",
    [
        ("STRASSE", "Straße"),
        ("İYİ IŞIK", "iyi ışık"),
        ("e\u0301te\u0301", "Été!"),
        ("ＯＫ。", "ok"),
    ],
)
def test_sentences_match_whatever_their_case_and_form(sentences):
    assert pl.DataFrame({"src": sentences}).select(sentence_key("src")).n_unique() == 1


def grammatical_pairs(count, nouns, seed=0):
    """Return toy pairs whose words come in one fixed order of word classes."""
    draw = random.Random(seed)
    verbs = ("sees", "eats", "likes")
    adjectives = ("red", "green", "small", "tall")
    slots = [adjectives, nouns, verbs, adjectives, nouns, ("here", "there")]
    sentences = [" ".join(map(draw.choice, slots)) for _ in range(count)]
    return [(text, " ".join(map(FRENCH.get, text.split()))) for text in sentences]


ANIMALS = ("cat", "dog", "bird", "horse")
THINGS = ("bread", "tree", "house", "road")


def test_fluency_catches_misordered_words_and_only_when_it_is_on(cleaning):
    pairs = grammatical_pairs(2000, ANIMALS + THINGS)
    for fluency, low, high in ((False, 0, 0.2), (True, 0.8, 1)):
        cleaning.score(pairs, rate=0.4, settings=replace(SCORE, fluency=fluency))
        metrics, _, _ = cleaning.filter()
        assert low <= metrics["noise"]["recall"]["misordered"] <= high
    clean = pl.read_parquet(cleaning.scores).filter(~pl.col("injected"))
    assert min(clean["src_fluency"].min(), clean["tgt_fluency"].min()) > 0.5


def test_the_pairs_nearest_to_a_domain_are_selected(cleaning):
    pairs = grammatical_pairs(800, THINGS) + grammatical_pairs(200, ANIMALS)
    in_domain = pl.Series([text.upper() for text, _ in grammatical_pairs(100, ANIMALS, seed=1)])
    selection = replace(NO_SELECTION, nearest_share=0.2)
    metrics, kept, _ = cleaning.score(pairs, in_domain=in_domain).filter("none", selection)
    assert metrics["dropped"]["out_of_domain"] == 800
    assert kept["line"].min() == 801


def test_a_good_pair_is_not_dropped_as_the_copy_of_a_dropped_one(cleaning):
    source, target = "The train to the coast is late", "Le train pour la côte est en retard"
    pairs = [(source, target + " !" * 60), (source, target), (source.upper(), target)]
    pairs += [pairs[2]]
    reasons = cleaning.score(pairs + BACKGROUND).reasons()[:4]
    assert reasons == ["length_ratio", None, "near_duplicate", "duplicate"]


def test_of_copies_the_one_with_the_best_own_score_stays(cleaning):
    cleaning.score([("Yes", "Oui")] * 3, user_scores=pl.Series([0.1, 0.9, None]))
    _, kept, _ = cleaning.filter(selection=replace(NO_SELECTION, min_own_score=0.5))
    assert kept["line"].to_list() == [2]


def test_no_character_stops_the_language_identifier():
    characters = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    texts = pl.Series([characters[start : start + 100] for start in range(0, len(characters), 100)])
    assert any(set(map(identify, identifiable_text(texts, min_length=0))))
