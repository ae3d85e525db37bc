"""Find the keyed files that belong together by their names, such as en.json and fr.json."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from tamis.corpus.formats.json import is_one_record
from tamis.corpus.formats.keyed.pairs import PARSERS
from tamis.corpus.formats.readers import holds_pairs
from tamis.corpus.formats.rows import Reading, several_varieties
from tamis.corpus.streams import ANDROID_ENDINGS, InputFile
from tamis.text.language_labels import SOURCE_LABELS, TARGET_LABELS, find_sides
from tamis.text.languages import Languages, base_language

# These find what may be a language's code in a file name: alone, and with its script or region.
CODES_IN_NAMES = (re.compile(r"[^\W_]+"), re.compile(r"(?<![^\W_])[a-z]{2,3}[-_][A-Za-z]{2,4}\b"))
# Android's folders are values-fr, values-pt-rBR or values-b+sr+Latn, and values for the default.
ANDROID_FOLDER = re.compile(
    r"(?<![^/])values(?:-(?P<code>[a-z]{2,3}(?:-r[A-Z]{2})?|b\+[\w+]+))?(?=/[^/]+$)"
)
DEFAULT = ""  # the label of Android's default language, which no name tells
USUAL_DEFAULT = "en"


def is_keyed(file: InputFile, reading: Reading) -> bool:
    """Say whether a file has one language's texts under keys."""
    if file.extension in ANDROID_ENDINGS:
        return file.xml_root() == "resources"
    # A catalogue with a key such as "source" looks like a table with one record.
    return file.extension in PARSERS and (
        not holds_pairs(file, reading) or is_one_record(file, reading)
    )


def keyed_sides(files: Mapping[str, InputFile], reading: Reading) -> dict[str, str]:
    """Return a dict from the name of each keyed source file to the name of its target file."""
    languages = reading.languages
    # A group has the names that differ only in their language, by the label of that language.
    groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name, file in files.items():
        if file.extension in PARSERS:
            for around, label in _labels_in(name):
                if label == DEFAULT or _is_either_language(label, languages):
                    groups[around][label] = name

    sides: dict[str, str] = {}
    taken: set[str] = set()
    # The shorter the rest of a name is, the more of its code a group has: fr-CA rather than fr.
    for around in sorted(groups, key=lambda around: len("".join(around))):
        pair = _source_and_target(groups[around], languages)
        if pair and taken.isdisjoint(pair) and all(is_keyed(files[n], reading) for n in pair):
            sides[pair[0]] = pair[1]
            taken.update(pair)
    return sides


def _labels_in(name: str) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield each possible language in a name, after the parts of the name before and after it."""
    if folder := ANDROID_FOLDER.search(name):
        code = (folder["code"] or DEFAULT).removeprefix("b+")
        yield (name[: folder.start()], name[folder.end() :]), re.sub(r"-r|\+", "-", code)
        return
    for pattern in CODES_IN_NAMES:
        for match in pattern.finditer(name):
            yield (name[: match.start()], name[match.end() :]), match[0]


@cache
def _is_either_language(label: str, languages: Languages) -> bool:
    # A name such as en/translation.json does not make a file the target.
    is_role = label.lower() in SOURCE_LABELS | TARGET_LABELS
    return not is_role and any(find_sides([label], languages))


def _source_and_target(group: dict[str, str], languages: Languages) -> tuple[str, str] | None:
    """Return the two names of a group that are in the wanted languages, if it has both."""
    labels = [label for label in group if label != DEFAULT]
    src, tgt = ([labels[index] for index in side] for side in find_sides(labels, languages))
    if DEFAULT in group:
        # The default is the source, unless the corpus goes into English. It wins over a folder such
        # as values-en-rGB, which has only the texts that differ from it.
        if base_language(languages.tgt) == USUAL_DEFAULT and src and languages.tgt not in tgt:
            tgt = [DEFAULT]
        elif languages.src not in src:
            src = [DEFAULT]
    if not src or not tgt or src == tgt:
        return None
    for code, found in ((languages.src, src), (languages.tgt, tgt)):
        if len(found) > 1:
            raise several_varieties(code, found, group[found[0]])
    return group[src[0]], group[tgt[0]]
