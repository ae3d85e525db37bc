"""`tamis translate`."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from queue import Queue
from threading import Thread

from tamis.common.progress import say, show
from tamis.common.text import read_lines
from tamis.corpus.streams import InputFile
from tamis.translation.loading import load_translator

LINES_AT_ONCE = 2000


def translate_input(file: Path | None, name: str, beam: int | None, domain: str | None) -> None:
    translator = load_translator(name, beam)
    model = translator.model
    model.config.check_domain(domain)
    groups: Iterable[list[str]]
    if file and str(file) != "-":
        groups = _as_they_arrive(InputFile(file).lines())
    elif sys.stdin.isatty():
        groups = _prompted(model.config.src, model.config.tgt)
    else:
        # Not sys.stdin itself: Python cannot shut down while a thread waits on that.
        stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        groups = _as_they_arrive(read_lines(stream, "standard input"))
    number = 0
    for lines in groups:
        for translation in translator.translate(lines, [domain] * len(lines)):
            number += 1
            if translation.parts > 1:
                say(f"Line {number} is long, and was translated in {translation.parts} parts.")
            if translation.reached_limit:
                say(f"Line {number}: the model did not end its translation, and was stopped.")
            show(translation.text)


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
