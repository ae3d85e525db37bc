"""Promises that the repository makes about itself."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from toy import CPU, ROOT, texts

from tamis.corpus.tables import read_table
from tamis.decoding.settings import GREEDY
from tamis.decoding.translate import LineTranslator
from tamis.language.folder import load_language_model
from tamis.model_folder import load_model
from tamis.pipeline.stamps import code_stamp

PARTS = [
    "corpus",
    "tokens",
    "models",
    "model_config",
    "model_folder",
    "hub_models",
    "language",
    "decoding",
    "evaluation",
    "export",
]
PARTS += ["cleaning", "training", "pipeline", "experiments", "api", "cli"]
STORED = Path(__file__).parent / "stored"
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def rank(module):
    part = [*module.split("."), ""][1]
    return PARTS.index(part) if part in PARTS else -1


def test_a_part_imports_only_the_parts_above_it():
    for path in set((ROOT / "src/tamis").rglob("*.py")) - {ROOT / "src/tamis/__main__.py"}:
        module = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        assert [name for name in code_stamp(path) if rank(name) > rank(module)] == [], module


def test_training_needs_none_of_the_corpus_libraries():
    code = "import sys, tamis.training.translation, tamis.training.selection; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pyarrow", "pydantic", "datasets", "dvc", "ruamel"} & set(loaded)


def test_every_param_is_in_the_manual():
    def names(tree):
        for name, value in tree.items():
            yield from names(value) if isinstance(value, dict) else [name]

    text = (ROOT / "docs/params.md").read_text() + (ROOT / "docs/filters.md").read_text()
    documented = set(re.findall(r"(\w+)`", text))
    assert set(names(YAML(typ="safe").load(ROOT / "params.yaml"))) - documented == set()


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_in_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target).read_text(errors="replace")  # it may be a picture
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["model-1", "model-2"])
def test_a_stored_model_still_translates(name):
    translator = LineTranslator(load_model(STORED / name, CPU), GREEDY)
    assert translator.translate(["red cat sees small dog"])[0].text == "red cat sees small dog"


def test_a_table_of_format_1_still_opens():
    table = read_table(STORED / "table-1.parquet")
    assert texts(table) == [("summer", "été"), ("cat", "猫")]
    assert table.select("origin", "line").rows() == [("mine", 1), ("mine", 3)]


def test_language_models_of_format_1_still_score_as_they_did():
    for part, nats in {
        "ngram": -17.922,
        "neural_ngram": -89.778,
        "gpt": -92.679,
        ".": -28.543,
    }.items():
        model = load_language_model(STORED / "language-model-1" / part)
        scores = model.predictor.score([model.encode("Red cat sees small dog")])
        assert scores.sum() == pytest.approx(nats, abs=0.002)
