"""Write an n-gram model in the ARPA format, which KenLM and SRILM read."""

import math
from collections.abc import Iterator

from tamis.lm.tokenizer import TextTokenizer
from tamis.models.ngram import NGram
from tamis.tokens.tokenizer import SPACE_MARK

# By convention, this log10-probability marks a word that is never predicted.
NEVER = -99
RESERVED = ("<s>", "</s>", "<unk>")


def arpa_words(tokenizer: TextTokenizer) -> list[str]:
    """Return a unique ARPA word for each token.

    The word is the token's text, with ▁ for a space. Text that is not printable or is reserved is
    written in hex, such as `<0x0A>`. A token with no text, or whose word is already taken, is named
    by its id, such as `<17>`.
    """
    words: dict[str, None] = {}  # This is a set that keeps its order.
    # The byte tokens come before the pieces. Going backwards gives the word "a" to the piece "a",
    # and not to the byte token 0x61.
    for token, spelled in reversed(list(enumerate(tokenizer.token_bytes))):
        word = "</s>" if token == tokenizer.end else _word_for(spelled)
        if word in words or word == "<0x>":
            word = f"<{token}>"
        words[word] = None
    return list(words)[::-1]


def _word_for(spelled: bytes) -> str:
    text = spelled.decode(errors="replace").replace(" ", SPACE_MARK)
    if not text or not text.isprintable() or "\ufffd" in text or text in RESERVED:
        return f"<0x{spelled.hex().upper()}>"
    return text


def arpa_lines(table: NGram, words: list[str]) -> Iterator[str]:
    """Yield the lines of a model's ARPA file, given the word for each of its tokens."""
    words = [*words, "<s>"]
    radix = table.vocab_size + 1

    yield "\\data\\"
    # Readers expect the unigram <unk>, although our tokens can spell any text.
    yield f"ngram 1={len(table.keys[0]) + 1}"
    for order, keys in enumerate(table.keys[1:], 2):
        yield f"ngram {order}={len(keys)}"

    ngrams = words
    for level, keys in enumerate(table.keys):
        yield f"\n\\{level + 1}-grams:"
        scores = (table.log_probabilities[level] / math.log(10)).tolist()
        if level == 0:
            scores[-1] = NEVER  # The last unigram is <s>.
            yield f"{NEVER}\t<unk>"
        else:
            # A key encodes the n-gram's last token, and its prefix's index among the (n-1)-grams.
            ngrams = [f"{ngrams[key // radix]} {words[key % radix]}" for key in keys.tolist()]
        if level == table.order - 1:
            yield from map("{:.7g}\t{}".format, scores, ngrams)
        else:
            backoffs = (table.log_backoffs[level] / math.log(10)).tolist()
            yield from map("{:.7g}\t{}\t{:.7g}".format, scores, ngrams, backoffs)
    yield "\n\\end\\"
