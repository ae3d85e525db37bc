"""Parse gettext catalogues, and edit the text of a PO file entry by entry.

polib does the parsing, but it would rewrap a file that it writes. So edits work on *blocks*: a
block is the lines of one entry, with its comments.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any

import polib

from tamis.corpus.streams import InputFile, explained_errors
from tamis.errors import UserError
from tamis.text.lines import BYTE_ORDER_MARK, read_lines

# These variants of a locale, as in sr@latin, name a script.
SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}
# polib would end a line at any of these, though they may be inside a message.
OTHER_BREAKS = re.compile("[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# This line starts a translation.
TRANSLATION = re.compile(r"(#~\s*)?msgstr")
# These lines continue a translation. Any other line after a translation starts the next entry.
CONTINUATION = re.compile(r'(#~\s*)?(msgstr|")|$')
# The group captures the escapes that polib does not know: octal, hexadecimal and the bell. The
# second alternative consumes all other escapes, so that they stay as they are.
ESCAPES = re.compile(r"((?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|a))+)|\\.")


def locale_language(locale: str) -> str:
    """Return the language tag of a locale, such as fr-FR for fr_FR.UTF-8 or sr-Latn for sr@latin.

    Return "" for "LANGUAGE" and "LL", the dummy values in a POT file.
    """
    name, _, variant = locale.strip().partition("@")
    name_without_encoding = name.partition(".")[0]
    language, _, region = name_without_encoding.partition("_")
    if language in ("LANGUAGE", "LL"):
        return ""
    tag = language + SCRIPTS.get(variant, "")
    return f"{tag}-{region}" if region else tag


def catalogue_lines(file: InputFile) -> Iterator[str]:
    """Return the lines of a PO file, decoded with the charset that its header declares."""
    content, encoding = _content_and_encoding(file)
    hint = ", or correct the charset in its header"
    lines = read_lines(BytesIO(content), str(file), encoding, hint)
    return (line.replace(BYTE_ORDER_MARK, "") for line in lines)


def parse_catalogue(file: InputFile) -> Any:
    """Return a PO or MO file as polib's list of entries, with the original line numbers."""
    if file.extension == "mo":
        content, encoding = _content_and_encoding(file)
        with explained_errors(file):
            return polib.mofile(content, encoding=encoding)

    lines = [OTHER_BREAKS.sub(" ", line).strip() for line in catalogue_lines(file)]
    for_polib = []
    for number, line in enumerate(lines, 1):
        is_comment = line.startswith("#")
        # polib would take the last character for the closing quote, whatever it is.
        if line and not is_comment and not line.endswith('"'):
            raise _bad_line(file, number)
        # polib refuses some comments, so all are blanked, except for flags and obsolete entries.
        if is_comment and not line.startswith(("#,", "#~ ")):
            for_polib.append("")
        else:
            for_polib.append(ESCAPES.sub(_escapes_for_polib, line))
    # polib drops the last entry if a comment ends the file, so a dummy obsolete entry is appended.
    for_polib += ['#~ msgid "."', '#~ msgstr ""']
    try:
        return polib.pofile("\n".join(for_polib), encoding="utf-8")
    except OSError as error:
        line_numbers = re.findall(r"\(line (\d+)\)", str(error))
        raise _bad_line(file, int(line_numbers[-1])) from None


def entry_blocks(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each entry's first line number, and its lines with its comments."""
    start = 1
    block: list[str] = []
    is_in_translation = False
    for number, line in enumerate(lines, 1):
        if is_in_translation and not CONTINUATION.match(line.strip()):
            yield start, block
            start = number
            block = []
            is_in_translation = False
        if TRANSLATION.match(line.strip()):
            is_in_translation = True
        block.append(line)
    yield start, block


def line_of(entry: Any) -> int:
    """Return an entry's line number. polib gives 0 for an entry at the very start of its file."""
    return int(entry.linenum) or 1


def block_start(entry: Any, starts: Sequence[int]) -> int:
    """Return the first line number of an entry's block. `starts` lists that of every block."""
    return starts[max(0, bisect(starts, entry.linenum) - 1)]


def with_translations(block: str, entry: Any, forms: Mapping[int, str]) -> str:
    """Return an entry's text with these translations. Its comments and msgid stay as they are."""
    lines = block.rstrip().split("\n")
    first_translation = next(n for n, line in enumerate(lines) if TRANSLATION.match(line.strip()))
    lines = lines[:first_translation]
    for form, text in sorted(forms.items()):
        keyword = f"msgstr[{form}]" if entry.msgid_plural else "msgstr"
        escaped = re.sub(r"[\x00-\x1f\x7f]", _escaped_control, polib.escape(text))
        lines.append(f'{keyword} "{escaped}"')
    return "\n".join(lines)


def _content_and_encoding(file: InputFile) -> tuple[bytes, str]:
    with file.open() as stream:
        content = stream.read()
    return content, polib.detect_encoding(content + b"\n")


def _escapes_for_polib(match: re.Match[str]) -> str:
    """Replace a run of escapes that polib does not know by the text that it stands for."""
    unknown = match[1]
    if not unknown:
        return match[0]
    # Each escape is one byte of UTF-8.
    content = bytes(ord(byte) & 0xFF for byte in unknown.encode().decode("unicode_escape"))
    return OTHER_BREAKS.sub(" ", polib.escape(content.decode(errors="replace")))


def _escaped_control(match: re.Match[str]) -> str:
    """Return C's escape for a control character that polib does not escape."""
    return r"\a" if match[0] == "\a" else f"\\{ord(match[0]):03o}"


def _bad_line(file: InputFile, line: int) -> UserError:
    remedy = "`msgfmt --check` says more."
    return UserError(f"{file}, line {line}: this is not a line of a PO file. {remedy}")
