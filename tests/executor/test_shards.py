"""Work on shards gives the same result as work on the whole table, and resumes after a stop."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis import api
from tamis.cleaning.audit import findings
from tamis.cleaning.commands import clean
from tamis.cleaning.filtering import decide
from tamis.cleaning.measure import Filtering
from tamis.cleaning.measures.copies import DUPLICATE, NEAR_DUPLICATE
from tamis.cleaning.measures.unusable import EMPTY
from tamis.common.progress import say
from tamis.corpus import partitions, tables
from tamis.corpus.sources import bundles
from tamis.corpus.splicing import splice
from tamis.corpus.tables import make_pairs, write_table
from tamis.errors import UserError
from tamis.executor import workplace
from tamis.executor.steps import run_step
from tamis.executor.workplace import resume_key, working_in
from tamis.pipeline.layout import TRANSLATION
from tamis.pipeline.workplaces import workplace_of
from tamis.text.languages import Languages
from tests.support.scored import NO_SELECTION, reasons_of
from tests.support.toy import PARAMS, natural_pairs, write_aligned


def write_in_shards(path, table, size):
    write_table(path, table.iter_slices(size))
    return path


@given(st.lists(st.lists(st.text(max_size=200), max_size=20), min_size=1, max_size=20))
def test_spliced_parts_are_the_table_that_one_writer_would_make(parts):
    schema = {"src": pl.String, "origin": pl.String}
    frames = [pl.DataFrame([texts, texts], schema).with_row_index() for texts in parts]
    with TemporaryDirectory() as name:
        paths = [Path(name, str(number)) for number in range(len(parts))]
        for path, frame in zip(paths, frames, strict=True):
            write_table(path, [frame])
        joined = Path(name, "joined")
        whole = Path(name, "whole")
        splice(paths, joined)
        write_table(whole, frames)
        assert pl.read_parquet(joined).equals(pl.concat(frames))
        assert pq.read_metadata(joined).to_dict() == pq.read_metadata(whole).to_dict()
        assert pq.read_table(joined).equals(pq.read_table(whole), check_metadata=True)


def plainly_judged(rows, copies, near_copies, share):
    """Return the reason for dropping each row, or None, worked out without shards.

    A row is (text, is empty, score). A text is a number, and those with the same `text // 2` are
    near copies of each other.
    """
    reasons = {}
    times_seen = Counter()
    variants_by_group = {}
    for row in sorted(range(len(rows)), key=lambda row: -rows[row][2]):
        text, is_empty, _ = rows[row]
        if is_empty:
            reasons[row] = "empty"
            continue
        times_seen[text] += 1
        if times_seen[text] > copies:
            reasons[row] = "duplicate"
            continue
        variants = variants_by_group.setdefault(text // 2, [])
        if text not in variants:
            variants.append(text)
        if variants.index(text) >= near_copies:
            reasons[row] = "near_duplicate"
    kept = sorted(set(range(len(rows))) - set(reasons), key=lambda row: (-rows[row][2], row))
    reasons |= dict.fromkeys(kept[round(share * len(kept)) :], "own_score")
    return [reasons.get(row) for row in range(len(rows))]


SCORES = st.sampled_from([-1e300, -2.5, -0.0, 0.0, 0.1, 0.1 + 2e-17, 7.0])


@given(
    st.lists(st.tuples(st.integers(0, 7), st.booleans(), SCORES), min_size=1, max_size=24),
    st.integers(1, 3),
    st.integers(1, 2),
    st.sampled_from([0.0, 0.3, 0.5, 1.0]),
    st.sampled_from([5, 100]),
)
def test_copies_and_shares_do_not_depend_on_shards(rows, copies, near_copies, share, size):
    schema = {"first_copy": pl.UInt32, "empty": pl.Boolean, "score": pl.Float64}
    scores = pl.DataFrame(rows, schema, orient="row")
    scores = scores.with_columns(first_near_copy=pl.col("first_copy") // 2, origin=pl.lit("a"))
    filtering = Filtering("a", {"max_copies": copies, "max_near_copies": near_copies}, 100)
    with TemporaryDirectory() as name, patch.object(partitions, "PARTITION_ROWS", 2 * size):
        path = write_in_shards(Path(name, "scores"), scores, size)
        selection = replace(NO_SELECTION, best_own_share=share)
        verdicts = decide(path, [EMPTY, DUPLICATE, NEAR_DUPLICATE], filtering, selection, 1)
        assert reasons_of(verdicts) == plainly_judged(rows, copies, near_copies, share)


def test_a_shift_that_crosses_the_parts_of_a_search_is_one_run(tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "SEARCHED_SHARDS", 2)
    sources, targets = map(list, zip(*natural_pairs(3000), strict=True))
    targets[990:2010] = targets[991:2011]
    table = write_in_shards(tmp_path / "pairs", make_pairs(sources, targets, "a"), 250)
    [shift] = findings.audit_table(table, Languages("en", "fr")).shifted
    assert shift.offset == -1
    assert shift.first_line == 991
    assert shift.last_line == pytest.approx(2010, abs=1)
    assert shift.pairs == shift.last_line - 990


def test_files_that_are_read_apart_are_cleaned_as_if_together(tmp_path, monkeypatch):
    pairs = natural_pairs(600)
    for number, start in enumerate((0, 100, 350)):
        write_aligned(tmp_path / f"in/part{number}", pairs[start : start + 250])

    def cleaned(out):
        api.clean(tmp_path / "in", src="en", tgt="fr", out=tmp_path / out)
        texts = {p.relative_to(tmp_path / out): p.read_text() for p in tmp_path.glob(f"{out}/*/*")}
        return texts, pl.read_parquet(tmp_path / out / "scores.parquet").rows()

    together = cleaned("together")
    monkeypatch.setattr(bundles, "BUNDLE_BYTES", 1)
    monkeypatch.setattr(tables, "BATCH_PAIRS", 100)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 200)
    assert cleaned("apart") == together
    assert together[0][Path("rejected/part1.en")].count("\n") >= 150


def test_a_step_goes_on_after_an_interruption_unless_its_input_has_changed(tmp_path, capsys):
    input_file = tmp_path / "input"
    input_file.write_text("one")
    asked = []

    def run(error=None):
        def work(number, _):
            asked.append(number)
            say(f"Of {number}")
            if number == 2 and error:
                raise error
            return f"{input_file.read_text()} {number}"

        asked.clear()
        with working_in(tmp_path / "work", lambda: resume_key([input_file])):
            return list(run_step("Working", work, range(3), runs_model=True))

    for text, again in (("one", [2]), ("two", [0, 1, 2])):
        with pytest.raises(KeyboardInterrupt):
            run(KeyboardInterrupt)
        input_file.write_text(text)
        capsys.readouterr()
        assert (run(), asked) == ([f"{text} {number}" for number in range(3)], again)
        assert capsys.readouterr().err.endswith("Of 0\nOf 1\nOf 2\n")
    with pytest.raises(UserError, match=r"^Bad$"):
        run(UserError("Bad"))
    assert capsys.readouterr().err == "Of 2\n"
    assert not (tmp_path / "work").exists()
    with patch.object(workplace, "WORTH_KEEPING_SECONDS", 0), pytest.raises(UserError):
        run(UserError("Out of memory"))
    run()
    assert asked == [2]


def test_an_interrupted_cleaning_gives_the_same_files(tmp_path, capsys):
    corpus = tmp_path / "corpus"
    write_aligned(corpus, natural_pairs(300))
    api.clean(corpus, src="en", tgt="fr", out=tmp_path / "whole")
    late = patch.object(clean, "_refuse_overwriting", side_effect=[None, KeyboardInterrupt])
    with late, pytest.raises(KeyboardInterrupt):
        api.clean(corpus, src="en", tgt="fr", out=tmp_path / "again")
    api.clean(corpus, src="en", tgt="fr", out=tmp_path / "again")
    assert "Resuming" in capsys.readouterr().err
    whole, again = (
        {p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("whole", "again")
    )
    assert whole == again


def test_a_stage_starts_anew_when_a_dep_with_a_param_in_its_name_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dvc.yaml").write_text("stages: {fit: {deps: ['${tokenizer.fit_on}.txt']}}")
    dep = Path(f"{PARAMS.tree['tokenizer']['fit_on']}.txt")
    folders = []
    for text in ("old", "old", "new"):
        dep.write_text(text)
        with suppress(KeyboardInterrupt), workplace_of(TRANSLATION, "fit", PARAMS) as place:
            folders.append(place.new_folder())
            raise KeyboardInterrupt
    assert folders[0] == folders[1] != folders[2]
    assert not folders[0].exists()
