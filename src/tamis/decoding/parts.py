"""Split a line that is longer than what the model learned from."""

import re

from tamis.tokens.tokenizer import Tokenizer

SENTENCE_END = re.compile(r"(?<=[.!?…؟।]) |(?<=[.!?…][\"'”»)]) |(?<=[。！？])(?![”」』）])")
# Where to cut a sentence that is still too long, from best to worst.
WEAKER_BREAKS = (re.compile(r"[,;:] |[，；：、]"), re.compile(" "), re.compile("."))


def split_to_fit(line: str, tokenizer: Tokenizer, max_tokens: int) -> list[str]:
    """The line's sentences, each cut further until it fits. No character is left out."""
    sentences = filter(None, map(str.strip, SENTENCE_END.split(line)))
    return [part for sentence in sentences for part in _halve(sentence, tokenizer, max_tokens)]


def _halve(text: str, tokenizer: Tokenizer, max_tokens: int) -> list[str]:
    if len(text) == 1 or len(tokenizer.encode([text])[0]) <= max_tokens:
        return [text]
    # Only the middle half is searched, which keeps the parts even and the recursion shallow.
    low, high = len(text) // 4, max(1, 3 * len(text) // 4)
    cuts = next(
        cuts
        for pattern in WEAKER_BREAKS
        if (cuts := [found.end() for found in pattern.finditer(text, low, high)])
    )
    cut = min(cuts, key=lambda cut: abs(2 * cut - len(text)))
    halves = (text[:cut].strip(), text[cut:].strip())
    return [part for half in halves for part in _halve(half, tokenizer, max_tokens)]
