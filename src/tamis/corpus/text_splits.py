"""Hold valid and test out of a text without a leak, and measure the leak of given ones."""

import re
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tamis.corpus.texts import Text
from tamis.errors import UserError

# A run of this many words does not recur by chance (as in Brown et al. 2020).
PASSAGE_WORDS = 13
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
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


def overlaps(splits: dict[str, Text]) -> dict[str, float]:
    """The share of the distinct passages of valid, and of test, that train has too."""
    trained = _distinct_passages(splits["train"])
    held_out = {split: _distinct_passages(splits[split]) for split in ("valid", "test")}
    return {
        split: float(np.isin(own, trained, assume_unique=True).sum() / max(1, len(own)))
        for split, own in held_out.items()
    }


def settle_text_splits(given: dict[str, Text], share: float, seed: int) -> dict[str, Text]:
    """Splits that are given stay as they are. Train loses each passage of one that is made."""
    splits, train = dict(given), given["train"]
    size = min(share * sum(map(len, train)), MAX_HELD_OUT_CHARACTERS)
    made = [split for split in ("test", "valid") if split not in given]
    by_document = len(train) >= MIN_DOCUMENTS and max(map(len, train)) <= 2 * size
    for split in made:
        train, splits[split] = _draw(train, size, seed) if by_document else _cut(train, size)
    if made and all(splits[split] for split in made):
        held_out = _distinct_passages([document for split in made for document in splits[split]])
        train = ["".join(_without(document, held_out)) for document in train]
    splits["train"] = [document for document in train if document.strip()]
    if not all(splits.values()):
        raise UserError(
            "The text is too short, or too repetitive, to hold out valid and test. "
            "Add text, or name files in lm.corpus.files.valid and .test."
        )
    return splits


def _draw(text: Text, size: float, seed: int) -> tuple[Text, Text]:
    """Whole documents, chosen by how they begin, so that their order plays no part."""
    order = sorted(text, key=lambda document: zlib.crc32(f"{document[:200]}{seed}".encode()))
    taken = 1 + int(np.searchsorted(np.cumsum(list(map(len, order))), size))
    return order[taken:], order[:taken]


def _cut(text: Text, size: float) -> tuple[Text, Text]:
    """The same share off the end of each document, from the start of a line or else a word."""
    kept, held_out, share = [], [], size / sum(map(len, text))
    for document in text:
        wanted = round(len(document) * (1 - share))
        limit = (wanted + len(document)) // 2
        after_line, at_space = (
            document.find("\n", wanted, limit) + 1,
            document.find(" ", wanted, limit),
        )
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
