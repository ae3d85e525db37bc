"""Valid and test sets are drawn from a corpus, and stay the same as it changes."""

from dataclasses import replace

import polars as pl
import pytest

from tamis.corpus import tables
from tamis.corpus.draws import DrawRecord
from tamis.corpus.settings import FilesSource
from tamis.corpus.splits import SourceDraw
from tamis.errors import UserError
from tests.support.toy import CORPUS, download, natural_pairs, texts, toy_pairs, write_aligned


def load(folder, corpus=CORPUS, train="train"):
    """Read a corpus that has no valid or test set, and return the table of each split."""
    return download(corpus, FilesSource(train=train), folder)


def test_held_out_sets_keep_a_source_together_and_ignore_order(tmp_path):
    pairs = toy_pairs(300)
    pairs += [(src.upper() + "!", tgt + " aussi") for src, tgt in pairs]
    write_aligned(tmp_path / "train", pairs)
    splits = load(tmp_path)
    assert [table.height for table in splits.values()] == [540, 30, 30]
    assert sorted(pair for table in splits.values() for pair in texts(table)) == sorted(pairs)
    sources = [{src.lower().strip("!") for src in table["src"]} for table in splits.values()]
    assert sum(map(len, sources)) == 300

    write_aligned(tmp_path / "train", pairs[::-1])
    (tmp_path / "held-out.json").unlink()
    assert set(texts(load(tmp_path)["test"])) == set(texts(splits["test"]))
    assert set(texts(load(tmp_path, replace(CORPUS, seed=2))["test"])) != set(texts(splits["test"]))


def test_the_cap_samples_the_whole_corpus_and_leaves_the_test_set(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_PAIRS", 300)
    write_aligned(tmp_path / "train", toy_pairs(2000))
    whole, capped = load(tmp_path), load(tmp_path, replace(CORPUS, max_pairs=200))
    assert capped["train"].height == 200
    assert 850 < capped["train"]["line"].median() < 1150
    assert set(capped["train"].rows()) < set(whole["train"].rows())
    assert capped["test"].equals(whole["test"])


def test_held_out_sets_stay_while_the_corpus_grows_until_a_new_draw_is_asked_for(tmp_path):
    pairs = toy_pairs(2000)
    write_aligned(tmp_path / "train", pairs[:400])
    first = load(tmp_path)
    record = (tmp_path / "held-out.json").read_text()
    assert "chat" not in record

    write_aligned(tmp_path / "other", [(f"{n} dogs", f"{n} chiens") for n in range(300)])
    assert load(tmp_path, train="other")["test"].height == 15

    retranslated = [(src, f"{tgt} encore") for src, tgt in texts(first["test"])]
    write_aligned(tmp_path / "renamed", retranslated + pairs[::-1])
    grown = load(tmp_path, train="renamed")
    for split in ("valid", "test"):
        assert sorted(texts(grown[split])) == sorted(texts(first[split]))

    (tmp_path / "held-out.json").unlink()
    assert load(tmp_path, train="renamed")["test"].height >= 100


def test_an_edit_of_held_out_pairs_is_followed_and_announced(tmp_path, capsys):
    pairs = toy_pairs(400)
    write_aligned(tmp_path / "train", pairs)
    removed, corrected, *others = texts(load(tmp_path)["test"])
    pairs.remove(removed)
    pairs[pairs.index(corrected)] = (corrected[0], "corrigé")
    write_aligned(tmp_path / "train", pairs)
    assert texts(load(tmp_path)["test"]) == [(corrected[0], "corrigé"), *others]
    assert "2 of the 20 held-out test pairs were edited or removed" in capsys.readouterr().err


def test_a_corpus_too_small_to_split_is_refused(tmp_path):
    write_aligned(tmp_path / "train", [("a cat", "un chat")] * 50)
    with pytest.raises(UserError, match="too few different pairs"):
        load(tmp_path)


def test_both_directions_hold_out_the_same_pairs(tmp_path):
    pairs = toy_pairs(600)
    write_aligned(tmp_path / "train", pairs + [(src, f"{tgt} ici") for src, tgt in pairs[:200]])
    there = load(tmp_path)
    for is_recorded in (True, False):
        back = load(tmp_path, replace(CORPUS, src="fr", tgt="en"))
        for split in ("valid", "test"):
            assert [pair[::-1] for pair in texts(back[split])] == texts(there[split]), is_recorded
        (tmp_path / "held-out.json").unlink()


def test_a_draw_takes_no_noise_but_a_recorded_one_stays(tmp_path):
    clean = natural_pairs(4000)
    noisy = [(src, (tgt, src, clean[n - 7][1])[n % 5 % 3]) for n, (src, tgt) in enumerate(clean)]
    write_aligned(tmp_path / "train", noisy)
    test = texts(load(tmp_path)["test"])
    assert len(test) == 200
    assert len(set(test) - set(clean)) <= 10

    record = DrawRecord(tmp_path / "held-out.json")
    draw = SourceDraw(
        tmp_path / "raw/train.parquet",
        other := replace(CORPUS, seed=3),
        pl.lit(False),
        lambda pairs, _: pl.repeat(True, pairs.height, eager=True),
        record,
    )
    rows = draw.rows(["test"])["test"]
    unchecked = texts(pl.read_parquet(tmp_path / "raw/train.parquet")[rows])
    record.save()
    assert len(set(unchecked) - set(clean)) > 50
    assert texts(load(tmp_path, other)["test"]) == unchecked
