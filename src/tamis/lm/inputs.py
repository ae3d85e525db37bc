"""What a user brings to the language-model pipeline."""

from pathlib import Path

from tamis.lm.folder import locate
from tamis.lm.settings import TEXT_SOURCE_KINDS, TextCorpusSettings, TextSource
from tamis.lm.texts import text_files
from tamis.lm.tokenizer import tokenizer_path
from tamis.models.folder import CONFIG, WEIGHTS
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files, ready_tokenizer
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root


def text_source(params: Params) -> TextSource:
    preset = params.get("lm.corpus", TextCorpusSettings).preset
    return params.get(f"lm.corpus.{preset}", TEXT_SOURCE_KINDS[preset])


def parent_folder(params: Params) -> Path | None:
    """Of the GPT that is to be fine-tuned."""
    name = params.get("lm.gpt.init", str | None)
    return locate(name, project_root()) if name else None


def _parent(params: Params) -> Files:
    return model_files(params, "lm.gpt.init", parent_folder(params), (CONFIG, WEIGHTS))


def _tokenizer(params: Params) -> Files:
    of_parent = tokenizer_path(folder) if (folder := parent_folder(params)) else None
    return ready_tokenizer(params, "lm.tokenizer.file", "lm.gpt.init", of_parent)


TEXTS = Input(
    layout.LM.stamp("user-files"), lambda params: text_files(text_source(params), project_root())
)
PARENT = Input(layout.LM.stamp("parent"), _parent)
READY_TOKENIZER = Input(layout.LM.stamp("ready-tokenizer"), _tokenizer)
