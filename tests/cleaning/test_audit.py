"""The audit finds shifted lines, swapped sides and faulty held-out sets."""

import json
import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tamis import api
from tamis.cleaning.audit.findings import Findings, Shift, audit_table
from tamis.cleaning.audit.splits import audit_splits
from tamis.cleaning.settings import AuditSettings
from tamis.cli.main import app
from tamis.corpus.tables import make_pairs, write_table
from tamis.errors import UserError
from tamis.pipeline.params import default_params
from tamis.text.languages import Languages
from tests.support.toy import natural_pairs, write_aligned

SOURCES, TARGETS = map(list, zip(*natural_pairs(3000), strict=True))
# No identifier knows these codes, which are reserved for private use.
MADE_UP = Languages("qaa", "qab")
REAL = [
    ("The children are playing in the garden.", "Les enfants jouent dans le jardin."),
    ("We would like to thank you for your help.", "Nous voudrions vous remercier de votre aide."),
    ("The train leaves at nine in the morning.", "Le train part à neuf heures du matin."),
    ("She has never been to the mountains.", "Elle n'est jamais allée à la montagne."),
]


def table(folder, *corpora):
    """Write a table of corpora. Each is its sources and its targets, cut to the same length."""
    batches = [
        make_pairs(src[: len(tgt)], tgt[: len(src)], f"corpus {n}")
        for n, (src, tgt) in enumerate(corpora, 1)
    ]
    write_table(folder / "table", batches)
    return folder / "table"


def runs(folder, src, tgt):
    """Return the first line, the last line and the offset of each shift that the audit finds."""
    shifts = audit_table(table(folder, (src, tgt)), MADE_UP).shifted
    return [(shift.first_line, shift.last_line, shift.offset) for shift in shifts]


def without(lines, first, count):
    """Return the lines without `count` of them from line `first` on, which counts from 1."""
    return lines[: first - 1] + lines[first - 1 + count :]


@settings(max_examples=12)
@given(line=st.integers(1, 2500), lost=st.sampled_from([1, 2, 28, 150]), in_source=st.booleans())
def test_lost_lines_are_located(tmp_path_factory, line, lost, in_source):
    src = without(SOURCES, line, lost) if in_source else SOURCES
    tgt = TARGETS if in_source else without(TARGETS, line, lost)
    [(first, last, offset)] = runs(tmp_path_factory.mktemp("audit"), src, tgt)
    assert (first, last) == pytest.approx((line, 3000 - lost), abs=2)
    assert offset == (lost if in_source else -lost)


def test_two_slips_that_cancel_are_one_run_between_them(tmp_path):
    found = runs(tmp_path, without(SOURCES, 1201, 1), without(TARGETS, 1001, 1))
    assert found == [(1001, 1200, -1)]


def test_slips_that_add_up_are_two_runs_with_no_gap(tmp_path):
    targets = without(without(TARGETS, 2001, 1), 1001, 1)
    (first, middle, one), (after, last, two) = runs(tmp_path, SOURCES, targets)
    assert (first, after, last, one, two) == (1001, middle + 1, 2998, -1, -2)
    assert middle == pytest.approx(2000, abs=25)


def test_no_alarm_without_a_shift(tmp_path):
    shuffled = random.Random(0).sample(TARGETS, len(TARGETS))
    by_length = sorted(zip(SOURCES, TARGETS, strict=True), key=lambda pair: len(pair[0]))
    assert runs(tmp_path, SOURCES, TARGETS) == []
    assert runs(tmp_path, SOURCES, TARGETS[:1000] + shuffled[1000:]) == []
    assert runs(tmp_path, *zip(*by_length, strict=True)) == []
    assert runs(tmp_path, SOURCES[:10] * 300, TARGETS[:10] * 300) == []


def test_each_corpus_is_audited_on_its_own(tmp_path):
    english, french = zip(*REAL, strict=True)
    corpora = (english, french), (SOURCES, without(TARGETS, 2501, 1)), (french, english)
    findings = audit_table(table(tmp_path, *corpora), Languages("en", "fr"))
    assert findings == Findings([Shift("corpus 2", 2501, 2999, -1, 499)], ["corpus 3"])
    dropped = pl.read_parquet(tmp_path / "table").filter(findings.in_shifted_run())
    assert dropped.select("origin", "line").rows() == [("corpus 2", n) for n in range(2501, 3000)]


def test_a_little_shifted_training_data_passes_but_none_in_a_test_set(tmp_path):
    path = table(tmp_path, (SOURCES, without(TARGETS, 2801, 1)))
    assert audit_splits({"train": path}, AuditSettings("stop", 0.1), MADE_UP).shifted
    with pytest.raises(UserError, match=r"train set failed the audit \(6.6% "):
        audit_splits({"train": path}, AuditSettings("stop", 0.01), MADE_UP)
    with pytest.raises(UserError, match="test set failed the audit"):
        audit_splits({"test": path, "train": path}, AuditSettings("drop", 0.1), MADE_UP)


def test_swapped_sides_get_their_own_remedy(tmp_path):
    path = table(tmp_path, tuple(zip(*REAL, strict=True)))
    with pytest.raises(UserError, match="src_column=2") as raised:
        audit_splits({"train": path}, AuditSettings("stop", 0.01), Languages("fr", "en"))
    assert "audit.action" not in str(raised.value)


def audit(*arguments, src="en", tgt="fr"):
    """Run `tamis audit` with these arguments."""
    return CliRunner().invoke(app, ["audit", *map(str, arguments), "--src", src, "--tgt", tgt])


def test_the_command_locates_the_slip_in_files_of_unequal_length(tmp_path):
    (tmp_path / "a").write_text("\n".join(without(SOURCES[:1000], 601, 1)))
    (tmp_path / "b").write_text("\n".join(TARGETS[:1000]))
    result = audit(tmp_path / "a", tmp_path / "b", "--json", src="qaa", tgt="qab")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert report["shifted"] == [{"first_line": 601, "last_line": 999, "offset": 1}]
    assert report["swapped"] is False
    assert report["pairs"]["raw"] == report["pairs"]["kept"] + sum(report["dropped"].values())


def test_the_command_shows_what_strict_drops_and_tells_a_swap(tmp_path):
    rows = [*REAL, ("[bold]Save[/bold] the file",) * 2]
    (tmp_path / "a.tsv").write_text("".join(f"{src}\t{tgt}\n" for src, tgt in rows))
    result = audit(tmp_path / "a.tsv")
    assert result.exit_code == 0
    assert "would keep 4 of 5 pairs" in result.stdout
    assert "untranslated: 1\n         5  [bold]Save[/bold]" in result.stdout

    write_aligned(tmp_path / "b", REAL)
    swapped = audit(tmp_path / "b.fr", tmp_path / "b.en", "--json")
    assert (swapped.exit_code, json.loads(swapped.stdout)["swapped"]) == (1, True)


def test_the_command_drops_shifted_pairs_even_in_a_project_that_keeps_them(tmp_path, monkeypatch):
    keeping = default_params().with_values({"audit.action": "keep"})
    monkeypatch.setattr("tamis.cleaning.commands.params.default_params", lambda: keeping)
    (tmp_path / "a").write_text("\n".join(without(SOURCES[:1000], 601, 1)))
    (tmp_path / "b").write_text("\n".join(TARGETS[:999]))
    report = api.audit(tmp_path / "a", tmp_path / "b", src="qaa", tgt="qab")
    assert report["dropped"]["shifted"] == 399


def test_the_command_tells_bad_input_from_a_finding(tmp_path):
    result = audit(tmp_path / "missing.tsv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "There is no file" in result.stderr


def test_two_tables_are_not_two_sides(tmp_path):
    for name in ("a.tsv", "b.txt"):
        (tmp_path / name).write_text("A cat\tUn chat\n")
    for names in (("a.tsv", "b.txt"), ("b.txt", "a.tsv")):
        with pytest.raises(UserError, match=f"{names[0]} holds pairs of its own"):
            api.audit(*(tmp_path / name for name in names), src="en", tgt="fr")


def spoken(language, count, seed):
    """Return sentences of a few real words. One seed gives the same meanings in each language."""
    words = {
        "en": ("The children|My neighbours|Our teachers", "are looking for|have forgotten", "the old house|their little dog", "this morning|in the garden"),
        "fr": ("Les enfants|Mes voisins|Nos professeurs", "cherchent encore|ont oublié", "la vieille maison|leur petit chien", "ce matin|dans le jardin"),
        "de": ("Die Kinder|Meine Nachbarn|Unsere Lehrer", "suchen immer noch|vergessen wieder", "das alte Haus|ihren kleinen Hund", "heute Morgen|in dem Garten"),
    }[language]  # fmt: skip
    draw = random.Random(seed)
    return [
        " ".join(draw.choice(choices.split("|")) for choices in words) + "." for _ in range(count)
    ]


def audit_held_out(tmp_path, train, test, action="stop"):
    """Audit a test set against a training set, each given as a list of pairs."""
    tables = {"test": tmp_path / "test", "train": tmp_path / "train"}
    for name, pairs in (("test", test), ("train", train)):
        write_table(tables[name], [make_pairs(*zip(*pairs, strict=True), name)])
    audit_splits(tables, AuditSettings(action, 0.01), Languages("en", "fr"))


def test_a_test_set_in_another_language_stops_the_run(tmp_path, capsys):
    train, right, wrong = (
        list(zip(spoken("en", size, size), spoken(code, size, size), strict=True))
        for code, size in (("fr", 400), ("fr", 40), ("de", 40))
    )
    audit_held_out(tmp_path, train, right)
    for action in ("stop", "drop"):
        with pytest.raises(UserError, match="references are in German, not in French"):
            audit_held_out(tmp_path, train, wrong, action)
    audit_held_out(tmp_path, train, wrong, "keep")
    assert "in German" in capsys.readouterr().err


@pytest.mark.parametrize(
    "order", [sorted, reversed, lambda lines: lines[:200] + sorted(lines[200:])]
)
def test_references_in_another_order_stop_the_run(tmp_path, order):
    train, test = natural_pairs(1500), natural_pairs(400, seed=1)
    audit_held_out(tmp_path, train, sorted(test, key=lambda pair: len(pair[0])))
    sources, references = map(list, zip(*test, strict=True))
    with pytest.raises(UserError, match="as if they were in another order"):
        audit_held_out(tmp_path, train, list(zip(sources, order(references), strict=True)))
