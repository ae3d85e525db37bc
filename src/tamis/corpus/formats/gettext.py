"""Gettext PO catalogues. A pair's line is its number among the messages and their plurals."""

import re
from collections.abc import Iterator
from gettext import c2py

from babel.messages.pofile import PoFileError, read_po

from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.languages import same_language
from tamis.corpus.streams import InputFile, explained_errors
from tamis.errors import UserError
from tamis.text import BYTE_ORDER_MARK

# The singular is paired with the form for one thing, and the plural with the form for five.
COUNTS = (1, 5)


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
    # A locale may end in an encoding or a variant: fr_FR.UTF-8, sr@latin.
    declared = re.split("[.@]", catalogue.locale_identifier or languages.tgt)[0]
    is_reversed = not same_language(declared, languages.tgt)
    if is_reversed and not same_language(declared, languages.src):
        raise UserError(f"{file} translates into {declared}. Set corpus.tgt or corpus.src to that.")
    # Babel keeps one of two messages with the same text and context, and says nothing.
    kept = {message.lineno for message in catalogue if message.id}
    for line, text in enumerate(lines, 1):
        if re.match(rb'\s*msgid\s+"[^"]', text) and line not in kept:
            raise UserError(
                f"{file}, line {line}: this message came before. Run `msguniq` on the file."
            )
    has_rule = any(b"Plural-Forms:" in text for text in lines)
    with explained_errors(file):
        form_for = c2py(catalogue.plural_expr if has_rule else "n != 1")
    number = 0
    for message in catalogue:
        if not message.id:
            continue
        if isinstance(message.id, str):
            pairs = [(message.id, str(message.string or ""))]
        else:
            forms = dict(enumerate(message.string or ()))
            pairs = [
                (text, forms.get(form_for(n), ""))
                for text, n in zip(message.id, COUNTS, strict=False)
            ]
        for original, translation in pairs:
            # A fuzzy entry is a tool's guess, and gettext does not use it either.
            pair = (original, "" if message.fuzzy else translation)
            number += 1
            yield Row(pair[is_reversed], pair[not is_reversed], number)


def _bad_line(file: InputFile, line: int) -> UserError:
    return UserError(
        f"{file}, line {line}: this is not a line of a PO file. `msgfmt --check` says more."
    )
