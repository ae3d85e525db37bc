"""Find a model's folder by its path, or download it by its name on the Hugging Face Hub."""

import re
from functools import cache
from pathlib import Path

from tamis.common.files import read_json, resolve
from tamis.common.progress import say
from tamis.errors import UserError
from tamis.models.folder import (
    CONFIG,
    LEXICON,
    PICKLED_WEIGHTS,
    TOKENIZER_CONFIG,
    WEIGHTS,
    has_lexicon,
    is_imported,
    reading,
)
from tamis.tokens import imported
from tamis.tokens.tokenizer import TOKENIZER, TOKENIZER_JSON

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# A model needs one file from each inner tuple. The first that it has is downloaded.
FILES = ((CONFIG,), (WEIGHTS,), (TOKENIZER, TOKENIZER_JSON))
MARIAN_FILES = (
    (WEIGHTS, PICKLED_WEIGHTS),
    (imported.VOCABULARY,),
    (imported.SOURCE_PIECES,),
    (imported.TARGET_PIECES,),
    (TOKENIZER_CONFIG,),
)
# A name that starts with one of these project folders is a path, even if the folder does not exist
# yet.
PROJECT_FOLDERS = ("models", "data")


def is_hub_name(name: str, root: Path) -> bool:
    """Say whether a name is a model's `owner/name` on the Hub, rather than a path under `root`.

    A name that starts with a local folder counts as a path, so a mistyped path is not sent to the
    Hub.
    """
    owner = name.partition("/")[0]
    is_local = owner in PROJECT_FOLDERS or (root / owner).is_dir()
    return bool(HUB_NAME.fullmatch(name)) and not is_local


def find_folder(name: str, root: Path = Path()) -> Path:
    """Return a model's local folder. A name on the Hub is downloaded first."""
    return _download(name) if is_hub_name(name, root) else resolve(name, root)


@cache
def _download(name: str) -> Path:
    """Download a model's files into the Hub's cache, and return their folder there."""
    from huggingface_hub import hf_hub_download

    say(f"{name} is no folder here, so it is taken from the Hub.")
    try:
        folder = Path(hf_hub_download(name, CONFIG)).parent
        with reading(folder / CONFIG):
            # A mixture of language models has a weight and a subfolder for each of its members.
            members = read_json(folder / CONFIG).get("weights", ())
            prefixes = [f"{member}/" for member in members] or [""]
        groups = list(MARIAN_FILES if is_imported(folder) else FILES)
        if has_lexicon(folder):
            groups.append((LEXICON,))
        for prefix in prefixes:
            for group in groups:
                _download_one_of(name, [prefix + file for file in group], revision=folder.name)
    except Exception as error:  # The Hub's client passes on the errors of its network library.
        raise UserError(
            f"{name} cannot be had from the Hub "
            f"({str(error).splitlines()[0]}). Check the name and the network."
        ) from None
    return folder


def _download_one_of(name: str, files: list[str], revision: str) -> None:
    """Download the first of these files that the model has on the Hub.

    It is no error here if the model has none of them, since loading the model reports that.
    """
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    unreachable = None
    for file in files:
        try:
            hf_hub_download(name, file, revision=revision)
            return
        except LocalEntryNotFoundError as error:  # Offline, the cache may still have a later file.
            unreachable = error
        except EntryNotFoundError:
            continue
    if unreachable:
        raise unreachable
