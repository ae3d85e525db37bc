"""Tamis for notebooks and programs. Bad input raises `UserError`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from tamis.bounds import DeviceName
from tamis.decoding.settings import MAX_BEAM
from tamis.errors import UserError
from tamis.hub_models import find_folder
from tamis.pipeline.params import search_of
from tamis.storage import read_json, resolve

if TYPE_CHECKING:
    import pandas

__all__ = ["Translator", "UserError", "audit", "study_results"]

FilePath = str | os.PathLike[str]


class Translator:
    """A model from its folder or the Hub. Without a `beam`, it searches as it was scored."""

    def __init__(
        self, model: FilePath = "models/final", beam: int | None = None, device: DeviceName = "auto"
    ) -> None:
        from tamis.decoding.translate import LineTranslator
        from tamis.devices import choose_device
        from tamis.model_folder import load_model

        if beam is not None and not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam is {beam}, but must be from 1 to {MAX_BEAM}.")
        folder = find_folder(model) if isinstance(model, str) else resolve(os.fspath(model), Path())
        loaded = load_model(folder, choose_device(device))
        self._config = loaded.config
        self._lines = LineTranslator(loaded, search_of(loaded.config, beam))
        self.src, self.tgt = loaded.config.src, loaded.config.tgt

    @overload
    def translate(self, text: str, domain: str | None = None) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, text: Iterable[str], domain: str | None = None) -> list[str]: ...

    def translate(self, text: str | Iterable[str], domain: str | None = None) -> str | list[str]:
        """A string line by line, or one translation for each item of a list or a column."""
        self._config.check_domain(domain)
        lines = text.split("\n") if isinstance(text, str) else list(text)
        for number, line in enumerate(lines):
            if not isinstance(line, str):
                raise UserError(f"Item {number} is {line!r}, not text. Fill it in, or drop it.")
        found = [own.text for own in self._lines.translate(lines, [domain] * len(lines))]
        return "\n".join(found) if isinstance(text, str) else found


def audit(
    file: FilePath,
    target_file: FilePath | None = None,
    *,
    src: str,
    tgt: str,
    encoding: str = "UTF-8",
    src_column: int | str | None = None,
    tgt_column: int | str | None = None,
) -> dict[str, Any]:
    """What `tamis audit --json` prints."""
    from tamis.pipeline.examination import examine

    files: Sequence[Path] = [Path(own).expanduser() for own in (file, target_file) if own]
    columns = {"src_column": src_column, "tgt_column": tgt_column}
    return examine(files, src, tgt, encoding=encoding, **columns).as_json()


def study_results(
    study: FilePath, table: Literal["runs", "arms", "effects"] = "runs"
) -> "pandas.DataFrame":
    """A table of a study, by its name or its folder."""
    import pandas

    places = [Path(start, study, "results.json").expanduser() for start in ("studies", "")]
    path = next(filter(Path.is_file, places), None)
    if not path:
        raise UserError(f"{places[0]} does not exist. Name a study that has ended, or its folder.")
    if table not in ("runs", "arms", "effects"):
        raise UserError(f"A study has the tables runs, arms and effects, not {table!r}.")
    return pandas.json_normalize(read_json(path)[table])
