"""Translate the empty entries of a PO or POT file.

New translations are flagged as fuzzy, so gettext does not use them until they are reviewed.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from babel.messages.plurals import get_plural

from tamis.corpus.formats.gettext import later_singular_count
from tamis.corpus.formats.po_syntax import line_of, locale_language, with_translations
from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion, check_language
from tamis.documents.gettext.blocks import Catalogue, read_catalogue, with_new_entries
from tamis.documents.gettext.formats import FormatString
from tamis.errors import UserError
from tamis.text.language_labels import locale_of, same_language
from tamis.text.languages import Languages
from tamis.text.plurals import ENGLISH, HINTED_ONE, MANY, ONE, PluralRule
from tamis.text.spans import find_spans, is_positional

# This goes above each entry that is filled.
COMMENT = "# Machine translation by Tamis\n"
# These are the comments that follow it. The group is the form that they are about.
REVIEW_COMMENT = re.compile(r"# (?:Confidence: \d|(?:Confidence of|Check) msgstr\[(\d+)\]: )")
# A file without a header gets this one, with the fields that it needs.
EMPTY_HEADER = 'msgid ""\nmsgstr ""\n\n'
# msgfmt lets a plural form omit the number's placeholder only if fewer than this many of the
# numbers up to 1,000 select that form.
FEW_COUNTS = 5


class GettextDocument(Document):
    """This is a PO or POT file. Each empty entry, or empty form of a plural, is a segment."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        self._catalogue = read_catalogue(file)

    def keep_translations(self, existing: InputFile) -> None:
        self._catalogue = with_new_entries(read_catalogue(existing), self._catalogue)

    @cached_property
    def _new_fields(self) -> dict[str, str]:
        return _header_fields(self._catalogue, self.languages)

    @cached_property
    def _unfilled(self) -> dict[int, dict[int, Segment]]:
        """Map the index of each block that needs a translation to its empty forms' segments."""
        plural_forms = (self._catalogue.header | self._new_fields).get("Plural-Forms", "")
        rule = PluralRule.read(plural_forms) or ENGLISH
        return {
            index: forms
            for index, block in enumerate(self._catalogue.blocks)
            if block.is_message and (forms := _empty_forms(block.entry, rule))
        }

    def segments(self) -> list[Segment]:
        blocks = self._catalogue.blocks
        return [
            segment._replace(text=FormatString(segment.text, blocks[index].entry.flags).text)
            for index, forms in self._unfilled.items()
            for segment in forms.values()
        ]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        catalogue = self._catalogue
        block_texts = [block.text for block in catalogue.blocks]
        remaining = iter(translations)
        refused = []
        for index, segments in self._unfilled.items():
            block = catalogue.blocks[index]
            entry = block.entry
            suggestions = {form: next(remaining) for form in segments}
            sources = {form: FormatString(segments[form].text, entry.flags) for form in segments}
            texts = {form: sources[form].restored(suggestions[form].text) for form in segments}
            if any(sources[form].is_broken_by(texts[form]) for form in segments):
                refused.append(line_of(entry))
                continue
            filled = _filled_entry(block.text_with_line_feeds, entry, texts)
            block_texts[index] = catalogue.with_line_ends(_commented(filled, entry, suggestions))

        if catalogue.header_index is None:
            header = _with_fields(EMPTY_HEADER, self._new_fields)
            block_texts.insert(0, catalogue.with_line_ends(header))
        elif self._new_fields:
            header = catalogue.blocks[catalogue.header_index].text_with_line_feeds
            header = _with_fields(header, self._new_fields)
            block_texts[catalogue.header_index] = catalogue.with_line_ends(header)
        return Rendered("".join(block_texts).encode(), len(self._unfilled) - len(refused), refused)


def _commented(block: str, entry: Any, suggestions: Mapping[int, Suggestion]) -> str:
    """Return an entry's text below the comments for its reviewer.

    They replace the comments of an earlier filling, except those about forms that stay as they are.
    """
    comments = []
    for form, suggestion in suggestions.items():
        if suggestion.confidence is not None:
            subject = f" of msgstr[{form}]" if entry.msgid_plural else ""
            comments.append(f"# Confidence{subject}: {suggestion.confidence:.2f}\n")
        for warning in suggestion.warnings:
            comments.append(f"# Check msgstr[{form}]: {' '.join(warning.split())}.\n")

    def is_stale(line: str) -> bool:
        comment = REVIEW_COMMENT.match(line)
        return line == COMMENT or bool(comment and int(comment[1] or 0) in suggestions)

    lines = re.split(r"(?<=\n)", block)
    if COMMENT in lines:
        lines = [line for line in lines if not is_stale(line)]
    return "".join([COMMENT, *comments, *lines])


def _header_fields(catalogue: Catalogue, languages: Languages) -> dict[str, str]:
    """Return the header fields to set: those that a POT file leaves blank, or that must change.

    Refuse a file that is meant for another target language.
    """
    header, name = catalogue.header, catalogue.name
    entries = [block.entry for block in catalogue.blocks if block.is_message]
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
        return {} if entry.msgstr else {0: Segment(line_of(entry), entry.msgid)}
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
        return Segment(line_of(entry), entry.msgid_plural)
    if form != rule.form_for[ONE]:
        return Segment(line_of(entry), entry.msgid_plural, rule.counts_of(form)[0])
    if entry.msgid == entry.msgid_plural:
        return Segment(line_of(entry), entry.msgid, HINTED_ONE)
    if _msgid_suits_singular(entry, rule):
        return Segment(line_of(entry), entry.msgid)
    return Segment(line_of(entry), entry.msgid_plural, later_singular_count(rule) or HINTED_ONE)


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
