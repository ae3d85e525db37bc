"""Recognise and load the folders that Tamis's own Transformer can run.

Only `load` imports torch, so reading a model's facts is quick.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tamis.common.settings import DeviceName
from tamis.errors import UserError
from tamis.translation.model import ModelFacts, ModelKind, TranslationModel
from tamis.translation.native.config import read_config
from tamis.translation.native.imported import files_of

if TYPE_CHECKING:
    from tamis.translation.native.folder import TrainedModel


class NativeKind(ModelKind):
    """This kind loads the models that Tamis trained, and public Marian models."""

    def recognises(self, folder: Path) -> bool:
        return True  # `load` then explains what an unsuitable folder lacks

    def load(
        self, folders: Sequence[Path], device: DeviceName, tgt: str | None
    ) -> TranslationModel:
        from tamis.common.devices import choose_device
        from tamis.translation.native.folder import load_model
        from tamis.translation.native.model import NativeModel

        members = [load_model(folder, choose_device(device), tgt) for folder in folders]
        for folder, member in zip(folders, members, strict=True):
            _check_ensemble_member(member, folder, members[0], folders[0])
        return NativeModel(*members)

    def read_facts(self, folder: Path, tgt: str | None) -> ModelFacts:
        return read_config(folder, tgt).facts

    def file_names(self, folder: Path) -> Sequence[str]:
        return files_of(folder)


def _check_ensemble_member(
    member: "TrainedModel", folder: Path, first: "TrainedModel", first_folder: Path
) -> None:
    """Refuse a model whose direction or tokenizer differs from that of an ensemble's first one."""
    if (member.config.src, member.config.tgt) != (first.config.src, first.config.tgt):
        raise UserError(
            f"{folder} translates {member.config.src} to {member.config.tgt}, and {first_folder} "
            f"{first.config.src} to {first.config.tgt}. "
            "The models of an ensemble must go the same way."
        )
    if member.tokenizer.serialized != first.tokenizer.serialized:
        raise UserError(
            f"{folder} has another tokenizer than {first_folder}, so they cannot be an ensemble. "
            "Train with tokenizer.file set to one's tokenizer.model, or with other seeds."
        )
