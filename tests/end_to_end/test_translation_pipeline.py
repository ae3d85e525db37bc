"""The real `dvc` on a corpus of 500 pairs."""

import json
import os
import re
import shutil
import sys

import polars as pl
import pytest
from ruamel.yaml import YAML
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tamis.common.files import read_json, write_json
from tamis.experiments.reports.translation import write_report
from tamis.pipeline import stamps
from tamis.pipeline.params import Params
from tamis.translation.lexicon.stored import Lexicon
from tests.support.project import BIN, STAGES, run_alone
from tests.support.toy import ROOT, natural_pairs, toy_pairs, write_aligned


def test_every_pair_is_accounted_for(finished):
    sizes, counts = finished.metrics("corpus")["corpus"], finished.metrics("filter")
    assert sizes == {"train": 450, "valid": 25, "test": 25}
    assert (
        counts["pairs"]["raw"] == 450 == counts["pairs"]["kept"] + sum(counts["dropped"].values())
    )
    rejected = pl.read_parquet(finished.root / "data/clean/rejected.parquet")
    assert rejected.columns == ["src", "tgt", "origin", "line", "reason"]
    assert set(rejected.filter(pl.col("line") <= 10)["reason"]) == {"length_ratio"}
    assert rejected.height == sum(counts["dropped"].values())


def test_sacrebleus_own_command_gives_the_same_scores(finished):
    files = ["models/translations/test.reference.txt", "-i", "models/translations/test.txt"]
    printed = finished.run("sacrebleu", *files, "-m", "bleu", "chrf", "-b", "-w", "2")
    scores = finished.metrics("eval")["test"]
    assert list(map(float, re.findall(r"[\d.]+", printed))) == [scores["bleu"], scores["chrf"]]
    assert scores["bleu"] > 0


def test_summary_shows_the_scores(finished):
    printed = finished.run("tamis", "summary")
    assert f"{finished.metrics('eval')['test']['bleu']:.2f}" in printed
    assert "dvc exp run" in printed


def test_the_report_shows_the_run_and_keeps_text_as_text(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(run := finished.copy(tmp_path / "run").root)
    markup = "<script>alert(1)</script>"
    rejected = pl.read_parquet(run / "data/clean/rejected.parquet")
    rejected = rejected.with_columns(src=pl.lit(markup), origin=pl.lit(markup))
    rejected.write_parquet(run / "data/clean/rejected.parquet")
    (run / "models/translations/test.txt").write_text(f"{markup}\n" * 25)
    kept = pl.read_parquet(run / "data/clean/train.parquet").row(0, named=True)
    drop = {"update": 3, "tokens": 9, "reason": "why", "places": [[kept["origin"], kept["line"]]]}
    write_json(run / "models/dropped.json", [drop])
    write_report(Params(run / "params.yaml"))
    page = (run / "models/report.html").read_text()
    assert "<script" not in page
    assert page.count("&lt;script&gt;") > 12
    assert page.count("<svg") == 4
    assert f"{finished.metrics('eval')['test']['bleu']:.2f}" in page
    assert kept["tgt"] in page.partition("Dropped updates")[2].partition("<h2>")[0]
    assert "filter.strict.max_words" in page
    assert "filter.loose" not in page


def test_tensorboard_and_dvc_plots_get_the_curves(finished):
    [logs] = (finished.root / "logs").iterdir()
    events = EventAccumulator(str(logs)).Reload()
    assert {"train/loss", "valid/bleu", "valid/source_rise"} <= set(events.Tags()["scalars"])
    assert "samples/1/text_summary" in events.Tags()["tensors"]
    plots = json.loads(finished.run("dvc", "plots", "diff", "--json"))
    assert len(plots["data"]) == 4
    assert not plots.get("errors")


def test_fine_tuning_shows_each_set_before_and_after(project):
    shutil.copytree(project.root / "models/final", project.root / "data/parent")
    old_test = pl.read_parquet(project.root / "data/raw/test.parquet").select("src", "tgt").rows()
    old_bleu = project.metrics("eval")["test"]["bleu"]
    write_aligned(project.root / "data/old", old_test)
    polite = [(src, f"merci {tgt}") for src, tgt in toy_pairs(500, seed=5) + old_test]
    write_aligned(project.root / "data/polite", polite)
    changes = ("corpus.files.train=data/polite", "+corpus.extra_tests.old=data/old")
    seen = pl.read_parquet(project.root / "data/clean/train.parquet").select("src", "tgt").rows()
    write_aligned(project.root / "data/mixed", seen[:10] + old_test[:15])
    changes += ("+corpus.extra_tests.mixed=data/mixed",)
    changes += ("train.init=data/parent", "train.max_tokens=6000", "corpus.seed=2")
    project.run("dvc", "exp", "run", *(f"--set-param={change}" for change in changes))
    scores = project.metrics("eval")
    assert scores["before"]["extra"]["old"]["bleu"] == old_bleu
    assert scores["test"]["bits_per_byte"] < scores["before"]["test"]["bits_per_byte"]
    assert scores["extra"]["old"]["perplexity"] > scores["before"]["extra"]["old"]["perplexity"]
    assert project.metrics("filter")["dropped"]["leak"] >= 20
    assert "tokenizer.fingerprint" not in project.metrics_diff()
    mixed = scores["before"]["extra"]["mixed"]
    assert (mixed["parent_overlap"], mixed["unseen"]["pairs"]) == (0.4, 15)
    assert scores["extra"]["old"]["parent_overlap"] == 0
    parent, child = (
        Lexicon.parse((project.root / folder / "lexicon.json").read_bytes())
        for folder in ("data/parent", "models/final")
    )
    assert child.has_all_words
    assert child.target_words > parent.target_words
    assert "trained on 40.0% of the mixed set" in project.run("tamis", "summary")
    assert not list((project.root / "models/final").glob("*hashes"))

    for change, complaint in (
        ({"model.preset": "small"}, "another shape than train.init's model. Set it to auto"),
        ({"model.preset": "tiny", "train.init": "models/final"}, "Copy it first"),
    ):
        project.set(change)
        assert complaint in project.run("python", "-m", "stages.source", status=1)


def test_a_planned_budget_gets_its_own_model_and_changes_one_line(project):
    project.set({"model.preset": "auto", "model.auto.size.head_width": 16})
    project.commit()
    assert "Allow more minutes" in project.run("tamis", "plan", "--minutes", "0.1", status=1)
    assert project.run("git", "diff", "params.yaml") == ""
    printed = project.run("tamis", "plan", "--minutes", "0.35")
    tokens = Params(project.root / "params.yaml").get("train.max_tokens", int)
    assert f"train.max_tokens is now {tokens:,}, for a model with width" in printed
    assert project.run("git", "diff", "--numstat", "params.yaml").split()[:2] == ["1", "1"]


def test_a_second_repro_changes_nothing(project):
    assert project.stages_run_by("repro") == set()
    assert project.run("git", "status", "--porcelain") == ""


def test_another_beam_reruns_only_evaluation(project):
    assert project.stages_run_by("exp", "run", "-S", "decode.beam=2") == {"evaluate", "report"}


def test_an_edit_of_the_corpus_is_rebuilt_and_compared(project):
    line = pl.read_parquet(project.root / "data/clean/train.parquet")["line"][0]
    path = project.root / "data/my corpus/train.fr"
    lines = path.read_text().split("\n")
    lines[line - 1] = ""
    path.write_text("\n".join(lines))
    assert project.stages_run_by("repro") == set(STAGES)
    project.commit()
    changed = project.metrics_diff("HEAD~1", "HEAD")
    assert changed["pairs.kept"]["diff"] == -1
    assert "test.fingerprint" not in changed
    found = json.loads(project.run("tamis", "compare", "HEAD~1", "HEAD", "--json"))
    assert found["only_in"]["a"]["reasons"] == {"not in its corpus": 1}
    assert "train 1: train.fr" in [entry["name"] for entry in found["differences"]]


def test_a_clone_keeps_the_test_set_of_a_corpus_that_has_grown(project, tmp_path):
    project.run("git", "clone", "--quiet", ".", str(tmp_path / "clone"))
    clone = project.at(tmp_path / "clone")
    shutil.copytree(project.root / "data/my corpus", clone.root / "data/my corpus")
    write_aligned(clone.root / "data/more", toy_pairs(900, seed=1))
    grown = "corpus.files.train=[data/more,'data/my corpus/train']"
    clone.run("dvc", "exp", "run", "-S", grown, "filter")
    before, after = (pl.read_parquet(p.root / "data/raw/test.parquet") for p in (project, clone))
    assert after.equals(before)
    assert clone.metrics("filter")["origins"]["data/more"]["raw"] == 900


def test_domains_choose_the_translation_and_get_their_own_figures(project):
    pairs = toy_pairs(1200)
    write_aligned(project.root / "data/plain", pairs[:600])
    write_aligned(project.root / "data/polite", [(s, f"merci {t}") for s, t in pairs[600:]])
    corpora = [{"path": f"data/{name}", "domain": name} for name in ("plain", "polite")]
    project.set({"corpus.files.train": corpora, "train.max_tokens": 40_000, "corpus.seed": 2})
    project.run("dvc", "repro")
    assert project.metrics("eval")["test"]["origins"].keys() == {"data/plain", "data/polite"}
    assert "different test sets" in project.run("tamis", "compare", "HEAD", status=1)
    for domain in ("plain", "polite"):
        said = project.run("tamis", "translate", "--domain", domain, input="red cat sees dog\n")
        assert said.startswith("merci") == (domain == "polite")
    unknown = project.run("tamis", "translate", "--domain", "law", input="", status=1)
    assert "It knows plain, polite" in unknown


def test_a_shifted_corpus_stops_the_pipeline_unless_it_is_to_be_studied(project):
    sources, targets = zip(*natural_pairs(1000), strict=True)
    slipped = zip(sources, targets[:600] + targets[601:], strict=False)
    write_aligned(project.root / "data/my corpus/train", slipped)
    record = (project.root / "held-out.json").read_bytes()
    stopped = project.run("dvc", "repro", status=None)
    assert "data/my corpus/train, lines 601 to 999: shifted with offset -1" in stopped
    assert (project.root / "held-out.json").read_bytes() == record
    for action, dropped in (("drop", 399), ("keep", 0)):
        project.set({"audit.action": action, "filter.preset": "none"})
        project.run("dvc", "repro", "filter")
        assert project.metrics("filter")["dropped"]["shifted"] == dropped
        assert pl.read_parquet(project.root / "data/raw/test.parquet")["line"].max() <= 600


def test_a_pulled_model_translates_as_it_was_scored(project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    project.commit()
    project.run("dvc", "push")
    project.run("git", "clone", "--quiet", ".", str(tmp_path / "clone"))
    clone = project.at(tmp_path / "clone")
    clone.run("dvc", "pull", "--allow-missing")
    folder = project.root / "models/translations"
    clone.run(
        "sh", "-c", "tamis translate > out.txt", input=(folder / "test.source.txt").read_text()
    )
    assert (clone.root / "out.txt").read_text() == (folder / "test.txt").read_text()


def test_a_temporary_experiment_runs_its_own_code_on_the_users_files(clone):
    # The installed library lacks this edit, and the corpus is ignored by git.
    module = clone.root / "src/tamis/corpus/sources/download.py"
    module.write_text(module.read_text() + 'print("running", __file__)\n')
    printed = clone.run("dvc", "exp", "run", "--temp", "download")
    assert re.search(r"running .*\.dvc/tmp/exps/.*/src/tamis/corpus/sources/download.py", printed)
    assert "Pairs: 450 train" in printed


def test_an_edit_of_the_library_reruns_only_the_stages_that_run_it(clone):
    module = clone.root / "src/tamis/cleaning/selection.py"
    module.write_text(module.read_text().replace("STREAM = 2", "STREAM = 3"))
    assert "without --single-item" in clone.run("dvc", "repro", "-sf", "filter", status=None)
    assert clone.stages_run_by("repro") == {"filter"}


def test_stamps_need_no_cache_folder_and_mend_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "user_cache_path", lambda _: tmp_path / "cache")
    (tmp_path / "cache").touch()
    stamp = stamps.code_stamp(script := ROOT / "stages/noise.py")
    assert "tamis.cleaning.noise" in stamp
    (tmp_path / "cache").unlink()
    assert stamps.code_stamp(script) == stamp
    [kept] = (tmp_path / "cache/stamps").iterdir()
    kept.write_text(kept.read_text()[:50])
    assert stamps.code_stamp(script) == stamp
    assert read_json(kept)[0].items() <= stamp.items()


def test_a_stamp_is_not_kept_if_the_code_was_edited_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(stamps, "code_fingerprint", lambda: "edited")
    assert stamps.code_stamp(ROOT / "stages/noise.py")
    assert not list(tmp_path.iterdir())


def test_comments_docstrings_and_params_of_speed_train_nothing(clone):
    for top in ("src", "stages"):
        for module in (clone.root / top).rglob("*.py"):
            text = module.read_text().replace('."""', '. Really."""')
            module.write_text(f"# A comment.\n\n{text}\n# And another.\n")
    module = clone.root / "src/tamis/training/loop.py"
    module.write_text(module.read_text() + "def unused():\n    pass\n")
    assert clone.stages_run_by("repro") == set()
    clone.set({"train.save_seconds": 7, "train.parallel.port": 1234})
    assert clone.stages_run_by("repro") <= {"report"}


def test_the_library_in_a_clone_has_the_stamps_of_the_installed_one(clone):
    assert clone.stages_run_by("repro") == set()


def test_dvc_finds_the_venv_when_another_python_is_on_the_path(project, tmp_path):
    project.run(sys.executable, "-m", "venv", "--without-pip", str(tmp_path / "bare"))
    (project.root / ".venv").symlink_to(sys.prefix)
    path = f"{tmp_path / 'bare/bin'}:/usr/bin:/bin"
    assert "Pairs: 450" in project.run(str(BIN / "dvc"), "repro", "-f", "download", PATH=path)


def test_a_mistyped_param_stops_the_run_before_any_work(project):
    printed = project.run("dvc", "exp", "run", "-S", "model.preset=bsae", status=None)
    assert "model.preset is 'bsae', but must be one of auto, tiny, small, base, big" in printed
    assert re.findall(r"Running stage '(\w+)'", printed) == ["source"]


def test_a_param_edited_during_a_stage_is_not_recorded_beside_its_result(clone):
    script = clone.root / "src/tamis/translation/stages/cleaning.py"
    edit = "    import os; os.system('sed -i.old s/1500/1400/ params.yaml')\n"
    script.write_text(script.read_text().replace("    _, counts = ", edit + "    _, counts = "))
    assert "model.max_bytes changed while" in clone.run("dvc", "repro", status=None)
    assert "1400" not in str(YAML().load(clone.root / "dvc.lock")["stages"]["filter"]["params"])


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_needs_only_what_it_declares_and_writes_the_same_bytes(finished, tmp_path, name):
    run_alone(finished, ".", name, tmp_path)


def test_a_copied_model_translates_with_the_search_that_it_was_scored_with(project, tmp_path):
    wordy = ("decode.beam=9", "decode.length_penalty=20", "decode.max_gap=null")
    project.run("dvc", "exp", "run", *(f"--set-param={change}" for change in wordy))
    shutil.copytree(project.root / "models/final", tmp_path / "model")
    sources, scored = (
        (project.root / f"models/translations/test{part}.txt").read_text()
        for part in (".source", "")
    )
    project.run("dvc", "exp", "run", "-S", "decode.beam=5", "-S", "decode.length_penalty=0")
    assert (project.root / "models/translations/test.txt").read_text() != scored
    project.run("sh", "-c", f"tamis translate --model {tmp_path}/model > out.txt", input=sources)
    assert (project.root / "out.txt").read_text() == scored


def test_the_user_chooses_bleus_tokenizer(project):
    assert project.stages_run_by("exp", "run", "-S", "evaluate.bleu_tokenizer=char") == {
        "evaluate",
        "report",
    }
    scores = project.metrics("eval")
    assert "tok:char" in scores["signature"]["bleu"]
    found = json.loads(project.run("tamis", "compare", "HEAD", "--json"))
    assert found["bleu"]["a"] == found["bleu"]["b"] == scores["test"]["bleu"]
    project.set({"evaluate.bleu_tokenizer": "mecab"})
    assert "has no tokenizer mecab" in project.run("python", "-m", "stages.source", status=1)


@pytest.mark.parametrize("change", [{"filter.random_share": 0.5}, {"seed": 2}])
def test_summary_shows_no_run_that_failed_part_way(project, change):
    project.set({**change, "train.muon.rate": 1e30, "train.muon.adam_rate": 1e30})
    assert "diverged" in project.run("dvc", "repro", status=None)
    assert "left part-way" in project.run("tamis", "summary", status=1)


def test_bleu_is_among_the_first_columns_of_exp_show(finished):
    columns = finished.run("dvc", "exp", "show", "--csv").splitlines()[0].split(",")
    assert "valid.bleu" in columns[columns.index("parent") + 1 :][:5]


def test_a_gpu_that_torch_cannot_use_is_named_before_the_data_stages(project, tmp_path):
    tool = tmp_path / "bin/nvidia-smi"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\necho 'GPU 0: Tesla V100 (UUID: GPU-1)'\n")
    tool.chmod(0o755)
    path = os.pathsep.join([str(project.commands), str(tool.parent), os.environ["PATH"]])
    with_gpu = {"PATH": path, "CUDA_VISIBLE_DEVICES": "99"}
    printed = project.run("dvc", "repro", "--force", status=None, **with_gpu)
    assert "cannot use Tesla V100" in printed
    assert re.findall(r"Running stage '(\w+)'", printed) == ["source"]
    assert "The CPU is used instead" in project.run("tamis", "translate", input="cat\n", **with_gpu)
    project.set({"device": "cpu"})
    project.run("dvc", "repro", "source", **with_gpu)


def test_another_version_of_a_library_reruns_what_it_may_change(project):
    """The stages find these in their own folder, before the versions that are installed."""
    for name in ("ftfy", "sacrebleu", "torch"):
        (folder := project.root / f"{name}-99.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 99.0\n")
    stages = project.stages_run_by("repro")
    assert {"repair", "score", "evaluate"} <= stages
    assert "train" not in stages
    project.run("dvc", "exp", "run", "-S", "train.max_tokens=2000")
    differences = json.loads(project.run("tamis", "compare", "HEAD", "--json"))["differences"]
    versions = {each["name"]: each["b"] for each in differences if each["kind"] == "library"}
    assert versions == dict.fromkeys(("ftfy", "sacrebleu", "torch", "torch in scoring"), "99.0")
