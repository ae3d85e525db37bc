"""Two files with keys, such as en.json and fr.json, are a corpus whose texts pair by key."""

import pytest

from tamis import api
from tamis.errors import UserError

JSON = (
    '{"source": "Source", "nav": {"home": "Home"}}',
    '{"nav": {"home": "Accueil"}, "source": "Origine"}',
)
YAML = "en:\n  source: Source\n  home: Home\n", "fr:\n  home: Accueil\n  source: Origine\n"
ANDROID = (
    '<resources><string name="s">Source</string><string name="h">Home</string></resources>',
    '<resources><string name="h">Accueil</string><string name="s">"Origine"</string></resources>',
)
PAIRS = [("Source", "Origine"), ("Home", "Accueil")]


def write(folder, names, contents):
    for name, content in zip(names, contents, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.mark.parametrize(
    ("names", "contents", "corpus"),
    [
        (("d/en.json", "d/fr.json"), JSON, "d"),
        (("d/en-US.json", "d/fr_FR.json"), JSON, "d/*.json"),
        (("d/en/translation.json", "d/fr/translation.json"), JSON, "d"),
        (("app.en.json", "app.fr.json"), JSON, "app"),
        (("app_en.arb", "app_fr.arb"), JSON, "app"),
        (("d/en.yml", "d/fr.yml"), YAML, "d"),
        (("d/values/strings.xml", "d/values-fr/strings.xml"), ANDROID, "d"),
        (("d/values/strings.xml", "d/values-fr-rCA/strings.xml"), ANDROID, "d"),
    ],
)
def test_files_are_found_and_paired_in_either_direction(read, tmp_path, names, contents, corpus):
    write(tmp_path, names, contents)
    assert read(corpus)["src", "tgt"].rows() == PAIRS
    assert set(read(corpus, src="fr", tgt="en")["tgt", "src"].rows()) == set(PAIRS)


def test_files_in_other_languages_and_regions_are_skipped(read, tmp_path, capsys):
    write(tmp_path, ["d/en.json", "d/fr.json", "d/de.json", "d/fr-CA.json"], [*JSON, *JSON])
    assert read("d")["src", "tgt"].rows() == PAIRS
    assert "skipped 2 files" in capsys.readouterr().err


def test_each_text_without_a_partner_is_counted(read, tmp_path, capsys):
    source = '{"a": "one", "b": "two", "list": ["x", "y"], "c": "three", "n": 1}'
    write(tmp_path, ["d/en.json", "d/fr.json"], [source, '{"a": "un", "c": "", "list": ["y"]}'])
    assert read("d")["src", "tgt", "line"].rows() == [("one", "un", 1), ("three", "", 5)]
    assert "skipped 4 rows" in capsys.readouterr().err


def test_each_form_of_a_plural_is_a_pair(read, tmp_path):
    def plural(**forms):
        items = "".join(f'<item quantity="{name}">{text}</item>' for name, text in forms.items())
        return f'<resources><plurals name="p">{items}</plurals></resources>'

    contents = plural(one="year", other="years"), plural(one="rok", few="roky", other="let")
    write(tmp_path, ["d/values/strings.xml", "d/values-cs/strings.xml"], contents)
    pairs = read("d", tgt="cs")["src", "tgt"].rows()
    assert pairs == [("year", "rok"), ("years", "roky"), ("years", "let")]


def test_a_file_that_names_another_language_is_refused(read, tmp_path):
    write(tmp_path, ["d/en.yml", "d/fr.yml"], [YAML[0], "de:\n  home: Start\n"])
    with pytest.raises(UserError, match="line 1: the language is de, not fr"):
        read("d")


def test_cleaning_says_that_it_writes_a_table(tmp_path, capsys):
    write(tmp_path, ["en.json", "fr.json"], JSON)
    files = tmp_path / "en.json", tmp_path / "fr.json"
    api.clean(*files, src="en", tgt="fr", out=tmp_path / "out", preset="none")
    assert (tmp_path / "out/kept.tsv").read_text().endswith("Source\tOrigine\nHome\tAccueil\n")
    assert "come back as one TSV table" in capsys.readouterr().err
