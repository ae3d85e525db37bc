"""Back-translation and distillation, as `dvc` runs them."""

import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.corpus.tables import make_pairs, write_table
from tamis.executor.workplace import working_in
from tamis.tokens.arrays import EncodedCorpus, Sentences
from tamis.tokens.tokenizer import BOS
from tamis.translation.synthetic import translating
from tamis.translation.synthetic.mixing import weigh_back_translations
from tamis.translation.synthetic.settings import SyntheticSettings
from tests.support.toy import PARAMS, toy_pairs

NEW = toy_pairs(300, seed=9)


def test_back_translation_keeps_held_out_text_out_and_is_made_once(project):
    held_out = pl.concat(
        pl.read_parquet(project.root / f"data/raw/{s}.parquet") for s in ("valid", "test")
    )
    planted, fresh = held_out["tgt"].to_list(), [tgt for _, tgt in NEW]
    disguised = [
        *planted[:20],
        *map(str.upper, planted[20:40]),
        f"<p>17\t{max(planted, key=len)}</p>",
    ]
    disguised += [
        f"{a.capitalize()} ! {b.capitalize()} ?" for a, b in zip(fresh, planted[40:], strict=False)
    ]
    (project.root / "data/text").mkdir()
    (project.root / "data/text/a.txt").write_text("\r\n\r\n".join(fresh + disguised + fresh[:7]))
    project.set(
        {"synthetic.back_translate": "data/text", "filter.preset": "loose", "decode.beam": 1}
    )
    project.set({"train.by_model.tiny.min_tokens": 10_000})
    project.run("dvc", "repro")

    counts = project.metrics("synthetic")["synthetic"]["back_translated"]
    assert counts["text"]["leak"] >= 51
    assert (
        counts["made"] == counts["text"]["new"] == counts["kept"] + sum(counts["dropped"].values())
    )
    for table in ("clean/train", "synthetic/train"):
        pairs = pl.read_parquet(project.root / f"data/{table}.parquet")
        text = {line.lower().strip(" !?") for side in ("src", "tgt") for line in pairs[side]}
        assert text.isdisjoint([*held_out["src"], *planted])
    assert set(pairs["origin"]) == {"back_translated data/text/a.txt"}
    corpus = EncodedCorpus.open(project.root / "data/encoded")
    is_tagged = corpus.train.src.ids[corpus.train.src.offsets[:-1]] == BOS
    assert is_tagged.tolist() == [False] * (len(is_tagged) - len(pairs)) + [True] * len(pairs)
    assert project.metrics("train")["train"]["budget"] > 10_000
    assert "Synthetic pairs" in (project.root / "models/report.html").read_text()
    changes = "-S", "seed=2", "-S", "synthetic.weight=0.5"
    assert project.stages_run_by("exp", "run", *changes, "encode") == {"encode"}

    study = "tamis", "study", "-S", "synthetic.back_translate='',data/text", "--dry-run"
    printed = project.run(*study)
    assert f"train.max_tokens={project.metrics('train')['train']['budget']}" in printed
    assert "share one reverse model" in printed


def test_a_student_learns_its_teachers_translations(project):
    shutil.copytree(project.root / "models/final", project.root / "data/teacher")
    (project.root / "data/more.txt").write_text("\n".join(src for src, _ in NEW))
    project.set({"synthetic.teacher": "data/teacher", "synthetic.teacher_text": "data/more.txt"})
    project.set({"filter.preset": "none", "train.max_tokens": 3000, "decode.beam": 1})
    bleu = project.metrics("eval")["test"]["bleu"]
    project.run("dvc", "repro")
    pairs = pl.read_parquet(project.root / "data/synthetic/train.parquet")
    assert set(pairs["origin"]) == {"data/my corpus/train", "distilled data/more.txt"}
    assert len(EncodedCorpus.open(project.root / "data/encoded").train) == len(pairs)
    said = project.run("tamis", "translate", "--model", "data/teacher", input=pairs["src"][-1])
    assert said.splitlines()[-1] == pairs["tgt"][-1]
    scores = project.metrics("eval")
    assert scores["distillation"]["teacher"]["beam"]["bleu"] == bleu
    assert scores["test_seen_by"] == {"teacher": 0}
    assert "student, greedy" in (project.root / "models/report.html").read_text()

    project.set({"synthetic.back_translate": "data/more.txt", "synthetic.model": "data/teacher"})
    assert "Name one for fr to en" in project.run("python", "-m", "stages.source", status=1)


def test_translating_goes_on_after_its_last_whole_part(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(translating, "PART_LINES", 2)
    write_table(table := tmp_path / "text", [make_pairs(list("abcde"), list("abcde"), "text")])
    asked = []

    def run(fails_at):
        def translate(rows):
            asked.append(first := rows["line"][0])
            if first == fails_at:
                raise KeyboardInterrupt
            return [text.upper() for text in rows["src"]]

        with working_in(tmp_path / "work", lambda: "key"):
            translating.translate_tables([table], "tgt", translate, tmp_path / "made")
        return pl.read_parquet(tmp_path / "made")

    with pytest.raises(KeyboardInterrupt):
        run(fails_at=3)
    assert run(fails_at=None)["tgt"].to_list() == list("ABCDE")
    assert asked == [1, 3, 3, 5]
    assert not (tmp_path / "work").exists()


@given(real=st.integers(1, 50), made=st.integers(1, 2000), weight=st.sampled_from([0.5, 1.0, 3.0]))
def test_real_pairs_keep_a_third_of_the_tokens(real, made, weight):
    targets = Sentences.from_lists([[1, 2]] * real + [[1, 2, 3]] * made)
    given = [(real + made, 1.0)] if weight == 1 else [(real, weight), (made, 1.0)]
    stretches, share = weigh_back_translations(
        given, targets, made, PARAMS.get("synthetic", SyntheticSettings)
    )
    assert stretches[0] == (real, weight)
    tokens = np.array([size * each for size, each in stretches]) * [2, 3]
    assert share == pytest.approx(tokens[1] / tokens.sum())
    assert share <= 2 / 3 + 1e-9
    assert stretches[1][1] == 1 or share > 0.66
