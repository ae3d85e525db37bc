import pandas
import pytest

from tamis import api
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


def test_an_audit_finds_a_lost_line(tmp_path):
    sources, targets = zip(*natural_pairs(1000), strict=True)
    write_aligned(tmp_path / "train", zip(sources, targets[:600] + targets[601:], strict=False))
    found = api.audit(tmp_path / "train", src="en", tgt="fr")
    assert found["shifted"] == [{"first_line": 601, "last_line": 999, "offset": -1}]
