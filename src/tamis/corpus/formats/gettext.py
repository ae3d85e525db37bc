"""Gettext catalogues, PO and MO. Pairs are numbered in order, and each form of a plural is one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from typing import Any

import polib

from tamis.corpus.formats.rows import OtherLanguages, Reading, Row
from tamis.corpus.streams import InputFile, explained_errors
from tamis.errors import UserError
from tamis.text.language_labels import find_sides, is_exactly, parse_language, same_language
from tamis.text.languages import Languages
from tamis.text.lines import BYTE_ORDER_MARK, read_lines
from tamis.text.plurals import ENGLISH, FRACTION, HINTED_ONE, MANY, ONE, PluralRule
from tamis.text.spans import find_spans

HEADER = re.compile(rb'^\W*msgid\s+""\s*msgstr((?:\s*".*")+)', re.MULTILINE)
LOCALE = re.compile(r"[a-z]{2}(?:[_-]\w+)?(?:@\w+)?")
SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}
# polib would end a line at any of these, though they may be inside a message.
OTHER_BREAKS = re.compile("[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# These go on with a translation. Any other line after one starts the next entry.
TRANSLATION = re.compile(r"(#~\s*)?msgstr")
CONTINUATION = re.compile(r'(#~\s*)?(msgstr|")|$')
# polib knows none of C's escapes by number, nor the bell. The other branch passes over the rest.
ESCAPES = re.compile(r"((?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|a))+)|\\.")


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
    rule = PluralRule.read(catalogue.metadata.get("Plural-Forms", "")) or ENGLISH
    number = 0
    for entry in catalogue:
        if entry.obsolete or not entry.msgid:
            continue
        for original, translation, count in _pairs_of(entry, rule):
            # A fuzzy entry is a tool's guess, and gettext does not use it either.
            pair = (original, "" if "fuzzy" in entry.flags else translation)
            number += 1
            yield Row(pair[not is_target], pair[bool(is_target)], number, None, entry, count)


def _pairs_of(entry: Any, rule: PluralRule) -> Iterator[tuple[str, str, float | None]]:
    """Yield a message and its translation, or each form of a plural with its count."""
    if not (forms := entry.msgstr_plural):
        yield entry.msgid, entry.msgstr, None
        return

    def text_of(form: int) -> str:
        return forms.get(min(form, max(forms)), "")  # it may have fewer forms than its header says

    singular, usual = rule.form_for[ONE], rule.form_for[MANY]
    has_more_spans = len([*find_spans(text_of(singular))]) > len([*find_spans(entry.msgid)])
    later_counts = [count for count in rule.counts_of(singular) if count > MANY]
    if has_more_spans and later_counts and singular != usual:
        # Russian's form for 1 is also that for 21, so it translates "%d files", not "One file".
        yield entry.msgid_plural, text_of(singular), later_counts[0]
    elif entry.msgid == entry.msgid_plural and singular != usual:
        yield entry.msgid, text_of(singular), HINTED_ONE
    else:
        yield entry.msgid, text_of(singular), ONE
    for form in range(rule.forms):
        count = MANY if form == usual else rule.counts_of(form)[0]
        is_optional = form != usual and (form not in forms or count == FRACTION)
        if count != ONE and (forms.get(form) or not is_optional):
            yield entry.msgid_plural, text_of(form), count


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
        ESCAPES.sub(_as_polib_reads, line)
        if not line.startswith("#") or line.startswith(("#,", "#~ "))
        else ""
        for line in lines
    )
    try:
        return polib.pofile("\n".join([*wanted, '#~ msgid "."', '#~ msgstr ""']), encoding="utf-8")
    except OSError as error:
        raise _bad_line(file, int(re.findall(r"\(line (\d+)\)", str(error))[-1])) from None


def _as_polib_reads(escapes: re.Match[str]) -> str:
    if not escapes[1]:
        return escapes[0]
    written = bytes(ord(each) & 0xFF for each in escapes[1].encode().decode("unicode_escape"))
    return OTHER_BREAKS.sub(" ", polib.escape(written.decode(errors="replace")))


def with_translations(block: str, entry: Any, forms: Mapping[int, str]) -> str:
    """Return an entry's text with these translations. Its comments and its key stay as they are."""

    def by_number(control: re.Match[str]) -> str:
        return r"\a" if control[0] == "\a" else f"\\{ord(control[0]):03o}"

    lines = block.rstrip().split("\n")
    del lines[next(n for n, line in enumerate(lines) if TRANSLATION.match(line.strip())) :]
    for form, text in sorted(forms.items()):
        keyword = f"msgstr[{form}]" if entry.msgid_plural else "msgstr"
        escaped = re.sub(r"[\x00-\x1f\x7f]", by_number, polib.escape(text))
        lines.append(f'{keyword} "{escaped}"')
    return "\n".join(lines)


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
