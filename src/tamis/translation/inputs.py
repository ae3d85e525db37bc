"""Find the files that a user brings to the translation pipeline: corpora, texts and models.

Each `Input` at the end joins a function that finds such files to the stamp that has their hashes.
"""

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
    """Return the user's own files that the corpus is read from."""
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    return user_files(source, corpus, project_root())


def parent_folder(params: Params) -> Path | None:
    """Return the folder of the model to fine-tune, if `train.init` names one."""
    name = params.get("train.init", str | None)
    return find_folder(name, project_root()).resolve() if name else None


def in_domain_text(params: Params) -> Files:
    """Return the text that `score.in_domain` names, if it names one."""
    path = named_file(params, "score.in_domain")
    return {"in-domain text": path} if path else {}


def trusted_corpora(params: Params) -> list[tuple[CorpusFiles, Reading]]:
    """Return the files of each corpus in `score.trusted`, with how to read them."""
    languages = params.get("corpus", Languages)
    return [
        (
            find_files(entry.path, languages, project_root(), "score.trusted"),
            Reading(languages, entry.reading(ReadingSettings())),
        )
        for entry in as_entries(params.get("score.trusted", Entries))
    ]


def _trusted_files(params: Params) -> Files:
    files: dict[str, Path] = {}
    for number, (corpus, _) in enumerate(trusted_corpora(params), 1):
        files.update(corpus.by_role(f"trusted {number}"))
    return files


def _overrides_file(params: Params) -> Files:
    path = named_file(params, "filter.overrides")
    return {"overrides": path} if path else {}


def filters_by_corpus(params: Params) -> dict[str, str]:
    """Map the path of each training corpus that names a filter preset of its own to that preset."""
    if params.get("corpus.preset", str) != "files":
        return {}
    entries = as_entries(params.get("corpus.files", FilesSource).train)
    return {entry.path: entry.filter for entry in entries if entry.filter}


def parent_model(params: Params) -> Files:
    """Return the files of the model to fine-tune. There are none for a run from scratch."""
    folder = parent_folder(params)
    if not folder:
        return {}
    return model_files(params, "train.init", folder, files_of(folder))


def _ready_tokenizer_files(params: Params) -> Files:
    """Return the files of the tokenizer to use instead of fitting one, if there is such a one."""
    parent_files = parent_model(params)
    parent_tokenizer = parent_files.get(TOKENIZER) or parent_files.get(VOCABULARY)
    files = dict(ready_tokenizer(params, "tokenizer.file", "train.init", parent_tokenizer))
    # A public model's vocabulary comes with a SentencePiece model for each language.
    for name in (SOURCE_PIECES, TARGET_PIECES):
        if name in parent_files:
            files[name] = parent_files[name]
    return files


def contributing_models(params: Params) -> dict[str, list[Path]]:
    """Return the folders of the ready models that a run learns from, by their role.

    The roles are "parent", "model" for a reverse model as in `synthetic.model`, and "teacher".
    """
    parent = parent_folder(params)
    return {
        "parent": [parent] if parent else [],
        "model": model_folders(params, "model"),
        "teacher": model_folders(params, "teacher"),
    }


def known_hashes(folder: Path) -> Path | None:
    """Return the file with the hashes of a model's training sentences, if it has one."""
    path = hashes_path(folder)
    return path if is_of_model(path, folder / WEIGHTS) else None


def _contributors_sentences(params: Params) -> Files:
    """Return the hashes of the training sentences of each contributing model that has them."""
    files = {}
    for role, folders in contributing_models(params).items():
        for number, folder in enumerate(folders, 1):
            if path := known_hashes(folder):
                files[f"the sentences of {role} {number}"] = path
    return files


def keep_seen_sentences(params: Params) -> None:
    """Copy the last run's sentence hashes to each contributing model that is a copy of its model.

    The next run is about to replace that file. A model that is left without hashes gets a note.
    """
    last_run_hashes = project_root() / layout.SEEN_SENTENCES
    for role, folders in contributing_models(params).items():
        key = "train.init" if role == "parent" else f"synthetic.{role}"
        for folder in folders:
            model_hashes = hashes_path(folder)
            if is_of_model(last_run_hashes, folder / WEIGHTS) and not model_hashes.exists():
                shutil.copyfile(last_run_hashes, model_hashes)
                say(f"Copied the hashes of that model's training sentences to {model_hashes}")
            elif not known_hashes(folder):
                say(
                    f"Note: the training data of {key} is unknown, and so is any leak of a test "
                    f"set. If Tamis trained that model, copy its final.hashes to {model_hashes}"
                )


CORPUS_FILES = Input(layout.TRANSLATION.stamp("user-files"), corpus_files)
IN_DOMAIN = Input(layout.TRANSLATION.stamp("in-domain"), in_domain_text)
PARENT = Input(layout.TRANSLATION.stamp("parent"), parent_model)
CONTRIBUTORS_SENTENCES = Input(
    layout.TRANSLATION.stamp("parent-sentences"), _contributors_sentences
)
READY_TOKENIZER = Input(layout.TRANSLATION.stamp("ready-tokenizer"), _ready_tokenizer_files)
TRUSTED = Input(layout.TRANSLATION.stamp("trusted"), _trusted_files)
OVERRIDES = Input(layout.TRANSLATION.stamp("overrides"), _overrides_file)
# This stamp has no files. It has the thresholds of the presets that single corpora name.
CORPUS_FILTERS = layout.TRANSLATION.stamp("corpus-filters")
