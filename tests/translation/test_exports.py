"""An exported model gives the same results in the program that it was exported for."""

import shutil
from dataclasses import replace
from pathlib import Path

import ctranslate2
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub import ModelCard, constants
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tamis import api
from tamis.cli.main import app
from tamis.common.files import read_json, write_json
from tamis.errors import UserError
from tamis.lm.folder import load_language_model, save_language_model
from tamis.lm.neural import GptPredictor
from tamis.lm.stages.train import gpt_shape
from tamis.models.gpt import Gpt
from tamis.tokens.batches import pack
from tamis.translation.native.exports.ctranslate2 import write_ctranslate2
from tamis.translation.native.folder import load_model
from tests.support.toy import CPU, PARAMS, ROOT, encoded_pairs, toy_sentences

STORED = ROOT / "tests/stored"
ROTARY = STORED / "model-1"
MARIAN = STORED / "model-2"
LANGUAGE = STORED / "language-model-1"
TEXT = st.lists(
    st.sampled_from([*"a é猫▁.", "red", "cat", " sees", "</s>", "<0x41>", "  "]), min_size=1
)


def export(kind, model, out, *options):
    """Run `tamis export` in this format, and return the folder that it wrote."""
    done = CliRunner().invoke(
        app, ["export", "--format", kind, "--model", str(model), str(out), *options]
    )
    assert done.exit_code == 0, (done.stderr, done.exception)
    return out


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    return export("huggingface", MARIAN, tmp_path_factory.mktemp("marian"))


@pytest.fixture(scope="module")
def tokenizers(marian):
    """Return our tokenizer, and the one that `transformers` loads from its export."""
    return load_model(MARIAN, CPU).tokenizer, transformers.AutoTokenizer.from_pretrained(marian)


def our_scores(model):
    """Return the ids of a source and a target, and our log-probability of each target token."""
    source, target = model.tokenizer.encode(["red cat sees small dog", "red dog eats here"])
    batch = pack(encoded_pairs([source], [target]), np.arange(1), CPU)
    return source, target, pytest.approx((-model.network.token_losses(batch)).tolist(), abs=1e-3)


@pytest.mark.parametrize("folder", [ROTARY, MARIAN], ids=["rotary", "marian"])
def test_ctranslate2_scores_as_we_do(folder, tmp_path):
    model = load_model(folder, CPU)
    served = export("ctranslate2", folder, tmp_path / "out")
    source, target, ours = our_scores(model)
    source_pieces = [model.tokenizer.piece(piece) for piece in source[:-1]]
    target_pieces = [model.tokenizer.piece(piece) for piece in target[:-1]]
    [theirs] = ctranslate2.Translator(str(served)).score_batch([source_pieces], [target_pieces])
    assert theirs.log_probs == ours
    again = CliRunner().invoke(app, ["export", "--format", "ctranslate2", str(served)])
    assert "exists already" in again.stderr


def test_the_example_in_an_export_keeps_a_placeholder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(export("ctranslate2", ROTARY, tmp_path / "out"))
    example = Path("README.md").read_text().split("```")[1].removeprefix("python")
    defined = {}
    exec(example, defined)
    assert "%(name)s" in capsys.readouterr().out
    lines = ["red cat sees small dog", "RED DOG EATS <b>HERE</b>"]
    assert api.Preparation(".").translate(lines, defined["model"]) == lines
    with pytest.raises(UserError, match="must return as many"):
        api.Preparation(".").translate(lines, lambda _: [])


def test_quantizing_leaves_the_loaded_model_as_it_was(tmp_path):
    model = load_model(MARIAN, CPU)
    write_ctranslate2(model, tmp_path, "int8")
    torch.testing.assert_close(
        model.network.state_dict(), load_model(MARIAN, CPU).network.state_dict(), rtol=0, atol=0
    )


def test_transformers_scores_and_translates_as_we_do(marian, tokenizers):
    network, loading = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        marian, output_loading_info=True
    )
    assert not any(loading.values())
    source, target, ours = our_scores(load_model(MARIAN, CPU))
    logits = network(torch.tensor([source]), labels=torch.tensor([target])).logits[0]
    assert logits.log_softmax(-1)[range(len(target)), target].tolist() == ours
    sentences = toy_sentences(8, seed=3)
    _, tokenizer = tokenizers
    found = network.generate(**tokenizer(sentences, return_tensors="pt", padding=True), num_beams=1)
    expected = api.Translator(marian, beam=1).translate(sentences)
    assert tokenizer.batch_decode(found, skip_special_tokens=True) == expected
    assert expected == api.Translator(MARIAN, beam=1).translate(sentences)


@given(parts=TEXT)
def test_the_exported_tokenizer_cuts_as_ours_does(tokenizers, parts):
    ours, theirs = tokenizers
    text = "".join(parts)
    assert [theirs(text)["input_ids"]] == ours.encode([text])
    assert theirs.decode(ours.encode([text])[0], skip_special_tokens=True) == text


def test_a_marian_that_was_trained_on_elsewhere_is_refused(marian, tmp_path):
    path = shutil.copytree(marian, tmp_path / "tuned") / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    weights["model.encoder.layers.0.fc1.bias"] += 0.01
    safetensors.torch.save_file(weights, path)
    with pytest.raises(UserError, match="is damaged"):
        load_model(path.parent, CPU)
    config = path.with_name("config.json")
    write_json(config, read_json(config) | {"transformers_version": "5"})
    with pytest.raises(UserError, match="trained further"):
        load_model(path.parent, CPU)


def test_a_gpt_with_learned_positions_is_a_gpt2(tmp_path):
    model = load_language_model(LANGUAGE / "gpt")
    shape = replace(gpt_shape(PARAMS), width=16, layers=2, positions="learned")
    network = Gpt(shape, len(model.tokenizer.token_bytes)).eval()
    model = replace(model, predictor=GptPredictor(network, model.tokenizer.end, 7), lowercase=True)
    save_language_model(model, tmp_path / "ours")
    out = export("huggingface", tmp_path / "ours", tmp_path / "out")
    text = "Red cat\n sees été"
    ours = pytest.approx(model.predictor.score([model.encode(text)]), abs=1e-4)
    ids = transformers.AutoTokenizer.from_pretrained(out)(text, return_tensors="pt")["input_ids"]
    logits = transformers.AutoModelForCausalLM.from_pretrained(out)(ids).logits[0, :-1]
    assert logits.log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0].tolist() == ours
    back = load_language_model(out)
    assert (back.predictor.score([back.encode(text)]), back.predictor.stride) == (ours, 7)


def test_models_load_by_their_names_on_the_hub(tmp_path, monkeypatch):
    """They come from the Hub's own cache, since tests have no network."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    for name, model in (("copy", ROTARY), ("text", LANGUAGE), ("half", ROTARY)):
        repository = tmp_path / f"models--someone--{name}"
        export("huggingface", model, repository / "snapshots" / ("a" * 40))
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("a" * 40)
    assert (
        api.Translator("someone/copy").translate("red cat sees small dog")
        == "red cat sees small dog"
    )
    assert CliRunner().invoke(app, ["generate", "--model", "someone/text", "red"]).exit_code == 0
    next(tmp_path.glob("*half/snapshots/*/model.safetensors")).unlink()
    for name in ("someone/else", "someone/half"):
        with pytest.raises(UserError, match="cannot be had from the Hub"):
            api.Translator(name)
    with pytest.raises(UserError, match=r"models/finl/config\.json does not exist"):
        api.Translator("models/finl")


def test_the_card_tells_of_the_run_that_made_the_model_and_of_no_other(project):
    project.run("tamis", "export", "--format", "huggingface", "hub")
    card = ModelCard.load(project.root / "hub/README.md")
    scores = project.metrics("eval")
    assert card.data.language == ["en", "fr"]
    assert f"| {scores['test']['bleu']:.2f} | {scores['test']['chrf']:.2f} |" in card.text
    assert scores["signature"]["bleu"].replace("|", r"\|") in card.text
    assert project.run("git", "rev-parse", "HEAD").strip() in card.text
    assert "`dropped.length_ratio`" in card.text
    assert "| `corpus.files.train` | `train` |" in card.text
    assert "my corpus" not in card.text
    said = project.run("tamis", "export", "--format", "huggingface", "--model", ROTARY, "other")
    assert "no scores" in said
    assert "bleu" not in (project.root / "other/README.md").read_text()
