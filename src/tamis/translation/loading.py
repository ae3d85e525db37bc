"""A model as commands and programs use it: by its name, with its own search."""

from dataclasses import replace
from pathlib import Path

from tamis.common.devices import choose_device
from tamis.common.settings import DeviceName
from tamis.decoding.settings import SearchSettings
from tamis.models.hub import find_folder
from tamis.pipeline.params import default_params
from tamis.translation.config import ModelConfig
from tamis.translation.folder import load_model
from tamis.translation.lines import LineTranslator


def search_of(config: ModelConfig, beam: int | None = None) -> SearchSettings:
    """The search that a model was scored with. One of format 1 or 2 takes that of params.yaml."""
    search = config.search or default_params().get("decode", SearchSettings)
    return replace(search, beam=beam or search.beam)


def load_translator(
    name: str | Path, beam: int | None = None, device: DeviceName = "auto"
) -> LineTranslator:
    folder = find_folder(name) if isinstance(name, str) else name.expanduser()
    model = load_model(folder, choose_device(device))
    return LineTranslator(model, search_of(model.config, beam))
