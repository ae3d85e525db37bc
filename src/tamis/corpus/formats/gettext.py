"""Gettext catalogues, PO and MO. Pairs are numbered in order, and a plural is a pair too."""

import re
from collections.abc import Iterable, Iterator
from gettext import c2py
from io import BytesIO
from typing import Any

import polib

from tamis.common.text import BYTE_ORDER_MARK, read_lines
from tamis.corpus.formats.rows import OtherLanguages, Reading, Row
from tamis.corpus.languages import find_sides, is_exactly, parse_language, same_language
from tamis.corpus.settings import Languages
from tamis.corpus.streams import InputFile, explained_errors
from tamis.errors import UserError

# The singular is paired with the form for one thing, and the plural with the form for five.
COUNTS = (1, 5)
HEADER = re.compile(rb'^\W*msgid\s+""\s*msgstr((?:\s*".*")+)', re.MULTILINE)
LOCALE = re.compile(r"[a-z]{2}(?:[_-]\w+)?(?:@\w+)?")
SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}
# polib would end a line at any of these, though they may be inside a message.
OTHER_BREAKS = re.compile("[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# These go on with a translation. Any other line after one starts the next entry.
TRANSLATION = re.compile(r"(#~\s*)?msgstr")
CONTINUATION = re.compile(r'(#~\s*)?(msgstr|")|$')


def read_catalogue(file: InputFile, reading: Reading) -> Iterator[Row]:
    languages, catalogue = reading.languages, parse_catalogue(file)
    header, named = locale_language(catalogue.metadata.get("Language", "")), _language_in_name(file)
    declared = header or (named if same_language(named, languages.src) else languages.tgt)
    is_source, is_target = find_sides([declared], languages)
    if not (is_source or is_target):
        raise OtherLanguages(f"{file} translates into {declared}. Set corpus.tgt or src to that.")
    if parse_language(header):
        code = languages.tgt if is_target else languages.src
        reading.keep_to_one_script(code, declared, str(file))
    # As gettext does, take English's rule where the header has none that can be read.
    form_for = plural_rule(catalogue.metadata.get("Plural-Forms", "")) or [1, 0, *[1] * 4]
    number = 0
    for entry in catalogue:
        if entry.obsolete or not entry.msgid:
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if forms := entry.msgstr_plural:
            # A catalogue may have fewer forms than its header says.
            texts = (forms.get(min(form_for[count], max(forms)), "") for count in COUNTS)
            pairs = list(zip((entry.msgid, entry.msgid_plural), texts, strict=True))
        for original, translation in pairs:
            # A fuzzy entry is a tool's guess, and gettext does not use it either.
            pair = (original, "" if "fuzzy" in entry.flags else translation)
            number += 1
            yield Row(pair[not is_target], pair[bool(is_target)], number, record=entry)


def catalogues_for(files: list[InputFile], languages: Languages) -> list[InputFile]:
    """Of a product's catalogues, those that pair the two languages."""
    labels = {file: _declared(file) or _language_in_name(file) for file in files}

    def into(code: str) -> list[InputFile]:
        exact = [file for file, label in labels.items() if is_exactly(label, code)]
        return exact or [file for file, label in labels.items() if same_language(label, code)]

    by_code = {code: into(code) for code in (languages.src, languages.tgt)}
    if all(by_code.values()):
        # A catalogue into the messages' own language is no translation. That language is English.
        english = [code for code in by_code if same_language(code, "en")]
        if len(english) != 1:
            src, tgt = (found[0] for found in by_code.values())
            raise UserError(
                f"{src} translates into {languages.src} and {tgt} into {languages.tgt}, so their "
                "messages may be in a third language. Name only those that pair the two."
            )
        del by_code[english[0]]
    wanted = {file for found in by_code.values() for file in found}
    return [file for file, label in labels.items() if file in wanted or not label]


def _declared(file: InputFile) -> str:
    """From the header alone, since a product has catalogues in a hundred languages."""
    if file.extension == "mo":
        return locale_language(parse_catalogue(file).metadata.get("Language", ""))
    with file.open() as stream:
        header = HEADER.search(stream.read())
    text = re.sub(r'"\s*"', "", header[1].decode("latin-1")) if header else ""
    return locale_language("".join(re.findall(r'(?:"|\\n)Language: *([^\\"]*)', text)[:1]))


def _language_in_name(file: InputFile) -> str:
    """As in `fr.po`, `fr/app.po` or `fr/LC_MESSAGES/app.po`."""
    *folders, stem = file.unpacked_name.with_suffix("").parts
    folders = [folder for folder in folders if folder != "LC_MESSAGES"]
    names = (locale_language(name) for name in (stem, *folders[-1:]) if LOCALE.fullmatch(name))
    return next(filter(parse_language, names), "")


def locale_language(locale: str) -> str:
    """A locale may end in an encoding or a variant: fr_FR.UTF-8, sr@latin."""
    name, _, variant = locale.strip().partition("@")
    language, _, region = name.partition(".")[0].partition("_")
    is_template = language in ("LANGUAGE", "LL")
    return "" if is_template else language + SCRIPTS.get(variant, "") + f"-{region}" * bool(region)


def plural_rule(header: str) -> list[int] | None:
    """The form for each count from 0 to 1,000."""
    try:
        return list(map(c2py(header.partition("plural=")[2].partition(";")[0]), range(1001)))
    except (ValueError, ArithmeticError):
        return None


def _content(file: InputFile) -> tuple[bytes, str]:
    with file.open() as stream:
        content = stream.read()
    return content, polib.detect_encoding(content + b"\n")


def catalogue_lines(file: InputFile) -> Iterator[str]:
    content, encoding = _content(file)
    lines = read_lines(
        BytesIO(content), str(file), encoding, ", or correct the charset in its header"
    )
    return (line.replace(BYTE_ORDER_MARK, "") for line in lines)


def parse_catalogue(file: InputFile) -> Any:
    if file.extension == "mo":
        content, encoding = _content(file)
        with explained_errors(file):
            return polib.mofile(content, encoding=encoding)
    lines = [OTHER_BREAKS.sub(" ", line).strip() for line in catalogue_lines(file)]
    for number, line in enumerate(lines, 1):
        # polib would take the last character for the closing quote, whatever it is.
        if line and not line.startswith("#") and not line.endswith('"'):
            raise _bad_line(file, number)
    # It also refuses some comments, and never keeps the last entry if a comment ends the file.
    wanted = (
        line if not line.startswith("#") or line.startswith(("#,", "#~ ")) else "" for line in lines
    )
    try:
        return polib.pofile("\n".join([*wanted, '#~ msgid "."', '#~ msgstr ""']), encoding="utf-8")
    except OSError as error:
        raise _bad_line(file, int(re.findall(r"\(line (\d+)\)", str(error))[-1])) from None


def _bad_line(file: InputFile, line: int) -> UserError:
    remedy = "`msgfmt --check` says more."
    return UserError(f"{file}, line {line}: this is not a line of a PO file. {remedy}")


def entry_blocks(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each entry's first line number, and its lines with its comments."""
    start, block, is_translated = 1, list[str](), False
    for number, line in enumerate(lines, 1):
        if is_translated and not CONTINUATION.match(line.strip()):
            yield start, block
            start, block, is_translated = number, [], False
        is_translated |= bool(TRANSLATION.match(line.strip()))
        block.append(line)
    yield start, block
