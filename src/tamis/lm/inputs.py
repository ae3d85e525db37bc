"""Find the user's input files for the language-model pipeline, which the stage `source` hashes."""

from pathlib import Path

from tamis.lm.folder import find_language_model
from tamis.lm.settings import TEXT_SOURCE_KINDS, TextCorpusSettings, TextSource
from tamis.lm.texts import text_files
from tamis.lm.tokenizer import tokenizer_path
from tamis.models.folder import CONFIG, WEIGHTS
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files, ready_tokenizer
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root


def text_source(params: Params) -> TextSource:
    """Return the settings of the text that `lm.corpus.preset` chooses."""
    preset = params.get("lm.corpus", TextCorpusSettings).preset
    return params.get(f"lm.corpus.{preset}", TEXT_SOURCE_KINDS[preset])


def parent_folder(params: Params) -> Path | None:
    """Return the folder of the GPT that is to be fine-tuned, or None to train from scratch."""
    name = params.get("lm.gpt.init", str | None)
    return find_language_model(name, project_root()) if name else None


def _text_files(params: Params) -> Files:
    return text_files(text_source(params), project_root())


def _parent_files(params: Params) -> Files:
    return model_files(params, "lm.gpt.init", parent_folder(params), (CONFIG, WEIGHTS))


def _tokenizer_files(params: Params) -> Files:
    """Return the file of a ready tokenizer, if one is to be used instead of fitting one.

    It is the tokenizer of the GPT that is fine-tuned, or the file in `lm.tokenizer.file`.
    """
    parent = parent_folder(params)
    of_parent = tokenizer_path(parent) if parent else None
    return ready_tokenizer(params, "lm.tokenizer.file", "lm.gpt.init", of_parent)


TEXTS = Input(layout.LM.stamp("user-files"), _text_files)
PARENT = Input(layout.LM.stamp("parent"), _parent_files)
READY_TOKENIZER = Input(layout.LM.stamp("ready-tokenizer"), _tokenizer_files)
