"""Find the files that a user brings to the translation pipeline: corpora, texts and models.

Each `Input` at the end pairs a function that finds such files with their *stamp*. That is a file
with their hashes, on which a stage depends. A *contributing model* is an existing model that the
run learns from: the parent that it fine-tunes, a reverse model, or a teacher.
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
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files, named_file, ready_tokenizer
from tamis.pipeline.layout import hashes_path
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.text.languages import Languages
from tamis.tokens.imported import SOURCE_PIECES, TARGET_PIECES, VOCABULARY
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.choice import parent_folder
from tamis.translation.native.imported import files_of
from tamis.translation.native.seen_sentences import is_of_model
from tamis.translation.synthetic.settings import model_folders


def corpus_files(params: Params) -> Files:
    """Return the user's own files that the corpus is read from."""
    corpus = params.get("corpus", CorpusSettings)
    source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
    return user_files(source, corpus, project_root())


def in_domain_text(params: Params) -> Files:
    """Return the file that `score.in_domain` names, or {} if that param is empty."""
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
    """Return {path: filter preset} for the training corpora that name their own preset."""
    if params.get("corpus.preset", str) != "files":
        return {}
    entries = as_entries(params.get("corpus.files", FilesSource).train)
    return {entry.path: entry.filter for entry in entries if entry.filter}


def parent_model(params: Params) -> Files:
    """Return the files of the model to fine-tune, or {} for a run from scratch."""
    folder = parent_folder(params)
    if not folder:
        return {}
    return model_files(params, "train.init", folder, files_of(folder))


def _ready_tokenizer_files(params: Params) -> Files:
    """Return the files of an existing tokenizer to use, or {} if a new one is to be fitted."""
    parent_files = parent_model(params)
    parent_tokenizer = parent_files.get(TOKENIZER) or parent_files.get(VOCABULARY)
    files = dict(ready_tokenizer(params, "tokenizer.file", "train.init", parent_tokenizer))
    # A public model's vocabulary comes with a SentencePiece model for each language.
    for name in (SOURCE_PIECES, TARGET_PIECES):
        if name in parent_files:
            files[name] = parent_files[name]
    return files


def contributing_models(params: Params) -> dict[str, list[Path]]:
    """Return the folders of the existing models that a run learns from, by their role.

    The roles are "parent" (`train.init`), "model" (the reverse model in `synthetic.model`) and
    "teacher" (`synthetic.teacher`).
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
    """Return the file of training-sentence hashes of each contributing model that has one."""
    files = {}
    for role, folders in contributing_models(params).items():
        for number, folder in enumerate(folders, 1):
            if path := known_hashes(folder):
                files[f"the sentences of {role} {number}"] = path
    return files


def keep_seen_sentences(params: Params) -> None:
    """Keep the hashes of the last run's training sentences, if its model is now reused.

    A user may copy the last run's model and name the copy as a parent, reverse model or teacher.
    The hashes are then copied beside that model, since the next run would overwrite them. They are
    needed to detect leaks of the test set, so a note is printed for any contributing model that has
    none.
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
# This stamp holds no file hashes. It holds the thresholds of the filter presets that individual
# corpora name.
CORPUS_FILTERS = layout.TRANSLATION.stamp("corpus-filters")
