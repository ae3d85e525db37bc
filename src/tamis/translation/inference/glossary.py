"""Read a glossary of required translations, and find its terms in a source."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tamis.errors import UserError
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.tidying import tidy
from tamis.translation.inference.spelling import normalised

# Terms are matched word by word. A punctuation mark or a symbol counts as a word, and so does each
# character of a script without spaces.
_WORD = re.compile(rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+|\S")
# A quotation mark or an apostrophe matches any other in its group.
QUOTES = ("'’‘ʼ´‚‹›", '"“”„«»')
_PLAIN_QUOTES = {ord(quote): group[0] for group in QUOTES for quote in group}


class Term(NamedTuple):
    """A term is one place in a source at which an entry of the glossary matches."""

    start: int
    end: int
    translations: list[str]  # any of them will do, and the first is required if all are missing


class Glossary:
    """A glossary maps source terms to the translations that they must get.

    A term matches whole words and ignores case. A term that is written in capitals, such as "IT",
    matches only capitals. Quotation marks and apostrophes match in any style.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._translations: dict[tuple[str, ...], list[str]] = {}  # by the words of the term
        for term, translation in pairs:
            words = _WORD.findall(normalised(term).translate(_PLAIN_QUOTES))
            if not words or not tidy(translation):
                continue
            key = tuple(words) if term.isupper() else _casefolded(words)
            self._translations.setdefault(key, []).append(tidy(normalised(translation)))
        self._most_words = max(map(len, self._translations), default=0)

    def __bool__(self) -> bool:
        return bool(self._translations)

    def terms_in(self, text: str) -> Iterator[Term]:
        """Yield the terms of a text from left to right, by longest match and without overlaps."""
        if not self._translations:
            return
        words = list(_WORD.finditer(text.translate(_PLAIN_QUOTES)))
        first = 0
        while first < len(words):
            size, translations = self._longest_match(words[first : first + self._most_words])
            if translations:
                yield Term(words[first].start(), words[first + size - 1].end(), translations)
                first += size
            else:
                first += 1

    def _longest_match(self, words: list[re.Match[str]]) -> tuple[int, list[str]]:
        """Return the word count and the translations of the longest term at the start of `words`.

        Return (0, []) if no term starts there.
        """
        for size in range(len(words), 0, -1):
            written = tuple(word[0] for word in words[:size])
            for key in (written, _casefolded(written)):
                if key in self._translations:
                    return size, self._translations[key]
        return 0, []


NO_TERMS = Glossary()


def _casefolded(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str.casefold, words))


def load_glossary(terms: Path | Mapping[str, str] | None, src: str, tgt: str) -> Glossary:
    """Return the glossary in a file of pairs, or in a mapping from terms to their translations."""
    if isinstance(terms, Path):
        return _read_glossary(terms.expanduser(), src, tgt)
    return Glossary((terms or {}).items())


def _read_glossary(path: Path, src: str, tgt: str) -> Glossary:
    """Read a glossary from a file in any of the formats that a corpus may have."""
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
    except UserError as error:
        # The corpus reader's error may advise changing a `corpus.*` param, which does not apply to
        # a glossary. That advice is replaced.
        remedy = f"Name the glossary's columns {src} and {tgt}."
        raise UserError(re.sub(r"(?<=\. )Check corpus\..*", remedy, str(error))) from None
    if not glossary:
        raise UserError(f"{path} has no term with a translation. Fill in both columns.")
    return glossary
