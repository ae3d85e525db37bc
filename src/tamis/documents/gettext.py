"""Fill a PO file or a template. New translations are fuzzy, so gettext waits for a review."""

import re
from bisect import bisect
from collections.abc import Sequence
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
from tamis.documents.document import Document, Rendered, Segment, Suggestion, check_language
from tamis.errors import UserError
from tamis.text.language_labels import locale_of, same_language
from tamis.text.languages import Languages
from tamis.text.plurals import ENGLISH, HINTED_ONE, MANY, ONE, PluralRule
from tamis.text.spans import find_spans, is_known_by_place

COMMENT = "# Machine translation by Tamis\n"
EMPTY_HEADER = 'msgid ""\nmsgstr ""\n\n'
IS_HEADER = re.compile(r'(\s*#.*\n)*\s*msgid\s+""\s+msgstr')
# msgfmt lets a form leave out its number only if fewer of the counts up to 1,000 take it.
FEW_COUNTS = 5


class GettextDocument(Document):
    """This is a PO file or a template. Each empty entry, or form of a plural, is a segment."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        catalogue = parse_catalogue(file)
        self._lines = list(catalogue_lines(file))
        entries = [entry for entry in catalogue if entry.msgid and not entry.obsolete]
        self._new_fields = _header_fields(catalogue.metadata, entries, languages, str(file))
        plural_forms = (catalogue.metadata | self._new_fields).get("Plural-Forms", "")
        rule = PluralRule.read(plural_forms) or ENGLISH
        with_segments = ((entry, _empty_forms(entry, rule)) for entry in entries)
        self._unfilled = [(entry, forms) for entry, forms in with_segments if forms]

    def segments(self) -> list[Segment]:
        return [segment for _, forms in self._unfilled for segment in forms.values()]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        # The text of each entry is kept by its first line, so that the others stay as they are.
        blocks = {
            start: "".join(lines).replace("\r\n", "\n")
            for start, lines in entry_blocks(self._lines)
        }
        starts = list(blocks)
        remaining = iter(translations)
        refused = []
        for entry, segments in self._unfilled:
            suggestions = {form: next(remaining) for form in segments}
            texts = {form: _escaped(each.text, entry) for form, each in suggestions.items()}
            if _breaks_format(entry, segments, texts):
                refused.append(entry.linenum)
                continue
            doubts = "".join(
                f"# Check msgstr[{form}]: {each.doubt}.\n"
                for form, each in suggestions.items()
                if each.doubt
            )
            start = starts[max(0, bisect(starts, entry.linenum) - 1)]
            blocks[start] = COMMENT + doubts + _filled_entry(blocks[start], entry, texts)

        header = next((start for start, block in blocks.items() if IS_HEADER.match(block)), 0)
        blocks[header] = _with_fields(blocks.get(header, EMPTY_HEADER), self._new_fields)
        text = "".join(block for _, block in sorted(blocks.items()))
        if self._lines and self._lines[0].endswith("\r\n"):
            text = text.replace("\n", "\r\n")
        return Rendered(text.encode(), len(self._unfilled) - len(refused), refused)


def _escaped(text: str, entry: Any) -> str:
    """Double the apostrophes of a Java message, in which a lone one starts a quotation."""
    return re.sub("'+", "''", text) if "java-format" in entry.flags else text


def _breaks_format(entry: Any, segments: dict[int, Segment], texts: dict[int, str]) -> bool:
    """Say whether the translation of a format string has gained or lost a per cent sign."""
    is_format = any(re.fullmatch(r"(?!no-).*-format", flag) for flag in entry.flags)
    return is_format and any(
        texts[form].count("%") != segment.text.count("%") for form, segment in segments.items()
    )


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


def _empty_forms(entry: Any, rule: PluralRule) -> dict[int, Segment]:
    """Return what to translate for each form that is empty."""
    if not entry.msgid_plural:
        return {} if entry.msgstr else {0: Segment(entry.linenum, entry.msgid)}
    one, many = (
        sorted(span.text for span in find_spans(t)) for t in (entry.msgid, entry.msgid_plural)
    )
    singular = rule.form_for[ONE]
    # Russian's form for 1 is also that for 21, so "One file" would be wrong there.
    may_lack = len(rule.counts_of(singular)) < FEW_COUNTS
    # Python refuses a tuple of values that are not all used.
    may_lack &= not ("python-format" in entry.flags and any(map(is_known_by_place, many)))

    def message(form: int) -> Segment:
        if form == rule.form_for[MANY]:
            return Segment(entry.linenum, entry.msgid_plural)
        if form == singular and entry.msgid == entry.msgid_plural:
            return Segment(entry.linenum, entry.msgid, HINTED_ONE)
        if form == singular and (one == many or may_lack):
            return Segment(entry.linenum, entry.msgid)
        counts = rule.counts_of(form)
        count = (
            next((count for count in counts if count > MANY), HINTED_ONE)
            if form == singular
            else counts[0]
        )
        return Segment(entry.linenum, entry.msgid_plural, count)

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
