"""Load a translation model of any kind, from its folder or its name on the Hub."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tamis.common.settings import DeviceName
from tamis.decoding.settings import DecodeSettings, SearchSettings
from tamis.errors import UserError
from tamis.models.hub import find_folder
from tamis.pipeline.params import default_params
from tamis.translation.model import ModelFacts, ModelKind, TranslationModel
from tamis.translation.native.kind import NativeKind

# The first kind that recognises a folder loads it. Add a new kind above `NativeKind`, which accepts
# every folder so that it can report what a damaged folder lacks.
KINDS: list[ModelKind] = [
    NativeKind(),
]


def kind_of(folder: Path) -> ModelKind:
    """Return the kind of the model in a folder."""
    return next(kind for kind in KINDS if kind.recognises(folder))


def load_translation_model(
    names: Sequence[str | Path], device: DeviceName = "auto", tgt: str | None = None
) -> TranslationModel:
    """Load one model, or several as an ensemble that has the first one's search settings.

    A string may be a name on the Hub, but a `Path` is always a folder. `tgt` chooses the target
    language of a model that has several.
    """
    folders = [find_folder(name) if isinstance(name, str) else name.expanduser() for name in names]
    kind = kind_of(folders[0])
    for name, folder in zip(names, folders, strict=True):
        if kind_of(folder) is not kind:
            raise UserError(
                f"{name} is another kind of model than {names[0]}, so they cannot be an ensemble. "
                "Name one of them."
            )
    return kind.load(folders, device, tgt)


def read_facts(folder: Path, tgt: str | None = None) -> ModelFacts:
    """Return a model's languages, domains and limits, if possible without loading its weights."""
    return kind_of(folder).read_facts(folder, tgt)


def default_search(facts: ModelFacts, beam: int | None = None) -> SearchSettings:
    """Return the search settings that a model was scored with. `beam` overrides the beam size.

    If the model stores no such settings, they come from `decode` in params.yaml.
    """
    search = facts.search or default_params().get("decode", DecodeSettings).settled()
    return replace(search, beam=beam or search.beam)
