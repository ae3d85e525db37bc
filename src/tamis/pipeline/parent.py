"""What a run takes over from an earlier one. Like the corpus, it is tracked through stamps."""

from pathlib import Path

from tamis.errors import UserError
from tamis.model_config import MODEL_FILES, TOKENIZER
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.pipeline.stamps import STAMPS
from tamis.storage import file_sha256, read_json, resolve

PARENT_STAMP = STAMPS / "parent.json"
TOKENIZER_STAMP = STAMPS / "ready-tokenizer.json"


def parent_folder(params: Params) -> Path | None:
    name = params.get("train.init", str | None)
    return resolve(name, project_root()).resolve() if name else None


def parent_stamp(params: Params) -> dict[str, str]:
    if not (folder := parent_folder(params)):
        return {}
    if folder == (project_root() / "models/final").resolve():
        remedy = "Copy it first, as with `cp -r models/final data/parent`, and name the copy"
        raise params.error("train.init", f"is the folder that this run will overwrite. {remedy}")
    for name in MODEL_FILES:
        if not (folder / name).is_file():
            raise params.error("train.init", f"must be a model folder, but {folder} has no {name}")
    return {name: file_sha256(folder / name) for name in MODEL_FILES}


def stamped_parent(params: Params) -> Path | None:
    """The folder, if there is one and it is still what DVC will record."""
    if parent_stamp(params) != read_json(PARENT_STAMP):
        raise UserError("The model in train.init changed during the run. Run `dvc repro` again.")
    return parent_folder(params)


def ready_tokenizer(params: Params) -> Path | None:
    """The file to use instead of fitting one: that of the parent, or `tokenizer.file`."""
    folder, name = parent_folder(params), params.get("tokenizer.file", str | None)
    if folder and name:
        raise params.error("tokenizer.file", "must be empty, since train.init brings its own")
    path = resolve(name, project_root()) if name else None
    if path and not path.is_file():
        raise params.error(
            "tokenizer.file", f"names no file. Relative paths start at {project_root()}"
        )
    return folder / TOKENIZER if folder else path


def tokenizer_stamp(params: Params) -> str | None:
    return file_sha256(path) if (path := ready_tokenizer(params)) else None
