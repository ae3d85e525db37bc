"""Fill a PO file or a template. New translations are fuzzy, so gettext waits for a review."""

import re
from bisect import bisect
from typing import Any

from babel.messages.plurals import get_plural

from tamis.corpus.formats.gettext import (
    catalogue_lines,
    entry_blocks,
    locale_language,
    parse_catalogue,
    with_translations,
)
from tamis.corpus.streams import InputFile
from tamis.documents.document import Filled, Message, Translate, check_language
from tamis.errors import UserError
from tamis.text.language_labels import locale_of, same_language
from tamis.text.languages import Languages
from tamis.text.plurals import ENGLISH, HINTED_ONE, MANY, ONE, PluralRule
from tamis.text.spans import find_spans, is_known_by_place

COMMENT = "# Machine translation by Tamis\n"
IS_HEADER = re.compile(r'(\s*#.*\n)*\s*msgid\s+""\s+msgstr')
# msgfmt lets a form leave out its number only if fewer of the counts up to 1,000 take it.
FEW_COUNTS = 5


def fill_catalogue(file: InputFile, languages: Languages, translate: Translate) -> Filled:
    catalogue, lines = parse_catalogue(file), list(catalogue_lines(file))
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    blocks = {start: "".join(some).replace("\r\n", "\n") for start, some in entry_blocks(lines)}
    entries = [e for e in catalogue if e.msgid and not e.obsolete]
    fields = _header_fields(catalogue.metadata, entries, languages, str(file))
    plurals = (catalogue.metadata | fields).get("Plural-Forms", "")
    rule = PluralRule.read(plurals) or ENGLISH
    waiting = [(entry, messages) for entry in entries if (messages := _messages(entry, rule))]
    found = iter(translate([each for _, messages in waiting for each in messages.values()]))

    starts, refused = list(blocks), []
    for entry, messages in waiting:
        suggestions = {form: next(found) for form in messages}
        texts = {form: suggestion.text for form, suggestion in suggestions.items()}
        if "java-format" in entry.flags:  # there a lone apostrophe starts a quotation
            texts = {form: re.sub("'+", "''", text) for form, text in texts.items()}
        is_format = any(re.fullmatch(r"(?!no-).*-format", flag) for flag in entry.flags)
        if is_format and any(texts[n].count("%") != messages[n].text.count("%") for n in texts):
            refused.append(entry.linenum)
        else:
            start = starts[max(0, bisect(starts, entry.linenum) - 1)]
            doubts = [
                f"# Check msgstr[{n}]: {s.doubt}.\n" for n, s in suggestions.items() if s.doubt
            ]
            blocks[start] = COMMENT + "".join(doubts) + _filled_entry(blocks[start], entry, texts)
    header = next((start for start, block in blocks.items() if IS_HEADER.match(block)), 0)
    blocks[header] = _with_fields(blocks.get(header, 'msgid ""\nmsgstr ""\n\n'), fields)
    text = "".join(block for _, block in sorted(blocks.items()))
    return Filled(text.replace("\n", ending).encode(), len(waiting) - len(refused), refused)


def _header_fields(
    header: dict[str, str], entries: list[Any], languages: Languages, name: str
) -> dict[str, str]:
    """Those that a template leaves open, or that must change with the new text."""
    fields, declared = {}, locale_language(header.get("Language", ""))
    is_blank = not any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in entries)
    is_of_source = is_blank and same_language(declared, languages.src)
    if declared and not is_of_source:
        check_language(declared, languages.tgt, "target", name)
    else:
        fields["Language"] = languages.tgt.replace("-", "_")
    if "charset=utf-8" not in header.get("Content-Type", "").lower():
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    has_rule = PluralRule.read(header.get("Plural-Forms", "")) and not is_of_source
    if not has_rule and ("Plural-Forms" in header or any(e.msgid_plural for e in entries)):
        if locale := locale_of(languages.tgt):
            return fields | {"Plural-Forms": get_plural(locale).plural_forms}
        raise UserError(
            f"The plurals of {languages.tgt} are not known. Set Plural-Forms in {name}."
        )
    return fields


def _messages(entry: Any, rule: PluralRule) -> dict[int, Message]:
    """Return what to translate for each form that is empty."""
    if not entry.msgid_plural:
        return {} if entry.msgstr else {0: Message(entry.linenum, entry.msgid)}
    one, many = (
        sorted(span.text for span in find_spans(t)) for t in (entry.msgid, entry.msgid_plural)
    )
    singular = rule.form_for[ONE]
    # Russian's form for 1 is also that for 21, so "One file" would be wrong there.
    may_lack = len(rule.counts_of(singular)) < FEW_COUNTS
    # Python refuses a tuple of values that are not all used.
    may_lack &= not ("python-format" in entry.flags and any(map(is_known_by_place, many)))

    def message(form: int) -> Message:
        if form == rule.form_for[MANY]:
            return Message(entry.linenum, entry.msgid_plural)
        if form == singular and entry.msgid == entry.msgid_plural:
            return Message(entry.linenum, entry.msgid, HINTED_ONE)
        if form == singular and (one == many or may_lack):
            return Message(entry.linenum, entry.msgid)
        counts = rule.counts_of(form)
        count = (
            next((count for count in counts if count > MANY), HINTED_ONE)
            if form == singular
            else counts[0]
        )
        return Message(entry.linenum, entry.msgid_plural, count)

    return {form: message(form) for form in range(rule.forms) if not entry.msgstr_plural.get(form)}


def _filled_entry(block: str, entry: Any, texts: dict[int, str]) -> str:
    forms = {form: text for form, text in entry.msgstr_plural.items() if text} | texts
    lines = with_translations(block, entry, forms).split("\n")
    flags = next((n for n, line in enumerate(lines) if line.startswith("#,")), None)
    if flags is None:
        after_comments = (n for n, line in enumerate(lines) if re.match(r"\s*(#\||msg)", line))
        lines.insert(next(after_comments), "#, fuzzy")
    elif "fuzzy" not in entry.flags:
        lines[flags] = "#, fuzzy," + lines[flags][2:]
    return "\n".join(lines) + block[len(block.rstrip()) :]


def _with_fields(block: str, fields: dict[str, str]) -> str:
    for name, value in fields.items():
        # A field may go on over several lines, up to its \n.
        old = re.compile(rf'"{name}:(?:(?!\\n).|\n(?=\s*"))*(?:\\n)?"', re.IGNORECASE)
        line, end = f'"{name}: {value}\\n"', len(block.rstrip())
        if found := old.search(block):
            block = block[: found.start()] + line + block[found.end() :]
        else:
            block = f"{block[:end]}\n{line}{block[end:]}"
    return block
