"""What a user brings to the translation pipeline."""

import shutil
from pathlib import Path

from tamis.common.files import resolve
from tamis.common.progress import say
from tamis.corpus.paths import user_files
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.models.folder import MODEL_FILES, WEIGHTS
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files, named_file, ready_tokenizer
from tamis.pipeline.layout import hashes_path
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.seen_sentences import is_of_model


def corpus_files(params: Params) -> Files:
    corpus = params.get("corpus", CorpusSettings)
    return user_files(params.preset("corpus", SOURCE_KINDS[corpus.preset]), corpus, project_root())


def parent_folder(params: Params) -> Path | None:
    name = params.get("train.init", str | None)
    return resolve(name, project_root()).resolve() if name else None


def in_domain_text(params: Params) -> Files:
    return {"in-domain text": path} if (path := named_file(params, "score.in_domain")) else {}


def parent_model(params: Params) -> Files:
    return model_files(params, "train.init", parent_folder(params), MODEL_FILES)


def _tokenizer(params: Params) -> Files:
    of_parent = parent_model(params).get(TOKENIZER)
    return ready_tokenizer(params, "tokenizer.file", "train.init", of_parent)


def parent_sentences(params: Params) -> Files:
    folder = parent_folder(params)
    is_known = folder and is_of_model(hashes_path(folder), folder / WEIGHTS)
    return {"the parent's sentences": hashes_path(folder)} if folder and is_known else {}


def keep_parent_sentences(params: Params) -> None:
    """A parent that was copied from the last run gets its hashes, before they are replaced."""
    folder, hashes = parent_folder(params), project_root() / layout.SEEN_SENTENCES
    if not folder or parent_sentences(params):
        return
    if is_of_model(hashes, folder / WEIGHTS) and not hashes_path(folder).exists():
        shutil.copyfile(hashes, hashes_path(folder))
        say(f"Copied the hashes of the parent's training sentences to {hashes_path(folder)}")
    else:
        say(
            "Note: whether train.init was trained on your test sets is not known, since "
            f"{hashes_path(folder)} is missing or belongs to another model."
        )


CORPUS_FILES = Input(layout.TRANSLATION.stamp("user-files"), corpus_files)
IN_DOMAIN = Input(layout.TRANSLATION.stamp("in-domain"), in_domain_text)
PARENT = Input(layout.TRANSLATION.stamp("parent"), parent_model)
PARENT_SENTENCES = Input(layout.TRANSLATION.stamp("parent-sentences"), parent_sentences)
READY_TOKENIZER = Input(layout.TRANSLATION.stamp("ready-tokenizer"), _tokenizer)
