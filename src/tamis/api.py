"""This is Tamis's interface for notebooks and programs. Bad input raises `UserError`.

Each function imports what it needs when it is called, so that importing this module is quick.
"""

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
Terms = FilePath | Mapping[str, str]  # a glossary, as a file or as terms with their translations
Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    """These are the options that each call of a `Translator` takes."""

    beam: int | None  # overrides the translator's default
    glossary: Terms | None  # overrides the translator's default; {} means no glossary
    sample: bool  # draw translations at random
    seed: int | None  # makes sampling repeatable


def measure(function: Function) -> Function:
    """Register the decorated function of a plug-in as a measure for the filter.

    The function takes a Polars frame of pairs, and returns a number for each pair.
    """
    setattr(function, MARK, ("measure", None))
    return function


def metric(function: Any = None, *, higher_is_better: bool = True) -> Any:
    """Register the decorated function of a plug-in as a metric.

    The function takes sources, outputs and references, and returns a score for each line. Write
    `@metric`, or `@metric(higher_is_better=False)`.
    """
    if function is None:
        return partial(metric, higher_is_better=higher_is_better)
    setattr(function, MARK, ("metric", higher_is_better))
    return function


class Translator:
    """A translator loads a model from its folder or the Hub, or several models as an ensemble.

    `beam` and `glossary` are defaults, which each call can override. Without a `beam`, the model
    uses the beam size that it was evaluated with.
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
        # A string may be a name on the Hub, so only the other paths become a `Path`.
        names = [name if isinstance(name, str) else Path(name) for name in _as_list(model)]
        if not names:
            raise UserError("The list of models is empty. Name at least one.")
        self._model = load_translation_model(names, device)
        self.src = self._model.facts.src
        self.tgt = self._model.facts.tgt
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
        texts = _texts_with_warnings(translate_lines(self._model, requests))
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
        from tamis.translation.inference.prose_warnings import with_all_warnings
        from tamis.translation.inference.translator import line_requests, translate_lines

        _check_width("n_best", n_best)
        lines = _lines(text)
        request = replace(self._request(domain, **options), n_best=n_best)
        translations = translate_lines(self._model, line_requests(lines, request))
        return with_all_warnings(lines, translations, self._model, request.glossary)

    def fill(
        self,
        file: FilePath,
        output: FilePath | None = None,
        domain: str | None = None,
        *,
        update: FilePath | None = None,
        format: str | None = None,
        **options: Unpack[Options],
    ) -> int:
        """Translate a document into the new file `output`, or add to `update` what that lacks.

        Return the number of texts that were translated. `format` is an extension, such as "json",
        for a file that has another.
        """
        from tamis.corpus.streams import InputFile
        from tamis.documents.registry import checked_format_name, in_format, open_document
        from tamis.documents.updating import check_update, update_file
        from tamis.text.languages import Languages
        from tamis.translation.inference.documents import translate_document

        destination = output or update
        if not destination or (output and update):
            raise UserError("Give either output, for a new file, or update, to change a file.")
        path = Path(destination).expanduser()
        source = InputFile(Path(file).expanduser())
        if format:
            source = in_format(source, checked_format_name(format))
        request = self._request(domain, **options)
        languages = Languages(self.src, self._model.facts.target_language(domain))
        document = open_document(source, languages)
        translate = partial(translate_document, model=self._model, options=request, report=warn)
        if update:
            check_update(source, path)
            rendered = update_file(document, path, translate)
        else:
            with written_whole(path) as temporary:
                rendered = translate(document)
                temporary.write_bytes(rendered.content)
        for note in rendered.notes:
            warn(note, stacklevel=2)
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
    """This applies `Translator`'s pre- and postprocessing around a model that another program runs.

    For example, it protects placeholders, tags and numbers. `folder` has the exported model. Only
    its config and its tokenizer are read.
    """

    def __init__(self, folder: FilePath, glossary: Terms | None = None) -> None:
        from tamis.translation.model import Request
        from tamis.translation.native.config import read_config, read_tokenizer

        path = Path(folder).expanduser()
        config = read_config(path)
        self._facts = config.facts
        self._vocabulary = read_tokenizer(path, config)
        # The user's function does the decoding. These search settings serve only to put back spans
        # that are missing from its output.
        search = config.search or GREEDY
        self._options = Request("", search, glossary=_load_glossary(glossary, config.facts))

    def translate(
        self, lines: Iterable[str], model: Callable[[list[str]], Iterable[str]]
    ) -> list[str]:
        """Translate lines with the function `model`, and return the finished translations.

        `model` takes a list of preprocessed sentences, and must return one translation for each.
        """
        from tamis.translation.function_model import FunctionModel
        from tamis.translation.inference.translator import line_requests, translate_lines

        function = FunctionModel(model, self._facts, self._vocabulary)
        requests = line_requests(_lines(lines), self._options)
        return _texts_with_warnings(translate_lines(function, requests))


def _check_width(name: str, width: int | None) -> None:
    """Refuse a beam or an `n_best` that is out of bounds. `name` starts the message."""
    if width is not None and not 1 <= width <= MAX_BEAM:
        raise UserError(f"{name} is {width}, but must be from 1 to {MAX_BEAM}.")


def _load_glossary(terms: Terms | None, facts: "ModelFacts") -> "Glossary":
    from tamis.translation.inference.glossary import load_glossary

    if isinstance(terms, str | os.PathLike):
        return load_glossary(Path(terms), facts.src, facts.tgt)
    return load_glossary(terms, facts.src, facts.tgt)


def _lines(text: str | Iterable[str]) -> list[str]:
    """Return the lines of a string or the items of an iterable. Refuse any that is not text."""
    lines = text.split("\n") if isinstance(text, str) else list(text)
    for number, line in enumerate(lines):
        if not isinstance(line, str):
            raise UserError(f"Item {number} is {line!r}, not text. Fill it in, or drop it.")
        if re.search("[\ud800-\udfff]", line):
            raise UserError(f"Item {number} has half of a character. Decode its text as UTF-8.")
    return lines


def _texts_with_warnings(translations: "list[Translation]") -> list[str]:
    """Return the translations' texts, and issue their notes as Python warnings.

    The warnings point at the user's line that called the API.
    """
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
    """Audit a corpus in one file or two, and return what `tamis audit --json` prints."""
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
    """Clean a corpus as `tamis clean` does. Return the counts of kept, dropped and repaired pairs.

    `params` overrides any other params, as in {"filter.strict.max_words": 80}.
    """
    from tamis.cleaning.commands.clean import Inputs, clean_files
    from tamis.cleaning.commands.params import command_params, reading_of

    columns = {"src_column": src_column, "tgt_column": tgt_column, "score_column": score_column}
    reading = reading_of(src, tgt, encoding=encoding, **columns)
    inputs = Inputs(_names(*files), reading, _names(trusted), _names(held_out))
    if not inputs.files:
        raise UserError("No file is named. Give the corpus to clean.")
    changes = {
        "filter.preset": preset,
        "filter.overrides": overrides and os.fspath(overrides),
        **(params or {}),
    }
    checked_params = command_params(reading.languages, changes)
    output_format = format and format.lower()
    return clean_files(inputs, checked_params, Path(out).expanduser(), output_format, cluster)


def _as_list(paths: FilePaths) -> list[FilePath]:
    """Return one path or several as a list."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _names(*arguments: FilePaths) -> list[str]:
    """Return all paths in these arguments as one list of strings."""
    return [os.fspath(path) for argument in arguments for path in _as_list(argument)]


def study_results(
    study: FilePath, table: Literal["runs", "arms", "effects", "trials"] = "runs"
) -> "pandas.DataFrame":
    """Return one table of the results of a study, which is given by its name or its folder."""
    import pandas

    by_name = Path(layout.STUDIES, study, "results.json").expanduser()
    by_folder = Path(study, "results.json").expanduser()
    path = by_name if by_name.is_file() else by_folder
    if not path.is_file():
        raise UserError(f"{by_name} does not exist. Name a study that has ended, or its folder.")
    results = read_json(path)
    tables = [name for name in ("runs", "arms", "effects", "trials") if name in results]
    if table not in tables:
        raise UserError(f"This study has the tables {', '.join(tables)}, not {table!r}.")
    return pandas.json_normalize(results[table])
