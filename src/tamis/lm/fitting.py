"""Fit a tokenizer on running text, and measure how it cuts any text."""

import random
import re
from collections import Counter
from dataclasses import dataclass

from tamis.lm.settings import FittingSettings
from tamis.lm.splits import count_words
from tamis.lm.texts import Text
from tamis.lm.tokenizer import Pieces, TextTokenizer, in_parts
from tamis.text.languages import UNSPACED_LETTERS
from tamis.tokens.fitting import (
    FITTED_CHARACTERS,
    RESERVED_PIECES,
    alphabet_size,
    count_characters,
    train_pieces,
)
from tamis.tokens.tokenizer import SPACE_MARK

ALPHABET_MARGIN = 8
LETTERS = re.compile(
    rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+(?:['’][^\W{UNSPACED_LETTERS}]+)*"
)


def fit_text_tokenizer(text: Text, merges: int, settings: FittingSettings, seed: int) -> Pieces:
    """With no merges, each character is a token."""
    # A line feed is in no sample, so it stays a byte: a token that merges with nothing.
    lines = (line for document in text for line in re.split(f"[\n{SPACE_MARK}]", document))
    parts = [part for line in lines for part in in_parts(line, FITTED_CHARACTERS // 2)]
    if (share := settings.sample_characters / sum(map(len, parts))) < 1:
        parts = random.Random(seed).sample(parts, 1 + int(share * (len(parts) - 1)))
    parts.append(" ")  # without a piece of its own, a space would be spelled as that mark
    alphabet = alphabet_size(count_characters(parts), settings.character_coverage)
    # SentencePiece's own count of the alphabet may be a little higher.
    size = min(RESERVED_PIECES + alphabet + max(merges, ALPHABET_MARGIN), 2**16)
    model = train_pieces(
        parts,
        model_type="bpe" if merges else "char",
        vocab_size=size,
        character_coverage=settings.character_coverage,
        add_dummy_prefix=False,
        required_chars=SPACE_MARK,
    )
    return Pieces(model)


@dataclass(frozen=True)
class TokenStats:
    tokens: int
    tokens_per_word: float
    token_length: float  # in characters

    @classmethod
    def of(cls, tokens: int, text: Text) -> "TokenStats":
        characters = sum(map(len, text))
        return cls(tokens, round(tokens / count_words(text), 4), round(characters / tokens, 4))


def token_stats(tokenizer: TextTokenizer, text: Text) -> TokenStats:
    return TokenStats.of(sum(len(tokenizer.encode(document)) for document in text), text)


def word_frequencies(text: Text) -> list[tuple[str, int]]:
    """Most frequent first, in lower case and without punctuation."""
    words = (word[0].lower() for document in text for word in LETTERS.finditer(document))
    return Counter(words).most_common()


def sweep_row(tokenizer: TextTokenizer, train: Text, valid: Text) -> dict[str, float]:
    """The criterion falls as valid takes fewer tokens, and rises as train pulls away from it."""
    on_train, on_valid = token_stats(tokenizer, train), token_stats(tokenizer, valid)
    return {
        "pieces": len(tokenizer.token_bytes),
        "train_tokens_per_word": on_train.tokens_per_word,
        "valid_tokens_per_word": on_valid.tokens_per_word,
        "train_token_length": on_train.token_length,
        "valid_token_length": on_valid.token_length,
        "criterion": round(on_valid.tokens_per_word**2 / on_train.tokens_per_word, 4),
    }
