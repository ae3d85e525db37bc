"""A lexicon finds words that are copied, invented or dropped, and travels with its model."""

import json
import random
import shutil
from dataclasses import replace

import huggingface_hub
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis import api
from tamis.common.files import read_json, write_json
from tamis.errors import UserError
from tamis.models.folder import CONFIG, LEXICON
from tamis.models.hub import find_folder
from tamis.translation.inference.glossary import Glossary
from tamis.translation.inference.translations import WARNINGS
from tamis.translation.lexicon.checks import prose_faults
from tamis.translation.lexicon.learning import (
    learn_lexicon,
    with_false_alarms_silenced,
    with_inherited,
)
from tamis.translation.lexicon.stored import Lexicon
from tamis.translation.native.folder import load_model, save_model
from tamis.translation.native.imported import files_of
from tests.support.toy import CPU, toy_sentences

ENGLISH = "door window garden kitchen lamp water sensor opens closes sleeps radio not"
GERMAN = "Tür Fenster Garten Küche Lampe Wasser Fühler öffnet schließt schläft Radio nicht"
CHINESE = "门 窗 园 厨 灯 水 器 开 关 睡 播 不"


def corpus(target_words, space=" ", source_words=ENGLISH, count=600):
    """Return pairs of three random words, which are translated word by word."""
    words = list(zip(source_words.split(), target_words.split(), strict=True))
    draws = random.Random(0)
    sentences = [zip(*draws.sample(words, 3), strict=True) for _ in range(count)]
    return pairs_of((" ".join(src), space.join(tgt)) for src, tgt in sentences)


def pairs_of(rows):
    return pl.DataFrame(list(rows), {"src": pl.String, "tgt": pl.String}, orient="row")


@pytest.fixture(scope="module")
def german():
    return learn_lexicon(corpus(GERMAN))


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("door opens not", "Tür öffnet nicht", []),
        ("DOOR CLOSES", "TÜR SCHLIESST", []),
        ("door opens", "Tu\u0308r öff\xadnet", []),
        ("&window opens", "Fen&ster öffnet", []),
        ("door opens not", "Tür öffnet", ["omission"]),
        ("door opens, lamp sleeps", "Tür öffnet", ["omission"]),
        ("door opens", "Tür door öffnet", ["copied"]),
        ("cellar door", "cellar Tür", ["copied"]),
        ("Zigbee radio opens", "Zigbee Radio öffnet", []),
        ("door opens", "Tür öffnet Fühlampe", ["invented"]),
        ("garden window", "Gartenfenster", []),
        ("kitchen lamp", "Küchenlampe", []),
        ("door {window} opens", 'Tür {window} <a href="cellar">öffnet</a>', []),
        ("", "", []),
    ],
)
def test_each_fault_gets_its_warning(german, source, translation, expected):
    assert prose_faults(source, translation, german) == expected


def test_a_glossarys_words_are_no_faults(german):
    source, translation = "door not window", "Pforte nicht window"
    assert prose_faults(source, translation, german) == ["copied", "invented", "omission"]
    glossary = Glossary([("door", "Pforte"), ("window", "window")])
    assert prose_faults(source, translation, german, glossary) == []
    assert prose_faults(source, "Pforte window", german, glossary) == ["omission"]


def test_a_script_without_spaces_is_checked_by_its_characters():
    chinese = learn_lexicon(corpus(CHINESE, space=""))
    assert prose_faults("door not opens", "那门不开", chinese) == []
    assert prose_faults("door not opens", "门开", chinese) == ["omission"]
    assert prose_faults("door not opens", "门不opens", chinese) == ["copied"]


def test_the_translation_of_a_neighbour_does_not_hide_a_dropped_negation():
    phrases = [("not found", "nirgends gefunden")] * 8 + [("found", "gefunden")] * 20
    lexicon = learn_lexicon(pl.concat([corpus(GERMAN), pairs_of(phrases)]))
    assert prose_faults("not found", "nirgends gefunden", lexicon) == []
    assert prose_faults("not found", "gefunden", lexicon) == ["omission"]


def test_without_a_lexicon_only_gross_faults_are_found():
    source = "Please close the window before you leave the house"
    assert prose_faults(source, "Fermez la fenêtre avant de quitter la mazon", None) == []
    assert prose_faults(source, "请在离开房子之前关上窗户", None) == []
    assert prose_faults(source, "Fermez la fenêtre", None) == ["omission"]
    assert prose_faults(source, "Fermez la fenêtre before you leave the house", None) == ["copied"]


def test_a_warning_that_most_real_translations_get_is_silenced(german):
    inflected = corpus(GERMAN, count=20).with_columns(pl.col("tgt") + "ssakin")
    lexicon = with_false_alarms_silenced(german, inflected)
    assert lexicon.silenced == ("invented",)
    assert prose_faults("door opens not", "Tür öffnetssakin", lexicon) == ["omission"]
    assert with_false_alarms_silenced(german, corpus(GERMAN, count=20)) == german


def test_a_fine_tuned_model_knows_what_its_parent_knows(german):
    own = learn_lexicon(corpus("Pforte Keller Dach lamp", source_words="door cellar roof lamp"))
    merged = with_inherited(own, german)
    for translation in ("Tür Keller Lampe nicht", "Pforte Keller lamp nicht"):
        assert prose_faults("door cellar lamp not", translation, merged) == []
    assert prose_faults("door not", "Tür Fühlampe", merged) == ["invented", "omission"]

    of_unknown_parent = with_inherited(own, None)
    assert prose_faults("door radio", "Pforte radio Fenster", of_unknown_parent) == []
    assert not with_inherited(own, of_unknown_parent).has_all_words


def test_the_file_is_the_same_each_time_and_lists_no_rare_word():
    pairs = pl.concat([corpus(GERMAN), pairs_of([("Quirke sleeps", "Quirke schläft")])])
    lexicon = learn_lexicon(pairs)
    assert lexicon.serialized() == learn_lexicon(pairs).serialized()
    assert Lexicon.parse(lexicon.serialized()) == lexicon
    assert lexicon.knows("Quirke")
    assert b"quirk" not in lexicon.serialized().lower()


def test_a_lexicon_of_a_later_release_is_refused():
    with pytest.raises(UserError, match=LEXICON):
        Lexicon.parse(json.dumps({"format_version": 99}).encode())


@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.text(), st.text()), max_size=6), st.text(), st.text())
def test_any_text_can_be_learned_from_and_checked(rows, source, translation):
    lexicon = Lexicon.parse(learn_lexicon(pairs_of(rows * 4)).serialized())
    assert set(prose_faults(source, translation, lexicon)) <= set(WARNINGS)


@pytest.fixture
def folder(copy_model, tmp_path):
    """The folder of a model that copies, though its lexicon says that every word must change."""
    lexicon = learn_lexicon(pairs_of((line, "autre chose") for line in toy_sentences(100)))
    save_model(replace(copy_model, lexicon=lexicon.serialized()), tmp_path / "model")
    return tmp_path / "model"


def test_details_have_the_warnings_of_the_models_lexicon(folder):
    [details] = api.Translator(folder).details(toy_sentences(1), n_best=2)
    assert all("copied" in each.warnings for each in (details, *details.alternatives))


@pytest.mark.parametrize("damage", [lambda path: path.write_text("{}"), lambda path: path.unlink()])
def test_a_damaged_or_missing_lexicon_is_refused(folder, damage):
    damage(folder / LEXICON)
    with pytest.raises(UserError, match=LEXICON):
        load_model(folder, CPU)


def test_a_model_that_transformers_saved_again_needs_no_lexicon(folder):
    write_json(folder / CONFIG, read_json(folder / CONFIG) | {"transformers_version": "5.0"})
    assert LEXICON not in files_of(folder)


def test_the_lexicon_is_fetched_from_the_hub_with_its_model(folder, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    cache.mkdir()

    def download(_, file, revision=None):
        return shutil.copy(folder / file, cache)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    fetched = find_folder("owner/with-lexicon")
    assert load_model(fetched, CPU).lexicon == (folder / LEXICON).read_bytes()
    assert sorted(files_of(fetched)) == sorted(path.name for path in folder.iterdir())
