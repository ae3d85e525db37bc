"""A new document format takes one file with a `Document`, and one line in the registry."""

import pytest

from tamis import api
from tamis.documents import registry
from tests.support.toy import ROOT

MODEL = ROOT / "tests/stored/model-1"


def test_a_new_format_takes_one_file_and_one_line(tmp_path, monkeypatch):
    original = tmp_path / "app.properties"
    original.write_text("# red dog\ngreeting=red cat sees small dog\nempty=\npets=small cat\n")
    filled = tmp_path / "app_fr.properties"
    translator = api.Translator(MODEL)
    with pytest.raises(api.UserError, match="not a document that Tamis can fill"):
        translator.fill(original, filled)

    class_name = "tests.documents.key_values:KeyValueDocument"
    monkeypatch.setitem(registry.FORMATS, class_name, ("properties",))
    assert translator.fill(original, filled) == 2
    greeting, pets = translator.translate(["red cat sees small dog", "small cat"])
    assert filled.read_text() == f"# red dog\ngreeting={greeting}\nempty=\npets={pets}\n"
