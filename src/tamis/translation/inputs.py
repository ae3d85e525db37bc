"""What a user brings to the translation pipeline."""

import shutil
from pathlib import Path

from tamis.common.progress import say
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import (
    SOURCE_KINDS,
    CorpusSettings,
    Entries,
    FilesSource,
    ReadingSettings,
    as_entries,
)
from tamis.corpus.sources.paths import CorpusFiles, find_files, user_files
from tamis.models.folder import WEIGHTS
from tamis.models.hub import find_folder
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files, named_file, ready_tokenizer
from tamis.pipeline.layout import hashes_path
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.text.languages import Languages
from tamis.tokens.imported import SOURCE_PIECES, TARGET_PIECES, VOCABULARY
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.native.imported import files_of
from tamis.translation.native.seen_sentences import is_of_model
from tamis.translation.synthetic.settings import model_folders


def corpus_files(params: Params) -> Files:
    corpus = params.get("corpus", CorpusSettings)
    return user_files(params.preset("corpus", SOURCE_KINDS[corpus.preset]), corpus, project_root())


def parent_folder(params: Params) -> Path | None:
    name = params.get("train.init", str | None)
    return find_folder(name, project_root()).resolve() if name else None


def in_domain_text(params: Params) -> Files:
    return {"in-domain text": path} if (path := named_file(params, "score.in_domain")) else {}


def trusted_corpora(params: Params) -> list[tuple[CorpusFiles, Reading]]:
    languages, entries = (
        params.get("corpus", Languages),
        as_entries(params.get("score.trusted", Entries)),
    )
    return [
        (
            find_files(entry.path, languages, project_root(), "score.trusted"),
            Reading(languages, entry.reading(ReadingSettings())),
        )
        for entry in entries
    ]


def _trusted_files(params: Params) -> Files:
    corpora = enumerate(trusted_corpora(params), 1)
    return {
        name: path
        for n, (files, _) in corpora
        for name, path in files.by_role(f"trusted {n}").items()
    }


def _overrides(params: Params) -> Files:
    return {"overrides": path} if (path := named_file(params, "filter.overrides")) else {}


def own_filters(params: Params) -> dict[str, str]:
    """The presets that training corpora name, by the corpus."""
    is_used = params.get("corpus.preset", str) == "files"
    entries = as_entries(params.get("corpus.files", FilesSource).train) if is_used else []
    return {entry.path: entry.filter for entry in entries if entry.filter}


def parent_model(params: Params) -> Files:
    folder = parent_folder(params)
    return model_files(params, "train.init", folder, files_of(folder) if folder else ())


def _tokenizer(params: Params) -> Files:
    files = parent_model(params)
    ready = ready_tokenizer(
        params, "tokenizer.file", "train.init", files.get(TOKENIZER) or files.get(VOCABULARY)
    )
    return {
        **ready,
        **{name: files[name] for name in (SOURCE_PIECES, TARGET_PIECES) if name in files},
    }


def contributing_models(params: Params) -> dict[str, list[Path]]:
    """Return the ready models that a run learns from: its parent, reverse model and teachers."""
    parent = parent_folder(params)
    makers = {role: model_folders(params, role) for role in ("model", "teacher")}
    return {"parent": [parent] if parent else [], **makers}


def known_hashes(folder: Path) -> Path | None:
    """Return the file with the hashes of a model's training sentences, if it has one."""
    return path if is_of_model(path := hashes_path(folder), folder / WEIGHTS) else None


def _contributors_sentences(params: Params) -> Files:
    return {
        f"the sentences of {role} {number}": path
        for role, folders in contributing_models(params).items()
        for number, path in enumerate(map(known_hashes, folders), 1)
        if path
    }


def keep_seen_sentences(params: Params) -> None:
    """A model that was copied from the last run gets its hashes, before they are replaced."""
    hashes = project_root() / layout.SEEN_SENTENCES
    named = [
        ("train.init" if role == "parent" else f"synthetic.{role}", folder)
        for role, folders in contributing_models(params).items()
        for folder in folders
    ]
    for key, folder in named:
        own, weights = hashes_path(folder), folder / WEIGHTS
        if is_of_model(hashes, weights) and not own.exists():
            shutil.copyfile(hashes, own)
            say(f"Copied the hashes of that model's training sentences to {own}")
        elif not is_of_model(own, weights):
            say(
                f"Note: the training data of {key} is unknown, and so is any leak of a test set. "
                f"If Tamis trained that model, copy its final.hashes to {own}"
            )


CORPUS_FILES = Input(layout.TRANSLATION.stamp("user-files"), corpus_files)
IN_DOMAIN = Input(layout.TRANSLATION.stamp("in-domain"), in_domain_text)
PARENT = Input(layout.TRANSLATION.stamp("parent"), parent_model)
PARENT_SENTENCES = Input(layout.TRANSLATION.stamp("parent-sentences"), _contributors_sentences)
READY_TOKENIZER = Input(layout.TRANSLATION.stamp("ready-tokenizer"), _tokenizer)
TRUSTED = Input(layout.TRANSLATION.stamp("trusted"), _trusted_files)
OVERRIDES = Input(layout.TRANSLATION.stamp("overrides"), _overrides)
CORPUS_FILTERS = layout.TRANSLATION.stamp("corpus-filters")
