"""Find a language model by its name in the pipeline, its folder, or its name on the Hub."""

from pathlib import Path

from tamis.errors import UserError
from tamis.hub_models import find_folder
from tamis.language.folder import MODELS, NAMES

ALIASES = {"gpt2": "openai-community/gpt2"}


def locate(name: str, root: Path) -> Path:
    if name in NAMES:
        if not (root / MODELS / name).is_dir():
            raise UserError(
                f"{MODELS / name} does not exist. Train it with `dvc repro stages/lm/dvc.yaml`."
            )
        return root / MODELS / name
    folder = find_folder(name if (root / name).is_dir() else ALIASES.get(name, name), root)
    if not folder.is_dir():
        raise UserError(
            f"There is no model {name}. Name one of {', '.join(NAMES)}, a model's folder, "
            "or one on the Hub, such as openai-community/gpt2."
        )
    return folder
