"""`tamis translate`, which translates a file, a pipe or what is typed."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from queue import Queue
from threading import Thread

from tamis.common.files import written_whole
from tamis.common.progress import say, show
from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, cannot_update
from tamis.documents.registry import (
    BILINGUAL,
    TEXT,
    HeldFile,
    checked_format_name,
    format_of,
    in_format,
    is_document,
    open_document,
)
from tamis.documents.updating import check_update, update_file
from tamis.errors import UserError
from tamis.text.languages import Languages
from tamis.text.lines import read_lines
from tamis.translation.inference.documents import translate_document
from tamis.translation.inference.glossary import load_glossary
from tamis.translation.inference.translations import Translation
from tamis.translation.inference.translator import line_requests, sampling_seed, translate_lines
from tamis.translation.loading import default_search, load_translation_model, read_facts
from tamis.translation.model import ModelFacts, Request, TranslationModel

# About this many lines are read ahead, and translated together.
LINES_AT_ONCE = 2000


def translate_input(
    file: Path | None,
    output: Path | None,
    model_names: list[str],
    *,
    beam: int | None,
    domain: str | None,
    glossary: Path | None,
    n_best: int | None,
    sample: bool,
    seed: int | None,
    as_json: bool,
    update: Path | None = None,
    format_name: str | None = None,
) -> None:
    """Translate a document, a text file or standard input, with the command's options."""
    input_file = InputFile(file) if file and str(file) != "-" else None
    document_file = _as_document(input_file, format_name, model_names[0])
    if document_file and (as_json or n_best):
        raise UserError(f"--json and --n-best are for lines of text, not for {document_file}.")
    if update and output:
        raise UserError("--update changes a file, and --output writes a new one. Give only one.")
    if update and not document_file:
        raise cannot_update(input_file or "Standard input")
    if update and document_file:
        check_update(document_file, update)

    request_seed = sampling_seed(sample, seed)
    model = load_translation_model(model_names)
    facts = model.facts
    facts.check_domain(domain)
    options = Request(
        text="",
        search=default_search(facts, beam),
        domain=domain,
        glossary=load_glossary(glossary, facts.src, facts.tgt),
        n_best=n_best or 1,
        seed=request_seed,
    )
    if document_file:
        document = open_document(document_file, Languages(facts.src, facts.target_language(domain)))
        translate = partial(translate_document, model=model, options=options, report=say)
        _fill(document, translate, output, update)
        return
    with _writer(output) as write:
        groups = _groups_of_lines(input_file, facts)
        for text in _translated(groups, model, options, bool(n_best), as_json):
            write(f"{text}\n")


def _as_document(file: InputFile | None, format_name: str | None, model: str) -> InputFile | None:
    """Return the input if it is a document, or None if it is plain text. None is standard input."""
    if not format_name:
        return file if file and is_document(file, partial(_source_language, model)) else None
    extension = checked_format_name(format_name)
    if extension == TEXT:
        return None
    if file:
        return in_format(file, extension)
    return HeldFile(Path("standard input"), content=sys.stdin.buffer.read(), format_name=extension)


def _source_language(model: str) -> str:
    """Return a model's source language without loading it, or "" if it is in no local folder."""
    with suppress(UserError):
        return read_facts(Path(model).expanduser()).src
    return ""


def _fill(
    document: Document,
    translate: Callable[[Document], Rendered],
    output: Path | None,
    update: Path | None,
) -> None:
    """Translate a document into the file to update, a new file or standard output."""
    if update:
        rendered = update_file(document, update, translate)
    elif output:
        with written_whole(output) as place:
            rendered = translate(document)
            place.write_bytes(rendered.content)
    else:
        rendered = translate(document)
        sys.stdout.buffer.write(rendered.content)
        sys.stdout.buffer.flush()

    for note in rendered.notes:
        say(note)
    if update and not rendered.entries and not rendered.refused:
        say(f"{update} lacks no translation.")
    elif format_of(document.file) in BILINGUAL:
        say(f"Entries filled and marked as machine translations: {rendered.entries:,}")
    else:
        say(f"Texts translated: {rendered.entries:,}")


def _translated(
    groups: Iterator[list[str]],
    model: TranslationModel,
    options: Request,
    is_list: bool,
    as_json: bool,
) -> Iterator[str]:
    """Yield the output for each line. Warnings go into the JSON, or else to standard error."""
    done = 0
    for lines in groups:
        translations = translate_lines(model, line_requests(lines, options, done))
        if as_json:
            from tamis.translation.inference.prose_warnings import with_all_warnings

            translations = with_all_warnings(lines, translations, model, options.glossary)
        for number, translation in enumerate(translations, done + 1):
            if as_json:
                yield _as_json(translation, is_list)
                continue
            for note in translation.notes(number):
                say(note)
            yield _as_n_best_rows(translation, number) if is_list else translation.text
        done += len(lines)


@contextmanager
def _writer(output: Path | None) -> Iterator[Callable[[str], object]]:
    """Yield a function that writes to the new file `output`, or else to standard output."""
    if not output:
        yield partial(show, end="")
        return
    with written_whole(output) as place, place.open("w", encoding="utf-8", newline="") as stream:
        yield stream.write


def _as_json(translation: Translation, is_list: bool) -> str:
    """Return a translation as one line of JSON. `is_list` adds the n-best list."""
    n_best = [
        {"text": entry.text, "confidence": entry.confidence, "warnings": entry.warnings}
        for entry in (translation, *translation.alternatives)
    ]
    content = {**n_best[0], "n_best": n_best} if is_list else n_best[0]
    return json.dumps(content, ensure_ascii=False)


def _as_n_best_rows(translation: Translation, number: int) -> str:
    """Return a row for each of the best translations: line number, confidence and text."""
    n_best = translation, *translation.alternatives
    return "\n".join(f"{number}\t{entry.confidence:.4f}\t{entry.text}" for entry in n_best)


def _groups_of_lines(file: InputFile | None, facts: ModelFacts) -> Iterator[list[str]]:
    """Return the lines of the file, or else of standard input, in groups to translate at once."""
    if file:
        return _as_they_arrive(file.lines())
    if sys.stdin.isatty():
        return _prompted(facts.src, facts.tgt)
    # This opens a second stream, since Python cannot shut down while a thread waits on sys.stdin.
    stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    return _as_they_arrive(read_lines(stream, "standard input"))


def _prompted(src: str, tgt: str) -> Iterator[list[str]]:
    """Yield each line that the user types at a terminal, as a group of its own."""
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` editing and history)
    say(f"Translating {src} to {tgt}. Ctrl+D ends.")
    with suppress(EOFError):
        while True:
            # If standard output is redirected, there is no prompt, as it would end up in there.
            typed = input(f"{src}> " if sys.stdout.isatty() else "")
            yield list(read_lines(BytesIO(os.fsencode(typed) + b"\n"), "the typed text"))
    say("")


def _as_they_arrive(lines: Iterator[str]) -> Iterator[list[str]]:
    """Read lines in a thread, and yield those that have arrived so far as one group.

    So a file gives large groups, yet a program that sends one line and waits gets its reply.
    """
    # The last item is None, or the error that ended the reading.
    arrived: Queue[str | Exception | None] = Queue(LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        items = [arrived.get()]  # Only this call blocks.
        items += [arrived.get() for _ in range(arrived.qsize())]
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
