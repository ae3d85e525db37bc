"""Terms that a translation must use."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tamis.errors import UserError
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.tidying import tidy
from tamis.translation.inference.spelling import normalised

_WORDS = re.compile(rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+|\S")


class Term(NamedTuple):
    start: int
    end: int
    translations: list[str]  # any of them will do, and the first is put in


class Glossary:
    """A term matches whole words in any case, unless it is in capitals. The longest one counts."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._terms: dict[tuple[str, ...], list[str]] = {}
        for term, translation in pairs:
            if (words := _WORDS.findall(normalised(term))) and tidy(translation):
                key = tuple(words if term.isupper() else map(str.casefold, words))
                self._terms.setdefault(key, []).append(tidy(normalised(translation)))
        self._longest = max(map(len, self._terms), default=0)

    def __bool__(self) -> bool:
        return bool(self._terms)

    def terms_in(self, text: str) -> Iterator[Term]:
        words, place = list(_WORDS.finditer(text)) if self._terms else [], 0
        while place < len(words):
            for size in range(min(self._longest, len(words) - place), 0, -1):
                written = tuple(word[0] for word in words[place : place + size])
                if found := self._terms.get(written) or self._terms.get(
                    tuple(map(str.casefold, written))
                ):
                    yield Term(words[place].start(), words[place + size - 1].end(), found)
                    place += size - 1
                    break
            place += 1


NO_TERMS = Glossary()


def load_glossary(terms: Path | Mapping[str, str] | None, src: str, tgt: str) -> Glossary:
    """Return the glossary in a file of pairs, or in a mapping from terms to their translations."""
    if isinstance(terms, Path):
        return _read_glossary(terms.expanduser(), src, tgt)
    return Glossary((terms or {}).items())


def _read_glossary(path: Path, src: str, tgt: str) -> Glossary:
    from tamis.corpus.formats.rows import Reading
    from tamis.corpus.settings import ReadingSettings
    from tamis.corpus.sources.files import read_corpus
    from tamis.corpus.sources.paths import find_files
    from tamis.text.languages import Languages

    reading = Reading(Languages(src, tgt), ReadingSettings())
    files = find_files(str(path), reading.languages, Path.cwd(), "the glossary")
    batches = read_corpus(files, reading)
    try:
        glossary = Glossary(pair for batch in batches for pair in batch["src", "tgt"].rows())
    except UserError as error:  # its remedy may be a param of a corpus
        remedy = f"Name the glossary's columns {src} and {tgt}."
        raise UserError(re.sub(r"(?<=\. )Check corpus\..*", remedy, str(error))) from None
    if not glossary:
        raise UserError(f"{path} has no term with a translation. Fill in both columns.")
    return glossary
