"""Find words that a translation has left untranslated, has invented, or has dropped.

No check has a list of any language's words. All that they know comes from the model's lexicon.
"""

import math
from collections.abc import Collection, Sequence
from itertools import groupby

from tamis.translation.inference.glossary import NO_TERMS, Glossary
from tamis.translation.lexicon.stored import (
    Entry,
    Lexicon,
    bare,
    folded,
    prose_of,
    prose_words,
    stem_of,
    word_hash,
    words_in,
)

# A shorter word never counts as copied or invented. That spares units and abbreviations, and the
# characters of a script without spaces.
MIN_LETTERS = 3
# A part of a compound, or a word before an ending, has at least this many letters.
MIN_PART_LETTERS = 4
# A longer word is not taken apart, which would take long.
MAX_COMPOUND_LETTERS = 60
# Without a lexicon, it takes this many lower-case words of the source in a row to count as copied.
MIN_COPIED_RUN = 4
# A translation has lost text if it has less than this share of its source's length, and the source
# has at least `MIN_COMPARED_LETTERS`.
MIN_LENGTH_SHARE = 0.5
MIN_COMPARED_LETTERS = 30
# An entry's counts get this many more misses and as many hits, so that a rare word says little.
PRIOR_COUNT = 3
# One dropped word is an omission if real translations miss it at most this often.
MAX_MISS_RATE = 0.1
# Neighbouring words are an omission if the logarithm of the odds that they were dropped is this.
MIN_EVIDENCE = 6.0
# A probability is taken to be at least this, so that it has a logarithm.
MIN_CHANCE = 0.001


def prose_faults(
    source: str, translation: str, lexicon: Lexicon | None, glossary: Glossary = NO_TERMS
) -> list[str]:
    """Return which of the warnings "copied", "invented" and "omission" a translation gets.

    Without a lexicon, only a long copy or a great loss of length is found.
    """
    source_words, term_words = _words_outside_terms(source, glossary)
    words = prose_words(translation)
    own_words = [word for word in words if folded(word) not in term_words]
    in_source = set(map(folded, source_words))
    is_too_short = _is_too_short(source_words, words)
    if not lexicon:
        faults = {"copied": _has_copied_run(own_words, in_source), "omission": is_too_short}
        return [kind for kind, is_found in faults.items() if is_found]

    judged = [word for word in own_words if len(word) >= MIN_LETTERS]
    kept = [word for word in judged if folded(word) in in_source]
    new = [word for word in judged if folded(word) not in in_source]
    faults = {
        "copied": any(_needs_translating(word, lexicon) for word in kept),
        "invented": lexicon.has_all_words and not all(_is_real(word, lexicon) for word in new),
        "omission": is_too_short or _has_dropped_words(source_words, words, lexicon),
    }
    return [kind for kind, is_found in faults.items() if is_found and kind not in lexicon.silenced]


def _words_outside_terms(source: str, glossary: Glossary) -> tuple[list[str], set[str]]:
    """Return a source's words without the glossary's terms, and the words that those must get."""
    term_words: set[str] = set()
    # The terms are sought in the prose, since to cut one out of a tag would break the tag.
    prose = prose_of(source)
    between_terms = []
    end = 0
    for term in glossary.terms_in(prose):
        between_terms.append(prose[end : term.start])
        end = term.end
        term_words.update(map(folded, prose_words(" ".join(term.translations))))
    return words_in(" ".join([*between_terms, prose[end:]])), term_words


def _needs_translating(word: str, lexicon: Lexicon) -> bool:
    """Say whether a source word may not stay. An unknown word with a capital may be a name."""
    if word_hash(word) in lexicon.seldom_kept:
        return True
    return lexicon.has_all_words and word.islower() and not lexicon.knows(word)


def _is_real(word: str, lexicon: Lexicon) -> bool:
    """Say whether a word is known or is a compound of two. A known word may gain one letter."""

    def is_known(part: str) -> bool:
        return lexicon.knows(part) or (len(part) > MIN_PART_LETTERS and lexicon.knows(part[:-1]))

    if is_known(word):
        return True
    cuts = range(MIN_PART_LETTERS, len(word) - MIN_PART_LETTERS + 1)
    return len(word) <= MAX_COMPOUND_LETTERS and any(
        is_known(word[:cut]) and lexicon.knows(word[cut:]) for cut in cuts
    )


def _has_copied_run(words: Sequence[str], in_source: Collection[str]) -> bool:
    """Say whether a translation has many lower-case words of its source in a row."""
    runs = groupby(words, lambda word: word.islower() and folded(word) in in_source)
    return any(is_copied and len(list(run)) >= MIN_COPIED_RUN for is_copied, run in runs)


def _is_too_short(source_words: Sequence[str], words: Sequence[str]) -> bool:
    """Say whether a translation is far shorter than its source, both in letters and in bytes.

    Either measure alone would be unfair to some pair of scripts.
    """
    source, translation = "".join(source_words), "".join(words)
    return (
        len(source) >= MIN_COMPARED_LETTERS
        and len(translation) < MIN_LENGTH_SHARE * len(source)
        and len(translation.encode()) < MIN_LENGTH_SHARE * len(source.encode())
    )


def _has_dropped_words(source_words: Sequence[str], words: Sequence[str], lexicon: Lexicon) -> bool:
    """Say whether a translation lacks one word that is nearly always translated, or a passage."""
    stems = set(map(stem_of, words))
    text = bare(" ".join(words))

    def is_present(stem: str) -> bool:
        """Say whether the translation has a stem, which may be a later part of a compound."""
        return stem in stems or (len(stem) >= MIN_PART_LETTERS and stem in text)

    evidence = 0.0  # for the likeliest passage that ends at this word
    for stem in dict.fromkeys(map(stem_of, source_words)):
        entry = lexicon.entries.get(stem)
        if not entry:
            continue
        is_translated = any(map(is_present, (stem, *entry.translations)))
        if not is_translated and _miss_rate(entry) <= MAX_MISS_RATE:
            return True
        evidence = max(0.0, evidence + _evidence_of_dropping(entry, is_translated))
        if evidence >= MIN_EVIDENCE:
            return True
    return False


def _miss_rate(entry: Entry) -> float:
    """Return how often a real translation has none of an entry's translations."""
    return (entry.misses + PRIOR_COUNT) / (entry.pairs + 2 * PRIOR_COUNT)


def _evidence_of_dropping(entry: Entry, is_translated: bool) -> float:
    """Return the logarithm of the odds that a source word was dropped.

    If it was, one of its translations can be there only by chance.
    """
    if is_translated:
        return min(0.0, math.log(max(entry.chance, MIN_CHANCE) / (1 - _miss_rate(entry))))
    return max(0.0, math.log(max(1 - entry.chance, MIN_CHANCE) / _miss_rate(entry)))
