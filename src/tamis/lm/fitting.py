"""Fit a tokenizer on running text, and count the tokens and words of any text."""

import random
import re
from collections import Counter
from dataclasses import dataclass

from tamis.lm.settings import FittingSettings
from tamis.lm.splits import count_words
from tamis.lm.texts import Text
from tamis.lm.tokenizer import MAX_VOCAB_SIZE, Pieces, TextTokenizer, in_parts
from tamis.text.languages import UNSPACED_LETTERS
from tamis.tokens.fitting import (
    FITTED_CHARACTERS,
    RESERVED_PIECES,
    alphabet_size,
    count_characters,
    train_pieces,
)
from tamis.tokens.tokenizer import SPACE_MARK

# SentencePiece may find a few more characters than we count, so the vocabulary has room for at
# least this many pieces beyond our alphabet.
ALPHABET_MARGIN = 8
# This matches a word without its punctuation. In a script without spaces, each letter is a word.
BARE_WORD = re.compile(
    rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+(?:['’][^\W{UNSPACED_LETTERS}]+)*"
)


def fit_text_tokenizer(text: Text, merges: int, settings: FittingSettings, seed: int) -> Pieces:
    """Fit a BPE tokenizer with this many merges. With none, each character is a token."""
    samples = _sample_lines(text, settings.sample_characters, seed)
    # This gives the space a piece even if the text has none. Otherwise a space would be encoded as
    # the bytes of "▁", SentencePiece's symbol for a space.
    samples.append(" ")
    alphabet = alphabet_size(count_characters(samples), settings.character_coverage)
    vocab_size = min(RESERVED_PIECES + alphabet + max(merges, ALPHABET_MARGIN), MAX_VOCAB_SIZE)
    model = train_pieces(
        samples,
        model_type="bpe" if merges else "char",
        vocab_size=vocab_size,
        character_coverage=settings.character_coverage,
        add_dummy_prefix=False,
        required_chars=SPACE_MARK,
    )
    return Pieces(model)


def _sample_lines(text: Text, max_characters: int, seed: int) -> list[str]:
    """Return a text's lines, or a sample with about this many characters. Long lines are cut."""
    # No sample contains a line feed, so it is encoded as a byte token and never merged.
    lines = (line for document in text for line in re.split(f"[\n{SPACE_MARK}]", document))
    parts = [part for line in lines for part in in_parts(line, FITTED_CHARACTERS // 2)]
    share = max_characters / sum(map(len, parts))
    if share >= 1:
        return parts
    return random.Random(seed).sample(parts, 1 + int(share * (len(parts) - 1)))


@dataclass(frozen=True)
class TokenStats:
    """These figures say how finely a tokenizer cuts a text."""

    tokens: int
    tokens_per_word: float
    token_length: float  # the mean, in characters

    @classmethod
    def of(cls, tokens: int, text: Text) -> "TokenStats":
        """Return the figures of a text that was cut into this many tokens."""
        characters = sum(map(len, text))
        return cls(tokens, round(tokens / count_words(text), 4), round(characters / tokens, 4))


def token_stats(tokenizer: TextTokenizer, text: Text) -> TokenStats:
    """Encode a text, and return the figures of how finely it was cut."""
    tokens = sum(len(tokenizer.encode(document)) for document in text)
    return TokenStats.of(tokens, text)


def word_frequencies(text: Text) -> list[tuple[str, int]]:
    """Return each word with its count, most frequent first. Case and punctuation are ignored."""
    words = (match[0].lower() for document in text for match in BARE_WORD.finditer(document))
    return Counter(words).most_common()


def sweep_row(tokenizer: TextTokenizer, train: Text, valid: Text) -> dict[str, float]:
    """Return one tokenizer's row in the table that compares vocabulary sizes.

    The size with the lowest `criterion` is best. That is valid² / train, both in tokens per word.
    It rewards compressing the valid text, and penalises compressing the training text better, which
    shows that the merges overfit.
    """
    on_train = token_stats(tokenizer, train)
    on_valid = token_stats(tokenizer, valid)
    return {
        "pieces": len(tokenizer.token_bytes),
        "train_tokens_per_word": on_train.tokens_per_word,
        "valid_tokens_per_word": on_valid.tokens_per_word,
        "train_token_length": on_train.token_length,
        "valid_token_length": on_valid.token_length,
        "criterion": round(on_valid.tokens_per_word**2 / on_train.tokens_per_word, 4),
    }
