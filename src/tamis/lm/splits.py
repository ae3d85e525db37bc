"""Hold valid and test out of a text without a leak, and measure the leak of given ones."""

import re
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tamis.errors import UserError
from tamis.lm.texts import Text
from tamis.text.languages import UNSPACED_LETTERS

# A run of this many words does not recur by chance (as in Brown et al. 2020).
PASSAGE_WORDS = 13
# Nor does a whole line of this many, as in a file with one sentence a line.
LINE_WORDS = 5
WORD = re.compile(rf"[{UNSPACED_LETTERS}]|[^\s{UNSPACED_LETTERS}]+")
# With fewer documents, holding out whole ones would miss the share by far.
MIN_DOCUMENTS = 10
MAX_HELD_OUT_CHARACTERS = 1_000_000
HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


def count_words(text: Text) -> int:
    return sum(1 for document in text for _ in WORD.finditer(document))


def _passages(document: str) -> NDArray[np.uint64]:
    """A hash of the passage that starts at each word, whatever its case and spacing."""
    checksums = (zlib.crc32(word[0].lower().encode()) for word in WORD.finditer(document))
    words = np.fromiter(checksums, np.uint64)
    hashes = np.zeros(max(0, len(words) - PASSAGE_WORDS + 1), np.uint64)
    for offset in range(PASSAGE_WORDS):
        hashes = hashes * HASH_BASE + words[offset : offset + len(hashes)]
    return hashes


def _distinct_passages(text: Text) -> NDArray[np.uint64]:
    return np.unique(np.concatenate(list(map(_passages, text))))


def _line_key(line: str) -> str | None:
    words = WORD.findall(line.lower())
    return " ".join(words) if len(words) >= LINE_WORDS else None


def _distinct_lines(text: Text) -> set[str]:
    return {key for document in text for key in map(_line_key, document.split("\n")) if key}


def overlaps(splits: dict[str, Text]) -> dict[str, dict[str, float]]:
    """Of valid and of test, the shares of the distinct passages and lines that train has too."""
    passages, lines = _distinct_passages(splits["train"]), _distinct_lines(splits["train"])
    shares = {}
    for split in ("valid", "test"):
        held_passages = _distinct_passages(splits[split])
        held_lines = _distinct_lines(splits[split])
        shared = np.isin(held_passages, passages, assume_unique=True).sum()
        shares[split] = {
            "in_train": round(float(shared) / max(1, len(held_passages)), 4),
            "lines_in_train": round(len(held_lines & lines) / max(1, len(held_lines)), 4),
        }
    return shares


def settle_text_splits(given: dict[str, Text], share: float, seed: int) -> dict[str, Text]:
    """Valid and test stay as they are if they are given. One that is made leaks into no other."""
    made = [split for split in ("test", "valid") if split not in given]
    splits, train = dict(given), list(dict.fromkeys(given["train"])) if made else given["train"]
    size = min(share * sum(map(len, train)), MAX_HELD_OUT_CHARACTERS)
    for split in made:
        by_document = len(train) >= MIN_DOCUMENTS and max(map(len, train)) <= 2 * size
        train, splits[split] = _draw(train, size, seed) if by_document else _cut(train, size)
        train = _apart_from(train, splits[split])
    splits["train"] = train
    if not all(splits.values()):
        raise UserError(
            "The text is too short, or too repetitive, to hold out valid and test. "
            "Add text, or name files in lm.corpus.files.valid and .test."
        )
    return splits


def _apart_from(text: Text, held_out: Text) -> Text:
    if not held_out:
        return text
    passages, lines = _distinct_passages(held_out), _distinct_lines(held_out)
    # Passages last, since taking a line out joins its neighbours.
    by_line = (document.split("\n") for document in text)
    kept = ("\n".join(line for line in some if _line_key(line) not in lines) for some in by_line)
    return list(filter(str.strip, ("".join(_without(document, passages)) for document in kept)))


def _draw(text: Text, size: float, seed: int) -> tuple[Text, Text]:
    """Whole documents, chosen by how they begin, so that their order plays no part."""
    order = sorted(text, key=lambda document: zlib.crc32(f"{document[:200]}{seed}".encode()))
    taken = 1 + int(np.searchsorted(np.cumsum(list(map(len, order))), size))
    return order[taken:], order[:taken]


def _cut(text: Text, size: float) -> tuple[Text, Text]:
    """The same share off the end of each document, from the start of a line or else a word."""
    kept, held_out, share = [], [], min(0.5, size / max(1, sum(map(len, text))))
    for document in text:
        wanted = round(len(document) * (1 - share))
        limit = (wanted + len(document)) // 2
        after_line = document.find("\n", wanted, limit) + 1
        at_space = document.find(" ", wanted, limit)
        cut = after_line or max(at_space, wanted)
        kept.append(document[:cut])
        held_out += [document[cut:]] * bool(document[cut:].strip())
    return kept, held_out


def _without(document: str, passages: NDArray[np.uint64]) -> Iterator[str]:
    """The stretches of the document between those passages."""
    starts = np.flatnonzero(np.isin(_passages(document), passages))
    leaked = set((starts[:, None] + np.arange(PASSAGE_WORDS)).ravel().tolist())
    kept_from = 0
    for number, word in enumerate(WORD.finditer(document) if leaked else ()):
        if number in leaked:
            if number - 1 not in leaked:
                yield document[kept_from : word.start()]
            kept_from = word.end()
    yield document[kept_from:]
