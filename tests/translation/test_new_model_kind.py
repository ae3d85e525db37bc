"""A new kind of model takes one file and one line, and everything that translates then works.

The two classes here are that file. The fixture `folder` adds the line to `loading.KINDS`.
"""

import json
import math
from dataclasses import replace

import polib
import pytest
from typer.testing import CliRunner

from tamis import api
from tamis.cli.main import app
from tamis.corpus.origins import Origins
from tamis.corpus.tables import make_pairs, read_table, write_table
from tamis.decoding.settings import GREEDY, BeamSettings
from tamis.translation import loading
from tamis.translation.model import (
    Candidate,
    Likelihood,
    ModelFacts,
    ModelKind,
    TranslationModel,
    ignore_progress,
)
from tamis.translation.scoring import TextPairs, translate_set, with_likelihood
from tamis.translation.synthetic import settings as synthetic
from tamis.translation.synthetic.teachers import scores_and_speeds
from tamis.translation.synthetic.translating import TableTranslator, translate_tables
from tests.support.toy import FRENCH, PARAMS, ROOT, toy_pairs

DICTIONARY = "dictionary.json"
# A word of a target costs these nats, by whether the dictionary's own translation has it.
EXPECTED_NATS = 0.1
UNEXPECTED_NATS = 5.0


class DictionaryModel(TranslationModel):
    """This model translates word for word, and drops unknown words. It has no tokenizer."""

    def __init__(self, src, tgt, words):
        super().__init__(ModelFacts(src, tgt, max_source_tokens=200))
        self.words = words

    def generate(self, requests, on_progress=ignore_progress):
        texts = [" ".join(self._translated_words(request)) for request in requests]
        return [
            [Candidate(text, -nats, tokens, score=-nats)] * (request.n_best if request.seed else 1)
            for request, text, (nats, tokens) in zip(
                requests, texts, self.score(requests, texts), strict=True
            )
        ]

    def score(self, requests, targets):
        likelihoods = []
        for request, target in zip(requests, targets, strict=True):
            expected = self._translated_words(request)
            words = target.split()
            nats = sum(EXPECTED_NATS if word in expected else UNEXPECTED_NATS for word in words)
            likelihoods.append(Likelihood(nats + EXPECTED_NATS, tokens=len(words) + 1))
        return likelihoods

    def _translated_words(self, request):
        return [self.words[word] for word in request.text.lower().split() if word in self.words]


class DictionaryKind(ModelKind):
    def recognises(self, folder):
        return (folder / DICTIONARY).is_file()

    def load(self, folders, device, tgt):
        [folder] = folders
        return DictionaryModel(**json.loads((folder / DICTIONARY).read_text()))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Add the new kind, and return the folder of a model of that kind."""
    monkeypatch.setattr(loading, "KINDS", [DictionaryKind(), *loading.KINDS])
    folder = tmp_path / "dictionary"
    folder.mkdir()
    (folder / DICTIONARY).write_text(json.dumps({"src": "en", "tgt": "fr", "words": FRENCH}))
    return folder


@pytest.fixture
def pairs():
    sources, references = zip(*toy_pairs(20), strict=True)
    return TextPairs.of_texts(sources, references)


def test_the_api_translates_and_gives_details(folder):
    translator = api.Translator(folder)
    assert (translator.src, translator.tgt) == ("en", "fr")
    assert translator.translate(["  red cat", "", "RED CAT"]) == ["  rouge chat", "", "ROUGE CHAT"]
    [details] = translator.details("cat sees dog", n_best=2)
    assert (details.text, details.warnings, details.alternatives) == ("chat voit chien", (), ())
    assert details.confidence == round(math.exp(-EXPECTED_NATS), 4)
    [sample] = translator.details("cat", n_best=2, sample=True, seed=1)
    assert [other.text for other in sample.alternatives] == ["chat"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("cat sees %s here", "chat voit %s ici"),
        ("%(a_long_name)s eats bread", "%(a_long_name)s mange pain"),
        ("cat <b>sees</b> dog", "chat <b>voit</b> chien"),
        ("cat sees 37 dog", "chat voit 37 chien"),
    ],
)
def test_placeholders_tags_and_numbers_are_kept_although_the_model_drops_them(
    folder, source, expected
):
    assert api.Translator(folder).translate(source) == expected


def test_a_glossary_is_applied(folder):
    translator = api.Translator(folder, glossary={"lynx": "loup-cervier"})
    [details] = translator.details("lynx sees cat")
    assert (details.text, details.warnings) == ("loup-cervier voit chat", ("placement",))


def test_a_po_file_is_filled(folder, tmp_path):
    (tmp_path / "app.pot").write_text('msgid "cat sees %s"\nmsgstr ""\n')
    assert api.Translator(folder).fill(tmp_path / "app.pot", tmp_path / "fr.po") == 1
    [entry] = polib.pofile(str(tmp_path / "fr.po"))
    assert entry.msgstr == "chat voit %s"


def test_the_command_translates_a_file(folder, tmp_path):
    (tmp_path / "input").write_text("red cat\n\ndog eats %s\n")
    done = CliRunner().invoke(app, ["translate", "--model", str(folder), str(tmp_path / "input")])
    assert (done.exit_code, done.stdout) == (0, "rouge chat\n\nchien mange %s\n")


def test_a_set_is_translated_and_its_references_are_scored(folder, pairs):
    model = loading.load_translation_model([folder])
    outputs = translate_set(model, pairs, GREEDY)
    assert (outputs.translations, outputs.language) == (pairs.references, "fr")

    scored = with_likelihood(outputs, model, pairs)
    assert scored.tokens == [len(reference.split()) + 1 for reference in pairs.references]
    bits_per_token = EXPECTED_NATS / math.log(2)
    assert scored.bits == pytest.approx([tokens * bits_per_token for tokens in scored.tokens])
    mismatched = replace(pairs, references=pairs.references[::-1])
    assert sum(with_likelihood(outputs, model, mismatched).bits) > 10 * sum(scored.bits)


def test_as_a_teacher_it_translates_a_table_and_is_scored_and_timed(folder, pairs, tmp_path):
    write_table(tmp_path / "kept", [make_pairs(pairs.sources, pairs.sources, "toy")])
    teacher = TableTranslator([folder], "fr", "cpu", Origins(), BeamSettings(2, 1.0))
    translate_tables([tmp_path / "kept"], "tgt", teacher, tmp_path / "distilled")
    assert read_table(tmp_path / "distilled")["tgt"].to_list() == pairs.references

    model = loading.load_translation_model([folder])
    figures = scores_and_speeds(model, pairs, translate_set(model, pairs, GREEDY))
    assert list(figures) == ["beam", "greedy"]  # it does not count its parameters
    for of_search in figures.values():
        assert (of_search["bleu"], of_search["chrf"]) == (100, 100)
        assert of_search["seconds"] >= 0


def test_the_pipeline_watches_its_files_and_checks_its_direction(folder):
    as_teacher = PARAMS.with_values({"synthetic.teacher": str(folder)})
    synthetic.check_directions(as_teacher)
    assert list(synthetic.TEACHERS.find(as_teacher).values()) == [folder / DICTIONARY]
    with pytest.raises(api.UserError, match=r"translates en to fr\. Name one for en to de"):
        synthetic.check_directions(as_teacher.with_values({"corpus.tgt": "de"}))


def test_native_models_still_load_but_form_no_ensemble_with_it(folder):
    native = ROOT / "tests/stored/model-1"
    assert api.Translator(native).translate("red cat sees small dog") == "red cat sees small dog"
    with pytest.raises(api.UserError, match="another kind of model"):
        api.Translator([folder, native])
