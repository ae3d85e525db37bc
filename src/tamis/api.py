"""Tamis for notebooks and programs. Bad input raises `UserError`."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload
from warnings import warn

from tamis.common.discovery import MARK
from tamis.common.files import read_json, written_whole
from tamis.common.settings import DeviceName
from tamis.decoding.settings import GREEDY, MAX_BEAM
from tamis.errors import UserError
from tamis.pipeline import layout

if TYPE_CHECKING:
    import pandas

    from tamis.translation.inference.glossary import Glossary
    from tamis.translation.inference.translations import Translation
    from tamis.translation.model import ModelFacts, Request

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


class Options(TypedDict, total=False):
    """These are the options that each call of a `Translator` takes."""

    beam: int | None
    glossary: Terms | None
    sample: bool  # draw translations at random
    seed: int | None  # to repeat a sample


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
    """A translator loads a model from its folder or the Hub, or several models as an ensemble.

    `beam` and `glossary` are the defaults of its calls, each of which may give its own. Without a
    `beam`, the model searches as it did when it was scored.
    """

    def __init__(
        self,
        model: FilePaths = layout.FINAL,
        beam: int | None = None,
        device: DeviceName = "auto",
        glossary: Terms | None = None,
    ) -> None:
        from tamis.translation.loading import default_search, load_translation_model

        _check_width("The beam", beam)
        given = [model] if isinstance(model, str | os.PathLike) else list(model)
        if not given:
            raise UserError("The list of models is empty. Name at least one.")
        names = [name if isinstance(name, str) else Path(name) for name in given]
        self._model = load_translation_model(names, device)
        self.src, self.tgt = self._model.facts.src, self._model.facts.tgt
        self._search = default_search(self._model.facts, beam)
        self._glossary = _load_glossary(glossary, self._model.facts)

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, domain: str | None = None, **options: Unpack[Options]
    ) -> str: ...

    @overload
    def translate(
        self, text: Iterable[str], domain: str | None = None, **options: Unpack[Options]
    ) -> list[str]: ...

    def translate(
        self, text: str | Iterable[str], domain: str | None = None, **options: Unpack[Options]
    ) -> str | list[str]:
        """Translate a string line by line, or each item of a list or a column."""
        from tamis.translation.inference.translator import line_requests, translate_lines

        requests = line_requests(_lines(text), self._request(domain, **options))
        texts = _texts(translate_lines(self._model, requests))
        return "\n".join(texts) if isinstance(text, str) else texts

    def details(
        self,
        text: str | Iterable[str],
        domain: str | None = None,
        *,
        n_best: int = 1,
        **options: Unpack[Options],
    ) -> "list[Translation]":
        """Return each line's translation with its `confidence`, `warnings` and `alternatives`."""
        from tamis.translation.inference.translations import with_all_warnings
        from tamis.translation.inference.translator import line_requests, translate_lines

        _check_width("n_best", n_best)
        lines = _lines(text)
        requests = line_requests(lines, replace(self._request(domain, **options), n_best=n_best))
        return with_all_warnings(lines, translate_lines(self._model, requests), self.src)

    def fill(
        self,
        file: FilePath,
        output: FilePath,
        domain: str | None = None,
        **options: Unpack[Options],
    ) -> int:
        """Write a copy of a PO or XLIFF file with its empty entries filled, and return how many."""
        from tamis.corpus.streams import InputFile
        from tamis.translation.inference.documents import translate_document

        request = self._request(domain, **options)
        document = InputFile(Path(file).expanduser())
        with written_whole(Path(output).expanduser()) as place:
            rendered = translate_document(document, self._model, request, warn)
            place.write_bytes(rendered.content)
        return rendered.entries

    def _request(
        self,
        domain: str | None,
        beam: int | None = None,
        glossary: Terms | None = None,
        sample: bool = False,
        seed: int | None = None,
    ) -> "Request":
        """Return a request with the options of one call, and no text yet."""
        from tamis.translation.inference.translator import sampling_seed
        from tamis.translation.model import Request

        facts = self._model.facts
        _check_width("The beam", beam)
        facts.check_domain(domain)
        return Request(
            text="",
            search=replace(self._search, beam=beam or self._search.beam),
            domain=domain,
            glossary=self._glossary if glossary is None else _load_glossary(glossary, facts),
            seed=sampling_seed(sample, seed),
        )


class Preparation:
    """This does to text what `Translator` does, around a model that was exported to `folder`."""

    def __init__(self, folder: FilePath, glossary: Terms | None = None) -> None:
        from tamis.translation.model import Request
        from tamis.translation.native.config import read_config, read_tokenizer

        path = Path(folder).expanduser()
        config = read_config(path)
        self._facts = config.facts
        self._vocabulary = read_tokenizer(path, config)
        # The user's function does the search, so these settings only place what it loses.
        search = config.search or GREEDY
        self._options = Request("", search, glossary=_load_glossary(glossary, config.facts))

    def translate(
        self, lines: Iterable[str], model: Callable[[list[str]], Iterable[str]]
    ) -> list[str]:
        """Translate lines. `model` is called once with the prepared sentences, for a text each."""
        from tamis.translation.function_model import FunctionModel
        from tamis.translation.inference.translator import line_requests, translate_lines

        function = FunctionModel(model, self._facts, self._vocabulary)
        return _texts(translate_lines(function, line_requests(_lines(lines), self._options)))


def _check_width(name: str, width: int | None) -> None:
    if width is not None and not 1 <= width <= MAX_BEAM:
        raise UserError(f"{name} is {width}, but must be from 1 to {MAX_BEAM}.")


def _load_glossary(terms: Terms | None, facts: "ModelFacts") -> "Glossary":
    from tamis.translation.inference.glossary import load_glossary

    given = Path(terms) if isinstance(terms, str | os.PathLike) else terms
    return load_glossary(given, facts.src, facts.tgt)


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
