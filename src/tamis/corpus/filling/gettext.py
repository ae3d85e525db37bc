"""Fill a PO file or a template. New translations are fuzzy, so gettext waits for a review."""

import re
from bisect import bisect
from contextlib import suppress
from typing import Any

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from tamis.corpus.filling.messages import Filled, Message, Translate, check_language
from tamis.corpus.formats.gettext import (
    TRANSLATION,
    catalogue_lines,
    entry_blocks,
    locale_language,
    parse_catalogue,
    plural_rule,
)
from tamis.corpus.languages import same_language
from tamis.corpus.settings import Languages
from tamis.corpus.spans import find_spans, is_known_by_place
from tamis.corpus.streams import InputFile
from tamis.errors import UserError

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
    rule = plural_rule(plurals) or [0, 0]
    forms = max([max(rule) + 1, *map(int, re.findall(r"nplurals *= *(\d)", plurals))])
    waiting = [(entry, sources) for entry in entries if (sources := _sources(entry, rule, forms))]
    found = iter(
        translate([Message(e.linenum, text) for e, sources in waiting for text in sources.values()])
    )
    starts, refused = list(blocks), []
    for entry, sources in waiting:
        texts = {form: next(found) for form in sources}
        if "java-format" in entry.flags:  # there a lone apostrophe starts a quotation
            texts = {form: re.sub("'+", "''", text) for form, text in texts.items()}
        is_format = any(re.fullmatch(r"(?!no-).*-format", flag) for flag in entry.flags)
        if is_format and any(texts[form].count("%") != sources[form].count("%") for form in texts):
            refused.append(entry.linenum)
        else:
            start = starts[max(0, bisect(starts, entry.linenum) - 1)]
            blocks[start] = _filled_entry(blocks[start], entry, texts)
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
    has_rule = plural_rule(header.get("Plural-Forms", "")) and not is_of_source
    if not has_rule and ("Plural-Forms" in header or any(e.msgid_plural for e in entries)):
        with suppress(ValueError, UnknownLocaleError):
            return fields | {
                "Plural-Forms": get_plural(languages.tgt.replace("-", "_")).plural_forms
            }
        raise UserError(
            f"The plurals of {languages.tgt} are not known. Set Plural-Forms in {name}."
        )
    return fields


def _sources(entry: Any, rule: list[int], forms: int) -> dict[int, str]:
    """The text to translate for each form that is empty."""
    if not entry.msgid_plural:
        return {} if entry.msgstr else {0: entry.msgid}
    one, many = (
        sorted(span.text for span in find_spans(t)) for t in (entry.msgid, entry.msgid_plural)
    )
    # Russian's form for 1 is also that for 21, so "One file" would be wrong there.
    may_lack = rule.count(rule[1]) < FEW_COUNTS
    # Python refuses a tuple of values that are not all used.
    may_lack &= not ("python-format" in entry.flags and any(map(is_known_by_place, many)))
    fits = forms > 1 and (one == many or may_lack)
    return {
        form: entry.msgid if fits and form == rule[1] else entry.msgid_plural
        for form in range(forms)
        if not entry.msgstr_plural.get(form)
    }


def _filled_entry(block: str, entry: Any, texts: dict[int, str]) -> str:
    lines = block.rstrip().split("\n")
    lines = lines[: next(n for n, line in enumerate(lines) if TRANSLATION.match(line.strip()))]
    flags = next((n for n, line in enumerate(lines) if line.startswith("#,")), None)
    if flags is None:
        after_comments = (n for n, line in enumerate(lines) if re.match(r"\s*(#\||msg)", line))
        lines.insert(next(after_comments), "#, fuzzy")
    elif "fuzzy" not in entry.flags:
        lines[flags] = "#, fuzzy," + lines[flags][2:]
    forms = {form: text for form, text in entry.msgstr_plural.items() if text} | texts
    for form, text in sorted(forms.items()):
        lines.append(f'msgstr{f"[{form}]" * bool(entry.msgid_plural)} "{polib.escape(text)}"')
    return COMMENT + "\n".join(lines) + block[len(block.rstrip()) :]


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
