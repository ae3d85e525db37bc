"""Tamis for notebooks and programs. Bad input raises `UserError`."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload
from warnings import warn

from tamis.common.discovery import MARK
from tamis.common.files import read_json, written_whole
from tamis.common.settings import DeviceName
from tamis.decoding.settings import MAX_BEAM
from tamis.errors import UserError
from tamis.pipeline import layout

if TYPE_CHECKING:
    import pandas

    from tamis.translation.inference.translations import Translation

__all__ = [
    "Preparation",
    "Translator",
    "UserError",
    "audit",
    "clean",
    "measure",
    "metric",
    "study_results",
]

FilePath = str | os.PathLike[str]
FilePaths = FilePath | Iterable[FilePath]
Terms = FilePath | Mapping[str, str]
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
    """A model from its folder or the Hub, or several as an ensemble.

    Without a `beam`, it searches as it was scored.
    """

    def __init__(
        self,
        model: FilePaths = layout.FINAL,
        beam: int | None = None,
        device: DeviceName = "auto",
        glossary: Terms | None = None,
    ) -> None:
        from tamis.translation.loading import load_translator

        _check_width("The beam", beam)
        given = [model] if isinstance(model, str | os.PathLike) else list(model)
        if not given:
            raise UserError("The list of models is empty. Name at least one.")
        names = [name if isinstance(name, str) else Path(name) for name in given]
        self._lines = load_translator(names, beam, device, _terms(glossary))
        self.src, self.tgt = self._lines.config.src, self._lines.config.tgt

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, domain: str | None = None, *, sample: bool = False, seed: int | None = None
    ) -> str: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        domain: str | None = None,
        *,
        sample: bool = False,
        seed: int | None = None,
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        domain: str | None = None,
        *,
        sample: bool = False,
        seed: int | None = None,
    ) -> str | list[str]:
        """A string line by line, or one translation for each item of a list or a column."""
        found = _texts(self._translated(_lines(text), domain, 1, sample, seed))
        return "\n".join(found) if isinstance(text, str) else found

    def details(
        self,
        text: str | Iterable[str],
        domain: str | None = None,
        *,
        n_best: int = 1,
        sample: bool = False,
        seed: int | None = None,
    ) -> "list[Translation]":
        """For each line its `text`, `confidence`, `warnings` and `alternatives`."""
        from tamis.translation.inference.translations import with_all_warnings

        _check_width("n_best", n_best)
        lines = _lines(text)
        return with_all_warnings(
            lines, self._translated(lines, domain, n_best, sample, seed), self.src
        )

    def fill(self, file: FilePath, output: FilePath, domain: str | None = None) -> int:
        """Write a PO or XLIFF file anew with its untranslated entries filled. Returns how many."""
        from tamis.corpus.streams import InputFile
        from tamis.translation.inference.documents import fill

        self._lines.config.check_domain(domain)
        with written_whole(Path(output).expanduser()) as place:
            filled = fill(InputFile(Path(file).expanduser()), self._lines, domain, None, warn)
            place.write_bytes(filled.content)
        return filled.entries

    def _translated(
        self, lines: list[str], domain: str | None, n_best: int, sample: bool, seed: int | None
    ) -> "list[Translation]":
        from tamis.translation.loading import seed_of_sample

        self._lines.config.check_domain(domain)
        start = None if (seed := seed_of_sample(sample, seed)) is None else (seed, 0)
        return self._lines.translate(lines, [domain] * len(lines), n_best=n_best, seed=start)


class Preparation:
    """What `Translator` does to text around its model, for one that was exported to `folder`."""

    def __init__(self, folder: FilePath, glossary: Terms | None = None) -> None:
        from tamis.translation.inference import preparation as lines

        self._preparation = lines.Preparation.load(Path(folder).expanduser(), _terms(glossary))

    def translate(
        self, lines: Iterable[str], model: Callable[[list[str]], Iterable[str]]
    ) -> list[str]:
        """`model` is called once, with the prepared sentences, and returns a text for each."""
        from tamis.translation.inference.translations import translated_by

        return _texts(translated_by(model, self._preparation, _lines(lines)))


def _check_width(name: str, width: int | None) -> None:
    if width is not None and not 1 <= width <= MAX_BEAM:
        raise UserError(f"{name} is {width}, but must be from 1 to {MAX_BEAM}.")


def _terms(glossary: Terms | None) -> Path | Mapping[str, str] | None:
    return Path(glossary) if isinstance(glossary, str | os.PathLike) else glossary


def _lines(text: str | Iterable[str]) -> list[str]:
    lines = text.split("\n") if isinstance(text, str) else list(text)
    for number, line in enumerate(lines):
        if not isinstance(line, str):
            raise UserError(f"Item {number} is {line!r}, not text. Fill it in, or drop it.")
        if re.search("[\ud800-\udfff]", line):
            raise UserError(f"Item {number} has half of a character. Decode its text as UTF-8.")
    return lines


def _texts(translations: "list[Translation]") -> list[str]:
    for number, translation in enumerate(translations, 1):
        for note in translation.notes(number):
            warn(note, stacklevel=3)
    return [translation.text for translation in translations]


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
    from tamis.cleaning.commands.audit import examine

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
    cluster: str | None = None,
) -> dict[str, Any]:
    """What `tamis clean` does. Returns the counts of kept, dropped and repaired pairs."""
    from tamis.cleaning.commands.clean import Inputs, clean_files
    from tamis.cleaning.commands.params import command_params, reading_of

    columns = {"src_column": src_column, "tgt_column": tgt_column, "score_column": score_column}
    reading = reading_of(src, tgt, encoding=encoding, **columns)
    changes = {"filter.preset": preset, "filter.overrides": overrides and os.fspath(overrides)}
    inputs = Inputs(_names(*files), reading, _names(trusted), _names(held_out))
    if not inputs.files:
        raise UserError("No file is named. Give the corpus to clean.")
    checked = command_params(reading.languages, {**changes, **(params or {})})
    return clean_files(inputs, checked, Path(out).expanduser(), format and format.lower(), cluster)


def _names(*given: FilePaths) -> list[str]:
    lists = ([each] if isinstance(each, str | os.PathLike) else each for each in given)
    return [os.fspath(name) for names in lists for name in names]


def study_results(
    study: FilePath, table: Literal["runs", "arms", "effects", "trials"] = "runs"
) -> "pandas.DataFrame":
    """A table of a study, by its name or its folder."""
    import pandas

    places = [Path(start, study, "results.json").expanduser() for start in (layout.STUDIES, "")]
    path = next(filter(Path.is_file, places), None)
    if not path:
        raise UserError(f"{places[0]} does not exist. Name a study that has ended, or its folder.")
    results = read_json(path)
    tables = [name for name in ("runs", "arms", "effects", "trials") if name in results]
    if table not in tables:
        raise UserError(f"This study has the tables {', '.join(tables)}, not {table!r}.")
    return pandas.json_normalize(results[table])
