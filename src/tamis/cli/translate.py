"""`tamis translate`."""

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
from tamis.documents.registry import is_document
from tamis.errors import UserError
from tamis.text.lines import read_lines
from tamis.translation.inference.documents import translate_document
from tamis.translation.inference.glossary import load_glossary
from tamis.translation.inference.translations import Translation, with_all_warnings
from tamis.translation.inference.translator import line_requests, sampling_seed, translate_lines
from tamis.translation.loading import default_search, load_translation_model
from tamis.translation.model import ModelFacts, Request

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
) -> None:
    """Translate a document, a text file or standard input, with the command's options."""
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
    given = InputFile(file) if file and str(file) != "-" else None
    with _writer(output) as write:
        if given and is_document(given):
            if as_json or n_best:
                raise UserError(f"--json and --n-best are for lines of text, not for {given}.")
            rendered = translate_document(given, model, options, say)
            write(rendered.content.decode())
            say(f"Filled {rendered.entries:,} entries, and marked them as machine translations.")
            return
        done = 0
        for lines in _groups(given, facts):
            translations = translate_lines(model, line_requests(lines, options, done))
            if as_json:
                translations = with_all_warnings(lines, translations, facts.src)
            for number, translation in enumerate(translations, done + 1):
                if not as_json:
                    for note in translation.notes(number):
                        say(note)
                write(_shown(translation, number, bool(n_best), as_json) + "\n")
            done += len(lines)


@contextmanager
def _writer(output: Path | None) -> Iterator[Callable[[str], object]]:
    if not output:
        yield partial(show, end="")
        return
    with written_whole(output) as place, place.open("w", encoding="utf-8", newline="") as stream:
        yield stream.write


def _shown(translation: Translation, number: int, is_list: bool, as_json: bool) -> str:
    every = translation, *translation.alternatives
    if as_json:
        fields = [
            {key: getattr(each, key) for key in ("text", "confidence", "warnings")}
            for each in every
        ]
        return json.dumps(fields[0] | ({"n_best": fields} if is_list else {}), ensure_ascii=False)
    if is_list:
        return "\n".join(f"{number}\t{each.confidence:.4f}\t{each.text}" for each in every)
    return translation.text


def _groups(file: InputFile | None, facts: ModelFacts) -> Iterator[list[str]]:
    if file:
        return _as_they_arrive(file.lines())
    if sys.stdin.isatty():
        return _prompted(facts.src, facts.tgt)
    # Not sys.stdin itself: Python cannot shut down while a thread waits on that.
    stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    return _as_they_arrive(read_lines(stream, "standard input"))


def _prompted(src: str, tgt: str) -> Iterator[list[str]]:
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` editing and history)
    say(f"Translating {src} to {tgt}. Ctrl+D ends.")
    with suppress(EOFError):
        while True:
            # Only a terminal on both ends gets the prompt, which would otherwise go in the output.
            typed = input(f"{src}> " if sys.stdout.isatty() else "")
            yield list(read_lines(BytesIO(os.fsencode(typed) + b"\n"), "the typed text"))
    say("")


def _as_they_arrive(lines: Iterator[str]) -> Iterator[list[str]]:
    """Large groups from a file, yet no wait for a program that sends a line and expects a reply."""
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
        items = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
