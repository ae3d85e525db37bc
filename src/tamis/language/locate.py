"""Find a language model by its name in the pipeline, its folder, or its name on the Hub."""

import re
from pathlib import Path

from tamis.errors import UserError
from tamis.language.folder import MODELS, NAMES
from tamis.model_config import CONFIG, WEIGHTS
from tamis.storage import resolve
from tamis.tokens.text import Gpt2Bytes

ALIASES = {"gpt2": "openai-community/gpt2"}
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(name: str, root: Path) -> Path:
    if name in NAMES:
        if not (root / MODELS / name).is_dir():
            raise UserError(f"{MODELS / name} does not exist. Train it with `make lm`.")
        return root / MODELS / name
    if (folder := resolve(name, root)).is_dir():
        return folder
    name = ALIASES.get(name, name)
    # A mistyped path is not sent to the Hub.
    if not HUB_NAME.fullmatch(name) or (folder.parent != root and folder.parent.is_dir()):
        raise UserError(
            f"There is no model {name}. Name one of {', '.join(NAMES)}, a model's folder, "
            "or a GPT-2 on the Hub, such as openai-community/gpt2."
        )
    from huggingface_hub import hf_hub_download

    try:
        files = [hf_hub_download(name, file) for file in (CONFIG, Gpt2Bytes.FILE, WEIGHTS)]
    except Exception as error:  # it passes on the errors of its network library
        raise UserError(
            f"{name} is no folder here, and cannot be had from the Hub "
            f"({str(error).splitlines()[0]}). Check the name and the network."
        ) from None
    return Path(files[0]).parent
