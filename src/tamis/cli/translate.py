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
from tamis.corpus.streams import FILLABLE_ENDINGS, InputFile
from tamis.errors import UserError
from tamis.text.lines import read_lines
from tamis.translation.inference.translations import Translation, with_all_warnings
from tamis.translation.inference.translator import LineTranslator
from tamis.translation.native.config import ModelConfig

LINES_AT_ONCE = 2000


def translate_input(
    file: Path | None,
    output: Path | None,
    translator: LineTranslator,
    domain: str | None,
    n_best: int | None,
    seed: int | None,
    as_json: bool,
) -> None:
    """With a seed, the translations are samples."""
    translator.config.check_domain(domain)
    given = InputFile(file) if file and str(file) != "-" else None
    with _writer(output) as write:
        if given and given.extension in FILLABLE_ENDINGS:
            from tamis.translation.inference.documents import fill

            if as_json or n_best:
                raise UserError(f"--json and --n-best are for lines of text, not for {given}.")
            filled = fill(given, translator, domain, seed, say)
            write(filled.content.decode())
            say(f"Filled {filled.entries:,} entries, and marked them as machine translations.")
            return
        done = 0
        for lines in _groups(given, translator.config):
            start = None if seed is None else (seed, done)
            found = translator.translate(
                lines, [domain] * len(lines), n_best=n_best or 1, seed=start
            )
            found = with_all_warnings(lines, found, translator.config.src) if as_json else found
            for number, translation in enumerate(found, done + 1):
                for note in () if as_json else translation.notes(number):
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


def _groups(file: InputFile | None, config: ModelConfig) -> Iterator[list[str]]:
    if file:
        return _as_they_arrive(file.lines())
    if sys.stdin.isatty():
        return _prompted(config.src, config.tgt)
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
