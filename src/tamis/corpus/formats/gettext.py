"""Read, copy and write gettext catalogues. A compiled one (MO) is only read."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import polib

from tamis.corpus.formats.base import (
    FALLBACK_ENDING,
    Fields,
    Judged,
    Outputs,
    WritableFormat,
    WriteRecord,
    create_text_file,
)
from tamis.corpus.formats.po_syntax import (
    block_start,
    catalogue_lines,
    entry_blocks,
    locale_language,
    parse_catalogue,
    with_translations,
)
from tamis.corpus.formats.rows import Mend, OtherLanguages, Reading, Row
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides, is_exactly, parse_language, same_language
from tamis.text.languages import Languages
from tamis.text.plurals import ENGLISH, FRACTION, HINTED_ONE, MANY, ONE, PluralRule
from tamis.text.spans import find_spans

# The header is the entry with an empty msgid. The group has the quoted lines of its fields.
HEADER = re.compile(rb'^\W*msgid\s+""\s*msgstr((?:\s*".*")+)', re.MULTILINE)
HEADER_START = re.compile(r'^\s*msgid\s+""\s+msgstr', re.MULTILINE)
# This matches a name such as fr, pt_BR or sr@latin.
LOCALE = re.compile(r"[a-z]{2}(?:[_-]\w+)?(?:@\w+)?")


class GettextFormat(WritableFormat):
    """This is a PO or MO file. Each form of a plural is a pair of its own.

    A pair's `line` is its position among the file's pairs, counted from 1.
    """

    endings = ("po", "mo")
    written_endings = ("po",)
    has_plurals = True

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        catalogue = parse_catalogue(file)
        is_into_target = _translates_into_target(catalogue, file, reading)
        rule = PluralRule.read(catalogue.metadata.get("Plural-Forms", "")) or ENGLISH
        number = 0
        for entry in catalogue:
            if entry.obsolete or not entry.msgid:
                continue
            for original, translation, form_count in _messages_of(entry, rule):
                # A fuzzy entry is a tool's guess, and gettext does not use it either.
                if "fuzzy" in entry.flags:
                    translation = ""
                src, tgt = (original, translation) if is_into_target else (translation, original)
                number += 1
                yield Row(src, tgt, number, record=entry, form_count=form_count)

    def output_ending(self, file: InputFile) -> str:
        return FALLBACK_ENDING if file.extension == "mo" else file.extension

    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        blocks = dict(entry_blocks(catalogue_lines(file)))
        starts = list(blocks)
        pairs_by_block: dict[int, list[Judged]] = defaultdict(list)
        for judged in records:
            pairs_by_block[block_start(judged.record, starts)].append(judged)
        with create_text_file(outputs.kept) as kept, create_text_file(outputs.rejected) as rejected:
            for start, lines in blocks.items():
                pairs = pairs_by_block.get(start, [])
                text = "".join(lines).rstrip()
                if mends := [pair.mend for pair in pairs if pair.mend]:
                    text = _mended_entry(pairs[0].record, text, mends)
                if not pairs and HEADER_START.search(text):
                    text = re.sub(r"charset=[\w-]+", "charset=UTF-8", text)
                    streams = [kept, rejected]
                else:
                    streams = [kept if _is_entry_kept(pairs) else rejected]
                line_ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
                for stream in streams:
                    if stream.tell():
                        stream.write(line_ending)  # A blank line parts two entries.
                    stream.write(re.sub(r"\r?\n", line_ending, text + "\n"))

    @contextmanager
    def open_writer(self, path: Path, ending: str, names: Sequence[str]) -> Iterator[WriteRecord]:
        src, tgt = names
        header = polib.POFile()
        header.metadata = {
            "Language": tgt.replace("-", "_"),
            "MIME-Version": "1.0",
            "Content-Type": "text/plain; charset=UTF-8",
            "Content-Transfer-Encoding": "8bit",
        }
        numbers = count(1)
        with create_text_file(path) as stream:

            def write(fields: Fields) -> None:
                # Each entry gets a unique msgctxt, since gettext would otherwise refuse a repeated
                # msgid.
                context = str(next(numbers))
                entry = polib.POEntry(msgctxt=context, msgid=fields[src], msgstr=fields[tgt])
                stream.write(f"\n{entry}")

            stream.write(str(header))
            yield write


def _translates_into_target(catalogue: Any, file: InputFile, reading: Reading) -> bool:
    """Say whether a catalogue's translations are the corpus's targets, rather than its sources.

    The language in the header decides. If the header names none, the translations are the targets,
    unless the file's path names the source language. A catalogue in a third language is refused.
    """
    languages = reading.languages
    in_header = locale_language(catalogue.metadata.get("Language", ""))
    in_name = _language_in_name(file)
    if in_header:
        declared = in_header
    elif same_language(in_name, languages.src):
        declared = in_name
    else:
        declared = languages.tgt
    is_source, is_target = find_sides([declared], languages)
    if not (is_source or is_target):
        raise OtherLanguages(f"{file} translates into {declared}. Set corpus.tgt or src to that.")
    if parse_language(in_header):
        code = languages.tgt if is_target else languages.src
        reading.keep_to_one_script(code, declared, str(file))
    return bool(is_target)


class Message(NamedTuple):
    """A message is an entry's original text with its translation, or one form of its plural."""

    original: str
    translation: str
    form_count: float | None  # for a form of a plural, a number that selects the form


def later_singular_count(rule: PluralRule) -> float | None:
    """Return the first number above 5 that takes the same form as 1 (21 in Russian), or None.

    In such a language, the singular form may have to show the number, and so it translates "%d
    files" rather than "One file".
    """
    counts = rule.counts_of(rule.form_for[ONE])
    return next((number for number in counts if number > MANY), None)


def _messages_of(entry: Any, rule: PluralRule) -> Iterator[Message]:
    """Yield an entry's one message, or one for each form of its plural, the singular first."""
    forms = entry.msgstr_plural
    if not forms:
        yield Message(entry.msgid, entry.msgstr, None)
        return

    def translation_of(form: int) -> str:
        # An entry may have fewer forms than the header says. Its last form then stands in.
        return forms.get(min(form, max(forms)), "")

    yield _singular_message(entry, translation_of(rule.form_for[ONE]), rule)
    usual_plural = rule.form_for[MANY]
    for form in range(rule.forms):
        form_count = MANY if form == usual_plural else rule.counts_of(form)[0]
        if form_count == ONE:
            continue
        # An empty form is yielded as a pair without a translation, unless the form is optional.
        is_optional = form != usual_plural and (form not in forms or form_count == FRACTION)
        if forms.get(form) or not is_optional:
            yield Message(entry.msgid_plural, translation_of(form), form_count)


def _singular_message(entry: Any, translation: str, rule: PluralRule) -> Message:
    """Return the singular form of a plural, with the original text that it really translates."""
    if rule.form_for[ONE] == rule.form_for[MANY]:
        return Message(entry.msgid, translation, ONE)
    later_count = later_singular_count(rule)
    has_more_spans = len(list(find_spans(translation))) > len(list(find_spans(entry.msgid)))
    if has_more_spans and later_count is not None:
        # In Russian, the form for 1 is also used for 21, so it translates "%d files".
        return Message(entry.msgid_plural, translation, later_count)
    if entry.msgid == entry.msgid_plural:
        return Message(entry.msgid, translation, HINTED_ONE)
    return Message(entry.msgid, translation, ONE)


def _is_entry_kept(pairs: list[Judged]) -> bool:
    """Say whether an entry is kept.

    At least one of its pairs must be kept, and no pair may be rejected except as a duplicate.
    """
    is_any_kept = any(not pair.is_rejected for pair in pairs)
    return is_any_kept and all(pair.is_copy for pair in pairs if pair.is_rejected)


def _mended_entry(entry: Any, block: str, mends: list[Mend]) -> str:
    """Return an entry's text with its translations repaired.

    The msgid is never repaired, since a program looks the translations up by the exact msgid.
    """
    forms = dict(entry.msgstr_plural or {0: entry.msgstr})
    for mend in mends:
        forms = {form: mend(text) for form, text in forms.items()}
    return with_translations(block.replace("\r\n", "\n"), entry, forms)


def catalogues_for(files: list[InputFile], languages: Languages) -> list[InputFile]:
    """Return the catalogues that translate between the two languages, or that name no language."""
    labels = {file: _language_in_header(file) or _language_in_name(file) for file in files}

    def catalogues_into(code: str) -> list[InputFile]:
        exact = [file for file, label in labels.items() if is_exactly(label, code)]
        return exact or [file for file, label in labels.items() if same_language(label, code)]

    by_code = {code: catalogues_into(code) for code in (languages.src, languages.tgt)}
    if all(by_code.values()):
        # There are catalogues into both languages. One of the two is the language of the msgids,
        # which is assumed to be English, and its catalogues hold no translations.
        english = [code for code in by_code if same_language(code, "en")]
        if len(english) != 1:
            src_file, tgt_file = (catalogues[0] for catalogues in by_code.values())
            raise UserError(
                f"{src_file} translates into {languages.src} and {tgt_file} into {languages.tgt}, "
                "so their messages may be in a third language. Name only those that pair the two."
            )
        del by_code[english[0]]
    wanted = {file for catalogues in by_code.values() for file in catalogues}
    return [file for file, label in labels.items() if file in wanted or not label]


def _language_in_header(file: InputFile) -> str:
    """Return the language that a catalogue's header declares, or "" if it declares none.

    A PO file is only searched with a regex, not parsed, since a product may have catalogues in a
    hundred languages.
    """
    if file.extension == "mo":
        return locale_language(parse_catalogue(file).metadata.get("Language", ""))
    with file.open() as stream:
        header = HEADER.search(stream.read())
    if not header:
        return ""
    joined_lines = re.sub(r'"\s*"', "", header[1].decode("latin-1"))
    field = re.search(r'(?:"|\\n)Language: *([^\\"]*)', joined_lines)
    return locale_language(field[1]) if field else ""


def _language_in_name(file: InputFile) -> str:
    """Return the language, if any, in a path like fr.po, fr/app.po or fr/LC_MESSAGES/app.po."""
    *folders, stem = file.unpacked_name.with_suffix("").parts
    folders = [folder for folder in folders if folder != "LC_MESSAGES"]
    for name in (stem, *folders[-1:]):
        if LOCALE.fullmatch(name):
            language = locale_language(name)
            if parse_language(language):
                return language
    return ""
