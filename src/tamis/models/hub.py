"""A model's folder, by its path or by its name on the Hugging Face Hub."""

import re
from functools import cache
from pathlib import Path

from tamis.common.files import read_json, resolve
from tamis.common.progress import say
from tamis.errors import UserError
from tamis.models.folder import (
    CONFIG,
    MODEL_FILES,
    PICKLED_WEIGHTS,
    TOKENIZER_CONFIG,
    WEIGHTS,
    is_imported,
    reading,
)
from tamis.tokens import imported
from tamis.tokens.tokenizer import TOKENIZER_JSON

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
FILES = (*MODEL_FILES, TOKENIZER_JSON)
MARIAN_FILES = (*imported.FILES, TOKENIZER_CONFIG, PICKLED_WEIGHTS)
# Where a project keeps its own files, whether or not it has made them yet.
PROJECT_FOLDERS = ("models", "data")


def is_hub_name(name: str, root: Path) -> bool:
    """A mistyped path is not sent to the Hub."""
    owner = name.partition("/")[0]
    is_local = owner in PROJECT_FOLDERS or (root / owner).is_dir()
    return bool(HUB_NAME.fullmatch(name)) and not is_local


def find_folder(name: str, root: Path = Path()) -> Path:
    return _download(name) if is_hub_name(name, root) else resolve(name, root)


@cache
def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    say(f"{name} is no folder here, so it is taken from the Hub.")
    try:
        folder = Path(hf_hub_download(name, CONFIG)).parent
        with reading(folder / CONFIG):
            weights = read_json(folder / CONFIG).get("weights", ())
            parts = ["", *(f"{part}/" for part in weights)]
        is_public = is_imported(folder)
        for file in (part + file for part in parts for file in FILES + MARIAN_FILES * is_public):
            if file == PICKLED_WEIGHTS and (folder / WEIGHTS).exists():
                continue
            _download_if_present(name, file, revision=folder.name)
    except Exception as error:  # it passes on the errors of its network library
        raise UserError(
            f"{name} cannot be had from the Hub "
            f"({str(error).splitlines()[0]}). Check the name and the network."
        ) from None
    return folder


def _download_if_present(name: str, file: str, revision: str) -> None:
    """Download a file unless the model lacks it. Loading names any file that it needs."""
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        hf_hub_download(name, file, revision=revision)
    except LocalEntryNotFoundError:
        # The Hub cannot be reached. That is no fault if it has said before that there is no file.
        if try_to_load_from_cache(name, file, revision=revision) is not _CACHED_NO_EXIST:
            raise
    except EntryNotFoundError:
        pass
