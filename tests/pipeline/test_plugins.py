"""A user's own measures and metrics."""

import json
import re
import shutil

import polars as pl
import pytest

from tamis.cleaning.plugins import plugin_measures
from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.evaluation.metric import Outputs, count_lines
from tamis.evaluation.plugins import plugin_metrics
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS, plugin_libraries
from tamis.project.schema import validate
from tests.support.project import set_params
from tests.support.toy import ROOT, toy_pairs, write_aligned

# These are the manual's own examples.
MEASURE, METRIC = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL
)[:2]
HEAD = "from tamis.api import measure, metric\n"


@pytest.fixture
def with_plugin(project):
    """Return a project with the manual's plug-ins, and 60 targets that end in !, !! or !!!."""
    pairs = toy_pairs(500)
    pairs[10:70] = [(src, tgt + "!" * (1 + n % 3)) for n, (src, tgt) in enumerate(pairs[10:70])]
    write_aligned(project.root / "data/my corpus/train", pairs)
    (project.root / "plugins").mkdir()
    (project.root / "plugins/mine.py").write_text(f"{MEASURE}\n{METRIC}")
    project.set({"plugins": ["plugins/mine.py"], "filter.strict.max_shouting": 2})
    return project


def shouts(project, table):
    """Return the number of exclamation marks in each target of a table."""
    pairs = pl.read_parquet(project.root / f"data/{table}.parquet")
    return pairs["tgt"].str.count_matches("!")


def test_a_plugins_measure_and_metric_are_like_built_in_ones(with_plugin):
    project = with_plugin
    project.run("dvc", "repro")
    dropped = project.metrics("filter")["dropped"]["shouting"]
    assert 10 < dropped == (shouts(project, "raw/train") == 3).sum()
    assert shouts(project, "clean/train").max() == 2
    page = (project.root / "models/report.html").read_text()
    assert all(word in page for word in ("shouting", "max_shouting", "length_gap"))
    outputs, references = (
        (project.root / f"models/translations/test{part}.txt").read_text().splitlines()
        for part in ("", ".reference")
    )
    gaps = [abs(len(a.split()) - len(b.split())) for a, b in zip(outputs, references, strict=True)]
    gap = project.metrics("eval")["test"]["length_gap"]
    assert gap == pytest.approx(sum(gaps) / len(gaps), abs=1e-4)
    assert "length_gap" in project.run("tamis", "summary")
    project.commit()

    assert "score" not in project.stages_run_by("exp", "run", "-S", "+filter.strict.min_shouting=1")
    assert set(shouts(project, "clean/train")) == {1, 2}
    found = json.loads(project.run("tamis", "compare", "HEAD", "--json"))
    assert found["length_gap"]["a"] == gap
    assert found["only_in"]["a"]["reasons"].keys() == {"shouting"}


def test_an_edit_of_a_plugin_reruns_score_wherever_the_run_is(with_plugin):
    project = with_plugin
    file = project.root / "plugins/mine.py"
    project.run("dvc", "repro", "filter")
    project.commit()
    file.write_text(file.read_text().replace('count_matches("!")', 'count_matches("!") * 2'))
    doubled = (shouts(project, "raw/train") >= 2).sum()
    assert "score" in project.stages_run_by("exp", "run", "--temp", "--name", "twice", "filter")
    assert project.metrics_diff("HEAD", "twice")["dropped.shouting"]["new"] == doubled
    project.run("tamis", "study", "-S", "filter.strict.min_shouting=0,1", "--seeds=1", "--name=s")
    assert len(read_json(project.root / "studies/s/results.json")["arms"]) == 2
    changes = project.metrics_diff("s-arm1-seed1", "s-arm2-seed1")["dropped.shouting"]
    assert changes["old"] == doubled < 400 < changes["new"]


@pytest.fixture
def params_with(tmp_path, monkeypatch):
    """Return a function that writes a plug-in's code, and gives params that name it."""
    monkeypatch.chdir(tmp_path)

    def write(code, **changes):
        (tmp_path / "mine.py").write_text(code)
        path = shutil.copy(ROOT / "params.yaml", tmp_path / "params.yaml")
        set_params(path, {"plugins": ["mine.py"], **changes})
        return Params(path)

    return write


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("@measure\ndef odd(pairs):\n    return pairs['text']", "line 4: the plug-in failed"),
        ("@measure\ndef odd(pairs):\n    return [1]", "line 2: odd returned 1 numbers for 2"),
        ("@measure\ndef odd(pairs):\n    pass", "line 2: odd returned no numbers"),
        ("@measure\ndef odd(pairs):\n    return pairs['tgt']", "line 2: odd must return numbers"),
        ("@measure\ndef meaning(pairs):\n    pass", "line 2: meaning is taken"),
        ("@metric\ndef bleu(*_):\n    pass", "line 2: bleu is taken"),
        ("@metric\ndef odd(*_):\n    return [1, None]", "line 2: odd returned nan for line 2"),
        ("import absent", "line 2: the plug-in failed (ModuleNotFoundError"),
        ("\ndef odd(:", "line 3: the plug-in failed (SyntaxError"),
        ("exit(0)", "line 2: the plug-in failed"),
    ],
)
def test_a_faulty_plugin_is_named_with_its_line(params_with, code, complaint):
    params = params_with(HEAD + code)
    texts = ["a", "b"]
    pairs = pl.DataFrame({"src": texts, "tgt": texts, "origin": texts, "line": [1, 2]})

    def use():
        for measure in plugin_measures(params):
            measure.compute(pairs, None)
        count_lines(Outputs(texts, texts, texts, "fr"), plugin_metrics(params))

    with pytest.raises(UserError, match=re.escape(f"mine.py, {complaint}")):
        use()


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"plugins": ["absent.py"]}, "has absent.py, which is no file"),
        ({"filter.loose.max_shoutng": 2}, "max_shoutng is not a param"),
        ({"filter.strict.max_shouting": "two"}, "should be a valid number"),
        ({"plugins": [], "filter.strict.max_shouting": 2}, "max_shouting is not a param"),
    ],
)
def test_a_slip_in_a_plugins_params_is_named(params_with, changes, complaint):
    with pytest.raises(UserError, match=complaint):
        validate(params_with(MEASURE, **changes))


def test_all_that_a_plugin_imports_is_stamped(tmp_path, monkeypatch):
    files = {
        "rules/mine.py": HEAD
        + "import words.lists\n@measure\ndef one(pairs):\n    import late, lazy, polib\n",
        "rules/words/lists.py": "from deeper import stop",
        "rules/deeper/stop.py": "",
        "rules/lazy/__init__.py": "",
        "rules/lib/late.py": "",
        "rules/unused/other.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    params = Params(ROOT / "params.yaml").with_values({"plugins": ["rules/mine.py"]})
    assert set(PLUGINS.hashes(params)) == set(files) - {"rules/unused/other.py"}
    assert list(plugin_libraries(params)) == ["library polib"]
