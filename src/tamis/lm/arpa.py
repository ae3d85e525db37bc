"""An n-gram model in the ARPA format, which KenLM and SRILM read."""

import math
from collections.abc import Iterator

from tamis.lm.tokenizer import TextTokenizer
from tamis.models.ngram import NGram
from tamis.tokens.tokenizer import SPACE_MARK

NEVER = -99
RESERVED = ("<s>", "</s>", "<unk>")


def arpa_words(tokenizer: TextTokenizer) -> list[str]:
    """A name for each token, with no space in it: its text where that is plain, else its bytes."""
    names: dict[str, None] = {}
    # From the end, so that a letter's own piece gets the name, and not the byte that spells it.
    for number, spelled in reversed(list(enumerate(tokenizer.token_bytes))):
        name = spelled.decode(errors="replace").replace(" ", SPACE_MARK)
        if number == tokenizer.end:
            name = "</s>"
        elif not name or not name.isprintable() or "\ufffd" in name or name in RESERVED:
            name = f"<0x{spelled.hex().upper()}>"
        names[f"<{number}>" if name in names or name == "<0x>" else name] = None
    return list(names)[::-1]


def arpa_lines(table: NGram, words: list[str]) -> Iterator[str]:
    words, radix = [*words, "<s>"], table.vocab_size + 1
    yield "\\data\\"
    # Readers expect <unk>, though every text has tokens here.
    yield from (f"ngram {n}={len(keys) + (n == 1)}" for n, keys in enumerate(table.keys, 1))
    names = words
    for level, keys in enumerate(table.keys):
        yield f"\n\\{level + 1}-grams:"
        scores = (table.log_probabilities[level] / math.log(10)).tolist()
        if level:
            names = [f"{names[key // radix]} {words[key % radix]}" for key in keys.tolist()]
        else:
            scores[-1] = NEVER
            yield f"{NEVER}\t<unk>"
        if level == table.order - 1:
            yield from map("{:.7g}\t{}".format, scores, names)
        else:
            backoffs = (table.log_backoffs[level] / math.log(10)).tolist()
            yield from map("{:.7g}\t{}\t{:.7g}".format, scores, names, backoffs)
    yield "\n\\end\\"
