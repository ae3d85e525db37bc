"""Repairs mend damaged pairs and leave sound ones, and hide no leak."""

import html

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.cleaning.measures.unusable import Leaks
from tamis.cleaning.repairs import REPAIRS, find_repairs, repaired
from tamis.cleaning.shared_columns import with_columns_of_sides
from tamis.corpus.shards import shards_of
from tamis.corpus.tables import make_pairs, write_table


def mended(src, tgt):
    """Return both sides of one pair after all repairs."""
    return repaired(make_pairs([src], [tgt], "train")).row(0)[:2]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("C&#39;est l&rsquo;&eacute;t&eacute;", "C'est l’été"),
        ("Dupont &amp;amp; fils", "Dupont & fils"),
        ("si a &lt; b", "si a < b"),
        ("un&#10;&#9;mot", "un mot"),
        ("cafÃ© crÃ¨me", "café crème"),
        ("caf&Atilde;&copy;", "café"),
        ("il est lÃ\xa0", "il est là"),
        ("Ã\x89tienne a dit â\x80\x9couiâ\x80\x9d", "Étienne a dit “oui”"),
        ("il a dit â€œouiâ€\x9d", "il a dit “oui”"),
        ("Ã\x85sa est arrivÃ©e", "Åsa est arrivée"),
        ("РџСЂРёРІРµС‚ РјРёСЂ", "Привет мир"),
        ("aquÃ\xad estÃ¡", "aquí está"),
        ("déve\xadlop&shy;pe\xadment", "développement"),
        ("Jean\xadPaul \xad lui", "Jean-Paul - lui"),
    ],
)
def test_entities_mojibake_and_soft_hyphens_are_mended(text, wanted):
    assert mended("Text", text) == ("Text", wanted)


@pytest.mark.parametrize(
    ("src", "tgt"),
    [
        ("<p>Salt &amp; pepper</p>", "<p>Sel &amp; poivre</p>"),
        ("Write <code>&lt;</code>", "Écrire <code>&lt;</code>"),
        ("Use &lt;br&gt; here", "Mettez &lt;br&gt; ici"),
        ("Go to /find?a=1&copy=2", "R&D; voir /find?a=1&copy=2"),
        ("NO, SAO PAULO", "NÃO, SÃO PAULO, AMANHÃ"),
        ("Say “SISTER”", "Diga “IRMÃ”, ou «ROMÃ»"),
        ("For TOMORROW, he said", "É para AMANHÃ—disse ele"),
        ("Type &copy; for ©", "Tapez &copy; pour obtenir ©"),
        ("Use &amp; there", "そこでは&amp;を使います"),
        ("APPLE...", "MAÇÃ…"),
        ("The sign Ã is rare", "O sinal Ã é raro"),
        ("A hole of Ø 8 mm", "Ein Loch mit Ø\xa08 mm"),
        ("In the USSR", "В «СССР»"),
        ("Write & as &amp; here", "Écrivez & sous la forme &amp; ici"),
        ("Type &lt; to leave", "Tapez &lt; pour quitter"),
        ("Call f(&num;)", "Appelez f(&num;)"),
        ("It is «\xa0good\xa0»", "«\xa0Créé à l’été\xa0»"),
    ],
)
def test_text_that_only_looks_damaged_is_left_alone(src, tgt):
    assert mended(src, tgt) == (src, tgt)


def test_only_the_misread_part_of_a_sentence_is_mended():
    assert mended("Text", "“IRMÃ” no cafÃ©")[1] == "“IRMÃ” no café"


@pytest.mark.parametrize(
    ("doubtful", "wanted", "damaged", "sound"),
    [
        (("GRANDPA", "AVÃ”"), "AVÔ", "O cafÃ© nÃ£o", "O café não"),
        (("Salt &amp; oil", "Sal &amp; azeite"), "Sal & azeite", "d&apos;água", "P & D"),
    ],
)
def test_the_rest_of_the_file_decides_a_doubtful_repair(doubtful, wanted, damaged, sound):
    files = [
        make_pairs([doubtful[0], "One", "Two"], [doubtful[1], rest, rest], origin)
        for origin, rest in (("damaged", damaged), ("sound", sound))
    ]
    assert repaired(pl.concat(files))["tgt"][::3].to_list() == [wanted, doubtful[1]]


def test_text_that_only_looks_misread_is_not_dropped_and_an_old_code_page_is(cleaning):
    misread = "Окно открыто".encode().decode("koi8-r")
    pairs = [("Say “SISTER” now", "Diga “IRMÃ” agora"), ("The window is open", misread)]
    pairs.append(("Menu ├── Files", "Menu ├── Ficheiros"))
    assert cleaning.score(pairs, tgt="pt").reasons() == [None, "mojibake", None]


WORDS = st.lists(
    st.sampled_from(["été", "Œuvre", "l’île", "où", "Ça", "€", "À", "a", "&"]), max_size=5
)


@given(WORDS, st.sampled_from(["latin-1", "sloppy-windows-1252", "entities"]))
def test_damage_is_undone_and_sound_text_is_left(words, damage):
    import ftfy.bad_codecs  # noqa: F401

    text = " ".join(["Déjà", "fêté", *words, "ici"])
    if damage == "entities":
        damaged = html.escape(text).encode("ascii", "xmlcharrefreplace").decode()
    else:
        damaged = text.encode().decode(damage)
    assert mended(text, damaged) == (text, text)


def test_only_the_chosen_repairs_are_made_and_each_is_named(tmp_path):
    pairs = make_pairs(["a", "b", "c"], ["x", "l&apos;Ã©tÃ©", "y\xadz"], "train")
    table = tmp_path / "pairs"
    for names, wanted in (
        (REPAIRS, [(1, "l'été", "entities mojibake"), (2, "yz", "soft_hyphens")]),
        (["mojibake"], [(1, "l&apos;été", "mojibake")]),
        ([], []),
    ):
        write_table(table, [pairs[:1], pairs[1:]])
        changes = [find_repairs(shard, names) for shard in shards_of(table)]
        assert [row for part in changes for row in part["row", "tgt", "repairs"].rows()] == wanted


@pytest.mark.parametrize(
    ("held_out", "trained"),
    [
        ("L'été est là", "L&apos;Ã©tÃ© est lÃ\xa0"),
        ("L&apos;été est là", "L'été est là"),
        ("<b> L&apos;été", "b L&apos;été"),  # Only the second is repaired.
    ],
)
def test_a_leak_is_found_in_either_form(tmp_path, held_out, trained):
    pairs = make_pairs(["One", "Two"], ["Un", trained], "train")
    table = tmp_path / "pairs"
    write_table(table, [pairs])
    write_table(tmp_path / "repairs", [find_repairs(shards_of(table)[0], REPAIRS)])
    pairs = shards_of(table, tmp_path / "repairs")[0].read()
    leaks = Leaks(make_pairs(["Summer"], [held_out], "test"))
    assert leaks.among(with_columns_of_sides(pairs, "key")).to_list() == [False, True]
