"""Swap made-up names into training pairs, so that a model learns to copy a name it has never seen.

A *name* here is a capitalised word that both sides of a pair have. A corpus repeats its names, so a
model would otherwise learn each of them by heart.
"""

import unicodedata
from collections import Counter, defaultdict
from random import Random

import numpy as np
import regex

from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.settings import MadeUpNames

NAME = regex.compile(r"(?<![\w\p{M}])\p{Lu}\p{Ll}+(?![\w\p{M}])")
CASED_WORD = regex.compile(r"[\p{Lu}\p{Ll}]{3,}")
# Names are spliced from the words of at most this many pairs, spread over the corpus.
SAMPLED_PAIRS = 10_000
# A made-up word joins two runs of letters, whose lengths are within these ranges.
FIRST_LETTERS = (2, 5)
LAST_LETTERS = (1, 4)
# These shares of the made-up names have two words, and of their words are ordinary words with a
# capital, or acronyms.
TWO_WORDS_SHARE = 1 / 3
ORDINARY_SHARE = 0.2
ACRONYM_SHARE = 0.1
ACRONYM_LETTERS = 4
# A name stays as it is if none of this many made-up ones suits its place.
MAX_DRAWS = 20
# At most this many pairs of a batch are tried, so that a GPU does not wait for the host.
MAX_TRIED_PAIRS = 128


class NameSwapper:
    """This gives some of a corpus's pairs made-up names, the same on both sides."""

    def __init__(self, pairs: EncodedPairs, tokenizer: Tokenizer, shares: MadeUpNames) -> None:
        self._pairs = pairs
        self._tokenizer = tokenizer
        self._shares = shares
        rows = np.arange(0, len(pairs), 1 + len(pairs) // SAMPLED_PAIRS)
        words_by_side = [self._words_of(side.lists(rows)) for side in (pairs.src, pairs.tgt)]
        self._words_by_script: dict[str, list[str]] = defaultdict(list)
        for word in sorted(words_by_side[0] | words_by_side[1]):
            self._words_by_script[_script(word)].append(word)
        # No name is added between languages of two scripts, which transliterate their names.
        scripts = {_main_script(words) for words in words_by_side}
        self._shared_words = self._words_by_script[scripts.pop()] if len(scripts) == 1 else []

    def swapped(self, rows: Indices, random: Random) -> EncodedPairs:
        """Return the pairs in these rows, some of them with made-up names."""
        tokenizer = self._tokenizer
        sources = self._pairs.src.lists(rows)
        targets = self._pairs.tgt.lists(rows)
        for number in random.sample(range(len(rows)), min(len(rows), MAX_TRIED_PAIRS)):
            draw = random.random()
            if draw >= self._shares.added + self._shares.swapped:
                continue
            texts = [tokenizer.decode(side[number]) for side in (sources, targets)]
            change = self._with_name_added if draw < self._shares.added else self._with_new_names
            changed = change(texts, random)
            if changed != texts:
                tags = [piece for piece in sources[number][:-1] if not tokenizer.is_text(piece)]
                source, targets[number] = tokenizer.encode(changed)
                sources[number] = tags + source
        return EncodedPairs(Sentences.from_lists(sources), Sentences.from_lists(targets))

    def _words_of(self, sentences: list[list[int]]) -> set[str]:
        """Return the words of encoded sentences, in lower case, if their script has capitals."""
        return set(CASED_WORD.findall(" ".join(map(self._tokenizer.decode, sentences)).lower()))

    def _with_new_names(self, texts: list[str], random: Random) -> list[str]:
        """Return a pair's two texts with each of its names replaced by a made-up one."""
        source, target = texts
        made_up = {
            name: _replacement(name, words, random)
            for name in sorted(set(NAME.findall(source)) & set(NAME.findall(target)))
            if (words := self._words_by_script.get(_script(name)))
        }
        if not made_up:
            return texts
        return [NAME.sub(lambda match: made_up.get(match[0], match[0]), text) for text in texts]

    def _with_name_added(self, texts: list[str], random: Random) -> list[str]:
        """Return a pair's two texts with a made-up name before both, or after both.

        It stands in brackets, which are written alike in all languages that have capitals.
        """
        if not self._shared_words:
            return texts
        name = _made_up_name(self._shared_words, random, ordinary_share=0)
        if random.random() < 1 / 2:
            return [f"({name}) {text}" for text in texts]
        return [f"{text} ({name})" for text in texts]


def _main_script(words: set[str]) -> str:
    """Return the script that most of the words are in, or "" if there are none."""
    counts = Counter(map(_script, sorted(words)))
    return max(counts, key=counts.__getitem__, default="")


def _script(word: str) -> str:
    """Return the script of a word's first letter, such as LATIN."""
    return unicodedata.name(word[0], "").partition(" ")[0]


def _replacement(name: str, words: list[str], random: Random) -> str:
    """Return a made-up name that starts with a vowel only if this one does, or else this one.

    The article before it, such as l' or an, then stays right.
    """
    for _ in range(MAX_DRAWS):
        made_up = _made_up_name(words, random)
        if _starts_with_vowel(made_up) == _starts_with_vowel(name):
            return made_up
    return name


def _starts_with_vowel(name: str) -> bool:
    return unicodedata.normalize("NFD", name)[0] in "AEIOU"


def _made_up_name(words: list[str], random: Random, ordinary_share: float = ORDINARY_SHARE) -> str:
    """Return one or two words with capitals, which are among the words or are spliced from them."""
    count = 2 if random.random() < TWO_WORDS_SHARE else 1
    parts = []
    for _ in range(count):
        is_ordinary = random.random() < ordinary_share
        parts.append(random.choice(words).capitalize() if is_ordinary else _spliced(words, random))
    return " ".join(parts)


def _spliced(words: list[str], random: Random) -> str:
    """Return a capitalised word or an acronym, made of letters from two of the words."""
    letters = ""
    for lengths in (FIRST_LETTERS, LAST_LETTERS):
        word = random.choice(words)
        start = random.randrange(len(word) - 1)
        letters += word[start : start + random.randint(*lengths)]
    if random.random() < ACRONYM_SHARE:
        return letters[:ACRONYM_LETTERS].upper()
    return letters.capitalize()
