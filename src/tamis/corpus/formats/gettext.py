"""Gettext PO catalogues. A pair's line is its number among the messages and their plurals."""

from collections.abc import Iterator

from babel.messages.pofile import PoFileError, read_po

from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.languages import same_language
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text import BYTE_ORDER_MARK


def read_catalogue(file: InputFile, reading: Reading) -> Iterator[Row]:
    with file.open() as stream:
        lines = [line.removeprefix(BYTE_ORDER_MARK.encode()) for line in stream]
        for number, text in enumerate(map(bytes.strip, lines), 1):
            # Babel would take the last character for the closing quote, whatever it is.
            if text and not text.startswith(b"#") and not text.endswith(b'"'):
                raise _bad_line(file, number)
        try:
            catalogue = read_po(lines, ignore_obsolete=True, abort_invalid=True)
        except PoFileError as error:
            raise _bad_line(file, error.lineno + 1) from None
        except UnicodeDecodeError as error:
            line = next(n for n, text in enumerate(lines, 1) if error.object in text)
            raise UserError(
                f"{file}, line {line}: byte 0x{error.object[error.start]:02X} is not "
                f"{error.encoding}. Correct the charset in the header, or save the file as UTF-8."
            ) from None
    languages = reading.languages
    declared = catalogue.locale_identifier or languages.tgt
    is_reversed = not same_language(declared, languages.tgt)
    if is_reversed and not same_language(declared, languages.src):
        raise UserError(f"{file} translates into {declared}. Set corpus.tgt or corpus.src to that.")
    number = 0
    for message in catalogue:
        if not message.id:
            continue
        originals = [message.id] if isinstance(message.id, str) else message.id
        forms = [message.string] if isinstance(message.string, str) else message.string or [""]
        for index, original in enumerate(originals):
            # A fuzzy entry is a tool's guess, and gettext does not use it either.
            translation = "" if message.fuzzy else forms[min(index, len(forms) - 1)]
            number += 1
            yield Row(
                *((translation, original) if is_reversed else (original, translation)), number
            )


def _bad_line(file: InputFile, line: int) -> UserError:
    return UserError(
        f"{file}, line {line}: this is not a line of a PO file. `msgfmt --check` says more."
    )
