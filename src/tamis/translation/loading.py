"""A model as commands and programs use it: by its name, with its own search."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tamis.common.devices import choose_device
from tamis.common.settings import DeviceName
from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.models.hub import find_folder
from tamis.pipeline.params import default_params
from tamis.translation.inference.glossary import Glossary
from tamis.translation.inference.translator import LineTranslator
from tamis.translation.native.config import ModelConfig
from tamis.translation.native.folder import load_model


def search_of(config: ModelConfig, beam: int | None = None) -> SearchSettings:
    """The search that a model was scored with. One of format 1 or 2 takes that of params.yaml."""
    search = config.search or default_params().get("decode", SearchSettings)
    return replace(search, beam=beam or search.beam)


def load_translator(
    names: Sequence[str | Path],
    beam: int | None = None,
    device: DeviceName = "auto",
    glossary: Path | Mapping[str, str] | None = None,
    tgt: str | None = None,
) -> LineTranslator:
    """Several models are an ensemble, which searches as the first one does."""
    folders = (find_folder(name) if isinstance(name, str) else name.expanduser() for name in names)
    models = [load_model(folder, choose_device(device), tgt) for folder in folders]
    first = models[0].config
    for name, model in zip(names, models, strict=True):
        if (model.config.src, model.config.tgt) != (first.src, first.tgt):
            raise UserError(
                f"{name} translates {model.config.src} to {model.config.tgt}, and {names[0]} "
                f"{first.src} to {first.tgt}. The models of an ensemble must go the same way."
            )
        if model.tokenizer.serialized != models[0].tokenizer.serialized:
            raise UserError(
                f"{name} has another tokenizer than {names[0]}, so they cannot be an ensemble. "
                "Train with tokenizer.file set to one's tokenizer.model, or with other seeds."
            )
    return LineTranslator(
        models, search_of(first, beam), Glossary.of(glossary, first.src, first.tgt)
    )


def seed_of_sample(is_sampled: bool, seed: int | None) -> int | None:
    if seed is not None and (seed < 0 or not is_sampled):
        raise UserError("A seed is a number from 0 up, for sampling. Ask for a sample too.")
    return secrets.randbits(32) if is_sampled and seed is None else seed
