"""Read two keyed files, such as en.json and fr.json, as pairs of the texts with the same key."""

from collections.abc import Iterator
from pkgutil import resolve_name

from tamis.corpus.formats.keyed.plurals import target_forms
from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.corpus.formats.rows import OtherLanguages, Reading, Row
from tamis.corpus.streams import ANDROID_ENDINGS, JSON_ENDINGS, YAML_ENDINGS, InputFile
from tamis.errors import UserError
from tamis.text.language_labels import same_language
from tamis.text.languages import Languages

# Each parser is imported when a file needs it.
PARSERS = {
    **dict.fromkeys(JSON_ENDINGS, "tamis.corpus.formats.keyed.json:parse_json"),
    **dict.fromkeys(YAML_ENDINGS, "tamis.corpus.formats.keyed.yaml:parse_yaml"),
    **dict.fromkeys(ANDROID_ENDINGS, "tamis.corpus.formats.keyed.android:parse_android"),
}


def read_keyed(src_file: InputFile, tgt_file: InputFile, reading: Reading) -> Iterator[Row]:
    """Yield a row for each text of two files. One that has no partner is a row without sides.

    The rows are numbered in the order of the source. Those that only the target has come last.
    """
    if PARSERS.get(src_file.extension) != PARSERS.get(tgt_file.extension):
        raise UserError(
            f"{src_file} and {tgt_file} are in different formats, so they cannot be paired by key. "
            "Name two files of one format."
        )
    languages = reading.languages
    source = _tree(src_file, languages.src, reading)
    target = _tree(tgt_file, languages.tgt, reading)
    paired = set()
    number = 0
    for number, (src, tgt) in enumerate(_partners(source, target, languages), 1):
        if tgt:
            paired.add(tgt)
            yield Row(src.text, tgt.text, number, form_count=src.form_count)
        else:
            yield Row(None, None, number)
    for _, tgt in target.texts():
        if tgt not in paired:
            number += 1
            yield Row(None, None, number)


def _tree(file: InputFile, language: str, reading: Reading) -> Node:
    """Parse a file, and refuse it if it says that it is in another language."""
    keyed = KeyedFile.read(file, language, reading.settings.encoding)
    root = resolve_name(PARSERS[file.extension])(keyed)
    for label in keyed.labels:
        if not same_language(label.language, language):
            raise OtherLanguages(
                f"{keyed.place(label.start)}: the language is {label.language}, not {language}. "
                "Check corpus.src and corpus.tgt (--src and --tgt), and the order of the files."
            )
    return root


def _partners(
    source: Node, target: Node | None, languages: Languages
) -> Iterator[tuple[Node, Node | None]]:
    """Yield each text at or below `source`, with its translation or None."""
    if source.kind is Kind.TEXT:
        yield source, target if target and target.kind in (Kind.TEXT, Kind.NULL) else None
        return
    # If two lists differ in length, it is unknown which of their items belong together.
    if (
        not target
        or target.kind is not source.kind
        or (source.kind is Kind.LIST and len(source.children) != len(target.children))
    ):
        yield from ((text, None) for _, text in source.texts())
    elif source.kind is Kind.PLURAL:
        forms = target_forms(source, languages.src, languages.tgt)
        forms = [form for form in forms if form.key in target.by_key]
        for form in forms:
            yield from _partners(form, target.by_key[form.key], languages)
        used = {form.start for form in forms}
        yield from ((text, None) for _, text in source.texts() if text.start not in used)
    elif source.is_collection:
        for child in source.children:
            is_overridden = source.by_key[child.key] is not child
            partner = None if is_overridden else target.by_key.get(child.key)
            yield from _partners(child, partner, languages)
