"""Every form of a gettext plural is read, learned and filled."""

from pathlib import Path

import polars as pl
import polib
import pytest

from tamis import api
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import ReadingSettings
from tamis.corpus.sources.bundles import Corpora
from tamis.corpus.sources.paths import find_files
from tamis.text.languages import Languages
from tests.support.toy import ROOT, toy_pairs

CZECH = "3; plural=n==1 ? 0 : n>=2 && n<=4 ? 1 : 2"
WITH_FRACTIONS = "4; plural=n==1 ? 0 : n>=2 && n<=4 ? 1 : n%1!=0 ? 2 : 3"
RUSSIAN = "3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2"


def catalogue(rule, entries):
    """Return a PO file with this plural rule. An entry is (singular, plural, *translations)."""
    text = f'msgid ""\nmsgstr "Plural-Forms: nplurals={rule};\\n"\n'
    for singular, plural, *forms in entries:
        text += f'\nmsgid "{singular}"\nmsgid_plural "{plural}"\n'
        text += "".join(f'msgstr[{n}] "{form}"\n' for n, form in enumerate(forms))
    return text


@pytest.mark.parametrize(
    ("rule", "forms", "pairs"),
    [
        (CZECH, ["a", "b", "c"], [("One hen", "a", 1), ("%d hens", "b", 2), ("%d hens", "c", 5)]),
        ("1; plural=0", ["%d a"], [("One hen", "%d a", 1), ("%d hens", "%d a", 5)]),
        (
            WITH_FRACTIONS,
            ["a", "b", "", "d"],
            [("One hen", "a", 1), ("%d hens", "b", 2), ("%d hens", "d", 5)],
        ),
        (
            WITH_FRACTIONS,
            ["a", "b", "c", "d"],
            [("One hen", "a", 1), ("%d hens", "b", 2), ("%d hens", "c", 1.5), ("%d hens", "d", 5)],
        ),
        (
            RUSSIAN,
            ["%d a", "%d b", "%d c"],
            [("%d hens", "%d a", 21), ("%d hens", "%d b", 2), ("%d hens", "%d c", 5)],
        ),
    ],
)
def test_each_form_is_a_pair_with_a_number_that_takes_it(tmp_path, rule, forms, pairs):
    (tmp_path / "a.po").write_text(catalogue(rule, [("One hen", "%d hens", *forms)]))
    (tmp_path / "b.tsv").write_text("Egg\tVejce\n")
    reading = Reading(Languages("en", "cs"), ReadingSettings())
    named = [(find_files(name, reading.languages, tmp_path), reading) for name in ("a.po", "b.tsv")]
    Corpora(named).write("", tmp_path / "table")
    found = pl.read_parquet(tmp_path / "table")["src", "tgt", "count"].rows()
    assert found == [*pairs, ("Egg", "Vejce", None)]


def test_only_the_singular_may_spell_out_its_number_and_like_forms_are_no_copies(tmp_path):
    entries = [
        ("%d hen", "%d hens", "Jedna slepice", "%d slepice", "%d slepic"),
        ("%d song", "%d songs", "%d píseň", "Písně", "%d písní"),
        ("One egg in %s", "%d eggs in %s", "Jedno vejce", "%d vejce v %s", "%d vajec v %s"),
        ("%d square", "%d squares", "%d náměstí", "%d náměstí", "%d náměstí"),
    ]
    (tmp_path / "cs.po").write_text(catalogue(CZECH, entries))
    api.clean(tmp_path / "cs.po", src="en", tgt="cs", out=tmp_path / "out")
    dropped = pl.read_parquet(tmp_path / "out/scores.parquet").drop_nulls("reason")
    assert dropped["tgt", "reason"].rows() == [
        ("Písně", "placeholders"),
        ("Jedno vejce", "placeholders"),
    ]


def test_a_singular_that_reads_like_its_plural_gets_a_hint_and_other_files_are_no_copies(tmp_path):
    text = catalogue(CZECH, [("%d chosen", "%d chosen", "%d vybrán", "%d vybrány", "%d vybráno")])
    folder = tmp_path / "po"
    folder.mkdir()
    for name in ("a.po", "b.po"):
        (folder / name).write_text(text)
    reading = Reading(Languages("en", "cs"), ReadingSettings())
    Corpora([(find_files("po", reading.languages, tmp_path), reading)]).write("", tmp_path / "t")
    assert pl.read_parquet(tmp_path / "t")["count"].to_list() == [-1, 2, 5] * 2
    assert api.clean(folder, src="en", tgt="cs", out=tmp_path / "out")["pairs"]["kept"] == 6


def test_a_model_gives_the_form_that_is_wanted(project):
    """In this language, a word at the end tells the form."""
    endings = ("un", "peu", "beaucoup")
    entries = [
        (f"one {src}", f"many {src}", *(f"{tgt} {ending}" for ending in endings))
        for src, tgt in toy_pairs(300)
    ]
    (project.root / "data/fr.po").write_text(catalogue(CZECH, entries))
    project.set({"corpus.files.train": "data/fr.po", "filter.preset": "none"})
    project.set({"train.max_tokens": 60_000, "decode.beam": 1})
    project.run("dvc", "repro", "evaluate")

    empty = [(singular, plural, "", "", "") for singular, plural, *_ in entries[:20]]
    (project.root / "new.po").write_text(catalogue(CZECH, empty))
    translator = api.Translator(project.root / "models/final")
    translator.fill(project.root / "new.po", project.root / "o.po")
    filled = polib.pofile(project.root / "o.po")
    last_words = [
        tuple(form.split()[-1] for form in entry.msgstr_plural.values()) for entry in filled
    ]
    assert last_words.count(endings) >= 18
    assert not any("Check" in entry.tcomment for entry in filled)

    folder = project.root / "models/translations"
    outputs = (folder / "test.txt").read_text().splitlines()
    references = (folder / "test.reference.txt").read_text().splitlines()
    lines = zip(outputs, references, strict=True)
    is_right = [output.split()[-1] == reference.split()[-1] for output, reference in lines]
    assert sum(is_right) > 0.85 * len(is_right)


def test_a_plural_is_not_split_between_training_and_the_held_out_sets(project):
    entries = [(f"one {s}", f"many {s}", t, f"{t} peu", f"{t} trop") for s, t in toy_pairs(30)]
    singles = "".join(
        f'\nmsgid "{s}"\nmsgstr "{t}"\n' for s, t in dict(toy_pairs(300, seed=5)).items()
    )
    (project.root / "data/fr.po").write_text(catalogue(CZECH, entries) + singles)
    project.set({"corpus.files.train": "data/fr.po"})
    project.run("dvc", "repro", "download")
    splits = ("train", "valid", "test")
    tables = [pl.read_parquet(project.root / f"data/raw/{split}.parquet") for split in splits]
    assert [table["count"].count() for table in tables] == [90, 0, 0]


def test_a_form_that_the_model_has_not_learned_is_flagged(tmp_path):
    (tmp_path / "a.po").write_text(catalogue(CZECH, [("one cat", "tall cat", "", "", "")]))
    with pytest.warns(UserWarning, match="has not learned this form"):
        api.Translator(ROOT / "tests/stored/model-3").fill(tmp_path / "a.po", tmp_path / "b.po")
    comments = [
        line for line in Path(tmp_path / "b.po").read_text().splitlines() if "plural." in line
    ]
    assert comments == ["# Check msgstr[1]: the model has not learned this form of the plural."]
