"""The model that `train.init` names. Like the user's corpus, it is tracked through a stamp."""

from pathlib import Path

from tamis.errors import UserError
from tamis.model_config import MODEL_FILES
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.pipeline.stamps import STAMPS
from tamis.storage import file_sha256, read_json

PARENT_STAMP = STAMPS / "parent.json"


def parent_folder(params: Params) -> Path | None:
    name = params.get("train.init", str | None)
    return (project_root() / Path(name).expanduser()).resolve() if name else None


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
