"""Promises that the repository makes about itself."""

import ast
import fnmatch
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from ruamel.yaml import YAML

from tamis.common.files import flatten
from tamis.common.settings import Affects
from tamis.corpus.overlap import key_hashes
from tamis.corpus.tables import read_table
from tamis.lm.folder import load_language_model
from tamis.pipeline import layout
from tamis.pipeline.ownership import declared_outputs
from tamis.project.schema import affects, schema
from tamis.project.template import template_files
from tamis.translation.native.folder import load_model
from tamis.translation.native.seen_sentences import is_of_model, read_hashes
from tests.support.toy import CPU, PARAMS, ROOT, texts, translated

STORED = Path(__file__).parent / "stored"
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts): path
    for path in (ROOT / "src/tamis").rglob("*.py")
    if path.stem != "__main__"
}


def imports_of(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            names = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            yield from names & MODULES.keys()


def parts_in_the_manual():
    """Each part of the layout in its order, with the folders that are listed inside it."""
    page = (ROOT / "docs/architecture.md").read_text().partition("src/tamis/\n")[2]
    rows = re.findall(r"^  (\w+)(?:/|\.py)(.*)", page.partition("```")[0], re.MULTILINE)
    return {part: set(re.findall(r"(\w+)/", description)) for part, description in rows}


def test_the_manual_shows_every_folder_of_the_library_and_the_tests_have_the_same():
    folders = {name.split(".")[1]: set() for name in MODULES if name != "tamis.__init__"}
    for _, part, *inner in (name.split(".") for name in MODULES):
        if len(inner) > 1:
            folders[part].add(inner[0])
    assert parts_in_the_manual() == folders
    of_tests = {path.parent.name for path in (ROOT / "tests").glob("*/*.py")}
    assert of_tests - folders.keys() == {"end_to_end", "support"}


def test_a_part_imports_only_the_parts_above_it_in_the_manual():
    parts = list(parts_in_the_manual())
    for module in MODULES:
        for imported in imports_of(module):
            user, used = (name.split(".")[1] for name in (module, imported))
            assert parts.index(used) <= parts.index(user), f"{module} imports {imported}"
            assert {user, used} != {"translation", "lm"}, f"{module} imports {imported}"


def test_no_imports_go_in_a_circle():
    assert len(list(TopologicalSorter({m: imports_of(m) for m in MODULES}).static_order())) > 100


def test_training_needs_none_of_the_corpus_libraries():
    code = "import sys, tamis.translation.native.task, tamis.lm.task; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pyarrow", "pydantic", "datasets", "dvc", "ruamel"} & set(loaded)


def explained_params():
    """The keys of params.yaml that have a comment beside them or just above them."""
    lines = (ROOT / "params.yaml").read_text().splitlines()
    path = []
    for above, line in pairwise(lines):
        if found := re.match(r"( *)(\w+):", line):
            path[len(found[1]) // 2 :] = [found[2]]
            if " # " in line or re.match(r" *# \w", above):
                yield ".".join(path)


def test_params_yaml_explains_every_param():
    """Of the presets in a section, one is enough."""
    keys = {key for key in schema() if key and not any(k.startswith(f"{key}.") for k in schema())}
    like_others = ("corpus.wmt", "corpus.opus100", "lm.corpus.shake", "lm.corpus.wiki")
    like_others += ("lm.neural_ngram.train.muon.", "lm.gpt.train.")
    explained = list(explained_params())
    unexplained = [key for key in keys if not fnmatch.filter(explained, key)]
    assert [key for key in unexplained if not key.startswith(like_others)] == []


def test_params_yaml_opens_with_a_dozen_keys_that_are_not_marked_as_advanced():
    opening = (ROOT / "params.yaml").read_text().partition("\nseed:")[0]
    listed = re.findall(r"^#   (\S+(?:, \S+)?)  ", opening, re.MULTILINE)
    common = {key for keys in listed for key in keys.split(", ")}
    assert len(common) == 12
    basic = (ROOT / "params.yaml").read_text().partition("# Advanced: everything")[0]
    basic = re.sub(r"^( +)# --- Advanced ---\n(\1.*\n)*", "", basic, flags=re.MULTILINE)
    assert flatten(YAML(typ="safe").load(basic)).keys() == common


def test_the_outputs_in_dvc_yaml_are_those_of_the_layout():
    values = [value for name, value in vars(layout).items() if name.isupper()]
    values += [path for value in values if isinstance(value, dict) for path in value.values()]
    places = {value for value in values if isinstance(value, Path)}
    places |= {pipeline.stamps for pipeline in layout.PIPELINES.values()}
    outputs = {
        output
        for pipeline in layout.PIPELINES.values()
        for paths in declared_outputs(template_files()[str(pipeline.file)]).values()
        for output in map(Path, paths)
    }
    assert {path.parent for path in outputs - places} <= places, "a folder for each model"
    others = {layout.PARAMS, layout.DRAWS, layout.LOGS, layout.STUDIES}
    assert places - outputs - {path.parent for path in outputs} == others


def test_train_depends_on_each_of_its_params_that_can_change_the_model():
    declared = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]["train"]["params"]
    sections = tuple(key.partition(".$")[0] + "." for key in declared)
    for key in flatten({"train": PARAMS.tree["train"]}):
        assert f"{key}.".startswith(sections) != affects(key, Affects.SPEED), key


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_in_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target).read_text(errors="replace")  # it may be a picture
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["model-1", "model-2", "model-3", "model-4"])
def test_a_stored_model_still_translates(name):
    [found] = translated(load_model(STORED / name, CPU), ["red cat sees small dog"])
    assert found.text == "red cat sees small dog"


def test_a_table_of_format_1_still_opens():
    table = read_table(STORED / "table-1.parquet")
    assert texts(table) == [("summer", "été"), ("cat", "猫")]
    assert table.select("origin", "line").rows() == [("mine", 1), ("mine", 3)]


def test_stored_hashes_still_know_their_model_and_its_sentences():
    path, pairs = STORED / "model-3.hashes", pl.DataFrame({"src": ["red cat 7"], "tgt": ["Été !"]})
    assert is_of_model(path, STORED / "model-3/model.safetensors")
    assert sorted(key_hashes(pairs)) == read_hashes(path).tolist()


@pytest.mark.parametrize("name", ["language-model-1", "language-model-2"])
def test_stored_language_models_still_score_as_they_did(name):
    for part, nats in {
        "ngram": -17.922,
        "neural_ngram": -89.778,
        "gpt": -92.679,
        ".": -28.543,
    }.items():
        model = load_language_model(STORED / name / part)
        scores = model.predictor.score([model.encode("Red cat sees small dog")])
        assert scores.sum() == pytest.approx(nats, abs=0.002)
