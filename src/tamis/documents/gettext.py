"""Translate the empty entries of a PO or POT file.

New translations are flagged as fuzzy, so gettext does not use them until they are reviewed.
"""

import re
from collections.abc import Sequence
from typing import Any

from babel.messages.plurals import get_plural

from tamis.corpus.formats.gettext import later_singular_count
from tamis.corpus.formats.po_syntax import (
    block_start,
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
from tamis.text.spans import find_spans, is_positional

# This goes above each entry that is filled.
COMMENT = "# Machine translation by Tamis\n"
# A file without a header gets this one, with the fields that it needs.
EMPTY_HEADER = 'msgid ""\nmsgstr ""\n\n'
IS_HEADER = re.compile(r'(\s*#.*\n)*\s*msgid\s+""\s+msgstr')
# msgfmt lets a plural form omit the number's placeholder only if fewer than this many of the
# numbers up to 1,000 select that form.
FEW_COUNTS = 5


class GettextDocument(Document):
    """This is a PO or POT file. Each empty entry, or empty form of a plural, is a segment."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        catalogue = parse_catalogue(file)
        self._lines = list(catalogue_lines(file))
        entries = [entry for entry in catalogue if entry.msgid and not entry.obsolete]
        self._new_fields = _header_fields(catalogue.metadata, entries, languages, str(file))
        plural_forms = (catalogue.metadata | self._new_fields).get("Plural-Forms", "")
        rule = PluralRule.read(plural_forms) or ENGLISH
        # Each entry that needs a translation is listed with the segment of each empty form.
        self._unfilled: list[tuple[Any, dict[int, Segment]]] = []
        for entry in entries:
            if forms := _empty_forms(entry, rule):
                self._unfilled.append((entry, forms))

    def segments(self) -> list[Segment]:
        return [segment for _, forms in self._unfilled for segment in forms.values()]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        # This maps each entry's first line number to its raw text, so untouched entries stay as
        # they are.
        blocks = {
            start: "".join(lines).replace("\r\n", "\n")
            for start, lines in entry_blocks(self._lines)
        }
        starts = list(blocks)
        remaining = iter(translations)
        refused = []
        for entry, segments in self._unfilled:
            suggestions = {form: next(remaining) for form in segments}
            texts = {
                form: _escaped(suggestion.text, entry) for form, suggestion in suggestions.items()
            }
            if _breaks_format(entry, segments, texts):
                refused.append(entry.linenum)
                continue
            doubts = "".join(
                f"# Check msgstr[{form}]: {warning}.\n"
                for form, suggestion in suggestions.items()
                for warning in suggestion.warnings
            )
            start = block_start(entry, starts)
            blocks[start] = COMMENT + doubts + _filled_entry(blocks[start], entry, texts)

        # A new header gets the line 0, so that it comes first.
        header_start = next((start for start, block in blocks.items() if IS_HEADER.match(block)), 0)
        header = blocks.get(header_start, EMPTY_HEADER)
        blocks[header_start] = _with_fields(header, self._new_fields)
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
    """Return the header fields to set: those that a POT file leaves blank, or that must change.

    Refuse a file that is meant for another target language.
    """
    fields = {}
    declared = locale_language(header.get("Language", ""))
    is_blank = not any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in entries)
    # Some POT files declare the source language. Their plural rule is then wrong for the target.
    declares_source = is_blank and same_language(declared, languages.src)
    if declared and not declares_source:
        check_language(declared, languages.tgt, "target", name)
    else:
        fields["Language"] = languages.tgt.replace("-", "_")

    if "charset=utf-8" not in header.get("Content-Type", "").lower():
        fields["Content-Type"] = "text/plain; charset=UTF-8"

    has_rule = PluralRule.read(header.get("Plural-Forms", "")) and not declares_source
    needs_rule = "Plural-Forms" in header or any(entry.msgid_plural for entry in entries)
    if needs_rule and not has_rule:
        locale = locale_of(languages.tgt)
        if not locale:
            raise UserError(
                f"The plurals of {languages.tgt} are not known. Set Plural-Forms in {name}."
            )
        fields["Plural-Forms"] = get_plural(locale).plural_forms
    return fields


def _empty_forms(entry: Any, rule: PluralRule) -> dict[int, Segment]:
    """Return the segment to translate for each empty form of an entry, by the form's index.

    An entry without a plural has only the form 0.
    """
    if not entry.msgid_plural:
        return {} if entry.msgstr else {0: Segment(entry.linenum, entry.msgid)}
    return {
        form: _segment_of_form(entry, form, rule)
        for form in range(rule.forms)
        if not entry.msgstr_plural.get(form)
    }


def _segment_of_form(entry: Any, form: int, rule: PluralRule) -> Segment:
    """Return the segment to translate for one form of a plural.

    If the English text alone does not identify the form, the segment has a `form_count`: a number
    that tells the model which form is wanted.
    """
    if form == rule.form_for[MANY]:
        return Segment(entry.linenum, entry.msgid_plural)
    if form != rule.form_for[ONE]:
        return Segment(entry.linenum, entry.msgid_plural, rule.counts_of(form)[0])
    if entry.msgid == entry.msgid_plural:
        return Segment(entry.linenum, entry.msgid, HINTED_ONE)
    if _msgid_suits_singular(entry, rule):
        return Segment(entry.linenum, entry.msgid)
    return Segment(entry.linenum, entry.msgid_plural, later_singular_count(rule) or HINTED_ONE)


def _msgid_suits_singular(entry: Any, rule: PluralRule) -> bool:
    """Say whether the singular form can be translated from `msgid` rather than `msgid_plural`.

    The risk is that `msgid` lacks a placeholder, as with "One file" and "%d files".
    """
    singular_spans = sorted(span.text for span in find_spans(entry.msgid))
    plural_spans = sorted(span.text for span in find_spans(entry.msgid_plural))
    if singular_spans == plural_spans:
        return True
    # Python's % operator raises an error if the string does not use all its positional values.
    if "python-format" in entry.flags and any(is_positional(span) for span in plural_spans):
        return False
    # In Russian, 21 takes the same form as 1, so "One file" would be wrong there.
    return len(rule.counts_of(rule.form_for[ONE])) < FEW_COUNTS


def _filled_entry(block: str, entry: Any, texts: dict[int, str]) -> str:
    """Return an entry's text with the translations in `texts` added, and with the fuzzy flag."""
    old_texts = {form: text for form, text in entry.msgstr_plural.items() if text}
    lines = with_translations(block, entry, old_texts | texts).split("\n")
    flags_line = next((n for n, line in enumerate(lines) if line.startswith("#,")), None)
    if flags_line is None:
        # Flags come after the comments, but before the previous msgid (#|).
        after_comments = next(n for n, line in enumerate(lines) if re.match(r"\s*(#\||msg)", line))
        lines.insert(after_comments, "#, fuzzy")
    elif "fuzzy" not in entry.flags:
        lines[flags_line] = "#, fuzzy," + lines[flags_line].removeprefix("#,")
    trailing_space = block[len(block.rstrip()) :]
    return "\n".join(lines) + trailing_space


def _with_fields(header: str, fields: dict[str, str]) -> str:
    """Return the header's text with these fields replaced, or added at its end."""
    for name, value in fields.items():
        line = f'"{name}: {value}\\n"'
        # A field may go on over several lines, up to its \n.
        old = re.search(rf'"{name}:(?:(?!\\n).|\n(?=\s*"))*(?:\\n)?"', header, re.IGNORECASE)
        if old:
            header = header[: old.start()] + line + header[old.end() :]
        else:
            end = len(header.rstrip())
            header = f"{header[:end]}\n{line}{header[end:]}"
    return header
