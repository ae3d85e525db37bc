"""A Marian model that `transformers` itself makes gives that library's results in Tamis."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import sentencepiece
import torch
import transformers

from tamis import api
from tamis.corpus.origins import Origins
from tamis.corpus.tables import make_pairs, write_table
from tamis.tokens.arrays import EncodedPairs
from tamis.tokens.batches import pack
from tamis.tokens.imported import load_tokenizer
from tamis.translation.native.config import read_config
from tamis.translation.native.encoding import encode_tables
from tamis.translation.native.folder import load_model
from tests.support.toy import CPU, encoded_pairs, toy_pairs

PAIRS = toy_pairs(600)
pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


def make_marian(folder, steps, languages=("en", "fr"), tags=(), **options):
    """Train a tiny Marian model for so many steps, and save it as OPUS-MT's models are saved.

    `tags` are its target languages, if it has several. `options` go into its config.
    """
    folder.mkdir(parents=True)
    vocabulary = {"</s>": 0, "<unk>": 1}
    for name, texts in zip(("source", "target"), zip(*PAIRS, strict=True), strict=True):
        with (folder / f"{name}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=file,
                vocab_size=40,
                hard_vocab_limit=False,
                minloglevel=2,
            )
        pieces = sentencepiece.SentencePieceProcessor(str(folder / f"{name}.spm"))
        for number in range(3, len(pieces)):
            vocabulary.setdefault(pieces.id_to_piece(number), len(vocabulary))
    for tag in tags:
        vocabulary[f">>{tag}<<"] = len(vocabulary)
    pad = vocabulary.setdefault("<pad>", len(vocabulary))
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    tokenizer = transformers.MarianTokenizer(
        *files, source_lang=languages[0], target_lang=languages[1]
    )
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    config = transformers.MarianConfig(
        vocab_size=len(vocabulary),
        d_model=32,
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        dropout=0.0,
        **options,
    )
    torch.manual_seed(0)
    network = transformers.MarianMTModel(config)
    network.final_logits_bias.normal_()
    optimizer = torch.optim.Adam(network.parameters(), 0.005)
    for step in range(steps):
        sources, targets = zip(*PAIRS[step * 20 % 600 :][:20], strict=True)
        batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == pad] = -100
        network(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.fixture(scope="module")
def public(made_once):
    return made_once(
        "marian", lambda f: make_marian(f, 250, activation_function="swish", scale_embedding=True)
    )


def theirs(folder):
    """Return the network and the tokenizer as `transformers` loads them."""
    network = transformers.MarianMTModel.from_pretrained(folder)
    return network, transformers.MarianTokenizer.from_pretrained(folder)


@pytest.mark.parametrize(
    ("activation", "is_scaled"), [("swish", True), ("gelu", False), ("relu", True)]
)
def test_the_probabilities_are_those_of_transformers(tmp_path, activation, is_scaled):
    folder = tmp_path / "m"
    make_marian(folder, 5, activation_function=activation, scale_embedding=is_scaled)
    network, tokenizer = theirs(folder)
    model = load_model(folder, CPU)
    src, tgt = PAIRS[0]
    batch = tokenizer([src], text_target=[tgt], return_tensors="pt")
    expected = -network(**batch).logits[0].log_softmax(-1).gather(1, batch["labels"].T)[:, 0]
    pairs = encoded_pairs(model.tokenizer.encode([src]), model.tokenizer.for_targets.encode([tgt]))
    found = model.network.token_losses(pack(pairs, np.arange(1), CPU))
    assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_greedy_translations_are_those_of_transformers(public):
    network, tokenizer = theirs(public)
    sources = [src for src, _ in toy_pairs(100, seed=4)]
    found = network.generate(
        **tokenizer(sources, padding=True, return_tensors="pt"), num_beams=1, max_length=99
    )
    expected = tokenizer.batch_decode(found, skip_special_tokens=True)
    assert len(set(expected)) > 50
    ours = api.Translator(public, beam=1).details(sources)
    ended = [
        (one.text, other)
        for one, other in zip(ours, expected, strict=True)
        if "cut" not in one.warnings
    ]
    assert len(ended) > 80
    assert all(one == other for one, other in ended)


class Trap:
    """Unpickling this prints a line, which shows whether a pickle's code is run."""

    def __reduce__(self):
        return print, ("code ran",)


def test_a_pickle_gives_its_weights_and_runs_no_code(public, tmp_path, capsys):
    folder = shutil.copytree(public, tmp_path / "old")
    (folder / "model.safetensors").unlink()
    torch.save(theirs(public)[0].state_dict(), folder / "pytorch_model.bin")
    torch.testing.assert_close(*(load_model(f, CPU).network.state_dict() for f in (public, folder)))
    torch.save({"model.shared.weight": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(api.UserError, match="more than weights"):
        load_model(folder, CPU)
    assert "code ran" not in capsys.readouterr().out


def test_a_public_model_is_fine_tuned_whatever_the_preset(public, project):
    project.set({"train.init": str(public), "train.max_tokens": 12_000, "decode.beam": 1})
    project.set({"train.imported_rate": 0.001})
    assert "training data of train.init is unknown" in project.run("dvc", "repro")
    scores = project.metrics("eval")
    assert scores["test"]["bits_per_byte"] < scores["before"]["test"]["bits_per_byte"]
    assert "so is any leak" in project.run("tamis", "summary")
    source = pl.read_parquet(project.root / "data/raw/test.parquet")["src"][0]
    written = (project.root / "models/translations/test.txt").read_text().splitlines()[0]
    assert api.Translator(project.root / "models/final").details(source)[0].text == written


@pytest.fixture(scope="module")
def multilingual(made_once):
    tags = ("fra", "spa", "cmn_Hant", "cmn_Hans", "por", "pt_BR")
    return made_once("group", lambda folder: make_marian(folder, 1, ("eng", "mul"), tags))


@pytest.mark.parametrize(
    ("tgt", "tag"),
    [
        ("fr", "fra"),
        ("es-MX", "spa"),
        ("zh", "cmn_Hans"),
        ("zh-TW", "cmn_Hant"),
        ("pt-BR", "pt_BR"),
    ],
)
def test_the_target_language_chooses_the_piece_in_training_too(multilingual, tmp_path, tgt, tag):
    model = load_model(multilingual, CPU, tgt)
    assert (model.config.src, model.config.facts.translates("en", tgt)) == ("en", True)
    tokenizer = load_tokenizer(model.tokenizer.serialized)  # as a fine-tuned model stores it
    write_table(tmp_path / "pairs", [make_pairs(["cat"], ["chat"], "a")])
    encode_tables([tmp_path / "pairs"], tokenizer, Origins(), tmp_path, "train")
    first = EncodedPairs.open(tmp_path, "train").src.ids[0], tokenizer.tag([], None)[0]
    assert [tokenizer.piece(piece) for piece in first] == [f">>{tag}<<"] * 2


def test_a_model_of_several_languages_never_goes_without_one(multilingual, tmp_path):
    assert not read_config(multilingual, "de").facts.translates("en", "de")
    translator = api.Translator(multilingual, beam=1)
    with pytest.raises(api.UserError, match="Choose one with --domain: cmn_Hans"):
        translator.translate("cat")
    (tmp_path / "a.pot").write_text('msgid "12"\nmsgstr ""\n')
    translator.fill(tmp_path / "a.pot", tmp_path / "es.po", "spa")
    assert "Language: es\\n" in (tmp_path / "es.po").read_text()


def test_a_group_of_sources_is_accepted_and_a_sign_is_made_plain_only_if_it_is_unknown(tmp_path):
    make_marian(tmp_path / "m", 1, ("roa", "fra"))
    path = tmp_path / "m/vocab.json"
    vocabulary = json.loads(path.read_text())
    path.write_text(json.dumps({**vocabulary, "'": 0, '"': 0, "“": 0}))
    model = load_model(tmp_path / "m", CPU)
    assert model.config.facts.translates("it", "fr") is True
    assert model.config.facts.translates("it", "de") is False
    [ids] = model.tokenizer.encode(["cat’s “dog”"])
    assert model.tokenizer.decode(ids) == "cat's “dog\""
