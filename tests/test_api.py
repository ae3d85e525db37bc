"""These tests use Tamis through `tamis.api`, as a notebook would."""

from dataclasses import replace

import pandas
import pytest

from tamis import api
from tamis.translation.native.model import NativeModel
from tests.support.toy import ROOT, natural_pairs, write_aligned

SENTENCE = "red cat sees small dog"


def test_a_string_a_list_and_a_column_are_translated():
    translator = api.Translator(ROOT / "tests/stored/model-1")
    assert translator.translate(f"{SENTENCE}\r\n\n{SENTENCE}") == f"{SENTENCE}\n\n{SENTENCE}"
    assert translator.translate(pandas.Series([SENTENCE, ""], index=[7, 3])) == [SENTENCE, ""]
    assert translator.translate([]) == []
    with pytest.raises(api.UserError, match="Item 1 is nan"):
        translator.translate([SENTENCE, float("nan")])
    with pytest.raises(api.UserError, match="no domain law"):
        translator.translate(SENTENCE, domain="law")


def test_the_options_of_a_call_override_the_defaults_for_that_call_only(monkeypatch):
    searches = []
    generate = NativeModel.generate

    def recording_generate(model, requests, on_progress):
        searches.extend(request.search for request in requests if not request.steering)
        return generate(model, requests, on_progress)

    monkeypatch.setattr(NativeModel, "generate", recording_generate)
    translator = api.Translator(ROOT / "tests/stored/model-1", beam=2, glossary={"cat": "bird"})

    by_default = translator.translate(SENTENCE)
    overridden = translator.translate(SENTENCE, beam=3, glossary={"dog": "horse"})
    assert {"bird", "horse"} & set(by_default.split()) == {"bird"}
    assert {"bird", "horse"} & set(overridden.split()) == {"horse"}
    assert translator.translate(SENTENCE, glossary={}) == SENTENCE
    assert translator.translate(SENTENCE) == by_default
    assert [search.beam for search in searches] == [2, 3, 2, 2]
    assert replace(searches[1], beam=2) == searches[0]


def test_an_unknown_option_and_a_beam_out_of_bounds_are_refused(tmp_path):
    translator = api.Translator(ROOT / "tests/stored/model-1")
    for call in (translator.translate, translator.details):
        with pytest.raises(TypeError, match="unexpected keyword argument 'beams'"):
            call(SENTENCE, beams=3)
        with pytest.raises(api.UserError, match="The beam is 0"):
            call(SENTENCE, beam=0)
    with pytest.raises(TypeError, match="unexpected keyword argument 'beams'"):
        translator.fill(tmp_path / "in.po", tmp_path / "out.po", beams=3)


def test_an_audit_finds_a_lost_line(tmp_path):
    sources, targets = zip(*natural_pairs(1000), strict=True)
    write_aligned(tmp_path / "train", zip(sources, targets[:600] + targets[601:], strict=False))
    found = api.audit(tmp_path / "train", src="en", tgt="fr")
    assert found["shifted"] == [{"first_line": 601, "last_line": 999, "offset": -1}]
