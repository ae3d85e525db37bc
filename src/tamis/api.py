"""Tamis for notebooks and programs. Bad input raises `UserError`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from tamis.common.discovery import MARK
from tamis.common.files import read_json
from tamis.common.settings import DeviceName
from tamis.decoding.settings import MAX_BEAM
from tamis.errors import UserError
from tamis.pipeline import layout

if TYPE_CHECKING:
    import pandas

__all__ = ["Translator", "UserError", "audit", "clean", "measure", "metric", "study_results"]

FilePath = str | os.PathLike[str]
FilePaths = FilePath | Iterable[FilePath]
Function = TypeVar("Function", bound=Callable[..., Any])


def measure(function: Function) -> Function:
    """Marks a function that takes a Polars frame of pairs, and gives a number for each."""
    setattr(function, MARK, ("measure", None))
    return function


def metric(function: Any = None, *, higher_is_better: bool = True) -> Any:
    """Marks a function that takes sources, outputs and references, and gives a score for each."""
    if function is None:
        return partial(metric, higher_is_better=higher_is_better)
    setattr(function, MARK, ("metric", higher_is_better))
    return function


class Translator:
    """A model from its folder or the Hub. Without a `beam`, it searches as it was scored."""

    def __init__(
        self, model: FilePath = layout.FINAL, beam: int | None = None, device: DeviceName = "auto"
    ) -> None:
        from tamis.translation.loading import load_translator

        if beam is not None and not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam is {beam}, but must be from 1 to {MAX_BEAM}.")
        name = model if isinstance(model, str) else Path(model)
        self._lines = load_translator(name, beam, device)
        self._config = self._lines.model.config
        self.src, self.tgt = self._config.src, self._config.tgt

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
        found = [line.text for line in self._lines.translate(lines, [domain] * len(lines))]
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
    from tamis.translation.audit import examine

    files: Sequence[Path] = [Path(name).expanduser() for name in (file, target_file) if name]
    columns = {"src_column": src_column, "tgt_column": tgt_column}
    return examine(files, src, tgt, encoding=encoding, **columns).as_json()


def clean(
    *files: FilePaths,
    src: str,
    tgt: str,
    out: FilePath,
    preset: str = "strict",
    trusted: FilePaths = (),
    held_out: FilePaths = (),
    overrides: FilePath | None = None,
    format: str | None = None,
    params: Mapping[str, object] | None = None,
    encoding: str = "UTF-8",
    src_column: int | str | None = None,
    tgt_column: int | str | None = None,
    score_column: int | str | None = None,
) -> dict[str, Any]:
    """What `tamis clean` does. Returns the counts of kept, dropped and repaired pairs."""
    from tamis.translation.clean import Inputs, clean_files
    from tamis.translation.commands import command_params, reading_of

    columns = {"src_column": src_column, "tgt_column": tgt_column, "score_column": score_column}
    reading = reading_of(src, tgt, encoding=encoding, **columns)
    changes = {"filter.preset": preset, "filter.overrides": overrides and os.fspath(overrides)}
    inputs = Inputs(_names(*files), reading, _names(trusted), _names(held_out))
    if not inputs.files:
        raise UserError("No file is named. Give the corpus to clean.")
    checked = command_params(reading.languages, {**changes, **(params or {})})
    return clean_files(inputs, checked, Path(out).expanduser(), format and format.lower())


def _names(*given: FilePaths) -> list[str]:
    lists = ([each] if isinstance(each, str | os.PathLike) else each for each in given)
    return [os.fspath(name) for names in lists for name in names]


def study_results(
    study: FilePath, table: Literal["runs", "arms", "effects"] = "runs"
) -> "pandas.DataFrame":
    """A table of a study, by its name or its folder."""
    import pandas

    places = [Path(start, study, "results.json").expanduser() for start in (layout.STUDIES, "")]
    path = next(filter(Path.is_file, places), None)
    if not path:
        raise UserError(f"{places[0]} does not exist. Name a study that has ended, or its folder.")
    if table not in ("runs", "arms", "effects"):
        raise UserError(f"A study has the tables runs, arms and effects, not {table!r}.")
    return pandas.json_normalize(read_json(path)[table])
