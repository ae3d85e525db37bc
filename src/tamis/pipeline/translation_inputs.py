"""What a user brings to the translation pipeline, by the name of its stamp."""

import shutil
from collections.abc import Callable
from pathlib import Path

from tamis.corpus.paths import user_files
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings
from tamis.model_config import MODEL_FILES, TOKENIZER, WEIGHTS
from tamis.pipeline.inputs import Files, check_unchanged
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.pipeline.stamps import STAMPS
from tamis.progress import say
from tamis.seen_sentences import hashes_path, is_of_model
from tamis.storage import resolve


def corpus_files(params: Params) -> Files:
    corpus = params.get("corpus", CorpusSettings)
    return user_files(params.preset("corpus", SOURCE_KINDS[corpus.preset]), corpus, project_root())


def _named_file(params: Params, key: str) -> Path | None:
    if not (name := params.get(key, str | None)):
        return None
    if not (path := resolve(name, project_root())).is_file():
        raise params.error(key, f"names no file. Relative paths start at {project_root()}")
    return path


def in_domain_text(params: Params) -> Files:
    return {"in-domain text": path} if (path := _named_file(params, "score.in_domain")) else {}


def parent_folder(params: Params) -> Path | None:
    name = params.get("train.init", str | None)
    return resolve(name, project_root()).resolve() if name else None


def parent_model(params: Params) -> Files:
    if not (folder := parent_folder(params)):
        return {}
    for name in MODEL_FILES:
        if not (folder / name).is_file():
            raise params.error("train.init", f"must be a model folder, but {folder} has no {name}")
    return {name: folder / name for name in MODEL_FILES}


def parent_sentences(params: Params) -> Files:
    folder = parent_folder(params)
    is_known = folder and is_of_model(hashes_path(folder), folder / WEIGHTS)
    return {"the parent's sentences": hashes_path(folder)} if folder and is_known else {}


def keep_parent_sentences(params: Params, final: Path) -> None:
    """A parent that was copied from the last run gets its hashes, before they are replaced."""
    folder, hashes = parent_folder(params), hashes_path(final)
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


def ready_tokenizer(params: Params) -> Files:
    """The file to use instead of fitting one: that of the parent, or `tokenizer.file`."""
    folder, path = parent_folder(params), _named_file(params, "tokenizer.file")
    if folder and path:
        raise params.error("tokenizer.file", "must be empty, since train.init brings its own")
    path = folder / TOKENIZER if folder else path
    return {"ready tokenizer": path} if path else {}


INPUTS: dict[str, Callable[[Params], Files]] = {
    "user-files": corpus_files,
    "in-domain": in_domain_text,
    "parent": parent_model,
    "parent-sentences": parent_sentences,
    "ready-tokenizer": ready_tokenizer,
}


def stamped(params: Params, name: str) -> Path | None:
    """The first of these files, if there is one and all are still what DVC will record."""
    files = INPUTS[name](params)
    check_unchanged(files, STAMPS / f"{name}.json")
    return next(iter(files.values()), None)
