"""`tamis translate` chooses a file's format, and --update changes a file only when that is safe."""

import json

import pytest
from typer.testing import CliRunner

from tamis import api
from tamis.cli.main import app
from tamis.corpus.streams import InputFile
from tamis.documents.document import Rendered
from tamis.documents.registry import is_document
from tamis.documents.updating import update_file
from tests.documents.keyed_samples import opened
from tests.support.toy import ROOT

MODEL = ROOT / "tests/stored/model-1"
SOURCE = '{"a": "red cat", "b": "small dog"}'


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "en.json").write_text(SOURCE)


def translate(*arguments, model=MODEL, **options):
    return CliRunner().invoke(app, ["translate", "--model", str(model), *arguments], **options)


def test_an_update_goes_through_a_link_and_keeps_the_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "fr.json"
    real.write_text('{"b": "mine"}')
    real.chmod(0o640)
    link.symlink_to(real)
    assert "Texts translated: 1" in translate("en.json", "--update", "fr.json").stderr
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    cat = api.Translator(MODEL).translate("red cat")
    assert json.loads(real.read_text()) == {"a": cat, "b": "mine"}

    inode = real.stat().st_ino
    assert "lacks no translation" in translate("en.json", "--update", "fr.json").stderr
    assert real.stat().st_ino == inode
    assert sorted(path.name for path in tmp_path.iterdir()) == ["en.json", "fr.json", "real.json"]


def test_a_missing_file_is_created(tmp_path):
    translator = api.Translator(MODEL)
    assert translator.fill("en.json", update="new/fr.json") == 2
    assert translator.fill("en.json", "whole.json") == 2
    assert (tmp_path / "new/fr.json").read_text() == (tmp_path / "whole.json").read_text()


def test_a_file_that_changes_meanwhile_is_left_alone(tmp_path):
    target = tmp_path / "fr.json"
    target.write_text("{}")

    def translate_slowly(document):
        target.write_text('{"a": "mine"}')
        return Rendered(b"new", entries=2)

    with pytest.raises(api.UserError, match="has changed during the translation"):
        update_file(opened(tmp_path, "en.json", SOURCE), target, translate_slowly)
    assert target.read_text() == '{"a": "mine"}'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("en.json --update fr.json --output x.json", "Give only one"),
        ("en.json --update ./en.json", "is the source itself"),
        ("en.json --update fr.yml", "different formats"),
        ("en.json --update fr.json.gz", "is compressed"),
        ("en.txt --update fr.txt", "--update takes JSON"),
        ("en.json --format rst", "There is no format 'rst'"),
        ("guide.rst", "add --format text"),
    ],
)
def test_a_wrong_call_is_refused_before_the_model_is_loaded(tmp_path, arguments, message):
    (tmp_path / "guide.rst").write_text("red cat")
    done = translate(*arguments.split(), model=tmp_path / "no-model")
    assert done.exit_code == 1
    assert message in done.stderr


def test_the_format_can_be_named(tmp_path):
    (tmp_path / "guide.rst").write_text("red cat\n")
    (tmp_path / "en.strings").write_text(SOURCE)
    cat = translate("guide.rst", "--format", "text").stdout.strip()
    assert json.loads(translate("en.strings", "--format", "JSON").stdout)["a"] == cat
    assert json.loads(translate("--format", "json", input=SOURCE).stdout)["a"] == cat


@pytest.mark.parametrize(
    "name",
    ["a.TXT", "a", "test.en", "a.pt-BR", "a.eng_Latn", "x.src", "a.tsv", "news.2024", "a.bzd"],
)
def test_plain_text_is_known_by_its_name(tmp_path, name):
    (tmp_path / name).write_text("<b>red</b> cat")
    assert not is_document(InputFile(tmp_path / name), source_language=lambda: "bzd")


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        *((ending, "text") for ending in ("rst", "ftl", "docx", "properties", "tex", "ass", "csv")),
        ("xml", "<svg/>"),
        ("ts", '<?xml version="1.0"?><TS/>'),
    ],
)
def test_any_other_file_is_refused(tmp_path, ending, content):
    (tmp_path / f"a.{ending}").write_text(content)
    with pytest.raises(api.UserError, match=r"knows plain text.*\.po.*\.json"):
        is_document(InputFile(tmp_path / f"a.{ending}"), source_language=lambda: "en")
