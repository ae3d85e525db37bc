"""Hold valid and test texts out of a training text, and measure their overlap with it."""

import re
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tamis.errors import UserError
from tamis.lm.texts import Text
from tamis.text.languages import UNSPACED_LETTERS

# A passage is a run of this many words, too long to recur by chance (as in Brown et al. 2020).
PASSAGE_WORDS = 13
# A whole line counts as a leak if it has at least this many words. This catches repeated sentences
# that are shorter than a passage, in a file with one sentence per line.
LINE_WORDS = 5
# Words lie between spaces. In a script without spaces, each letter is a word.
WORD = re.compile(rf"[{UNSPACED_LETTERS}]|[^\s{UNSPACED_LETTERS}]+")
# Whole documents are held out only if there are at least this many. With fewer, the held-out text
# would be far from the wanted size.
MIN_DOCUMENTS = 10
MAX_HELD_OUT_CHARACTERS = 1_000_000
# A passage's hash is a polynomial in this odd number, with its words' checksums as coefficients.
HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
# Whether a document is held out depends on this many of its first characters.
HASHED_CHARACTERS = 200


def count_words(text: Text) -> int:
    """Return the number of words in all documents of a text."""
    return sum(1 for document in text for _ in WORD.finditer(document))


def _passages(document: str) -> NDArray[np.uint64]:
    """Return a hash of the passage that starts at each word. Case and spacing are ignored."""
    checksums = (zlib.crc32(word[0].lower().encode()) for word in WORD.finditer(document))
    words = np.fromiter(checksums, np.uint64)
    hashes = np.zeros(max(0, len(words) - PASSAGE_WORDS + 1), np.uint64)
    for offset in range(PASSAGE_WORDS):
        hashes = hashes * HASH_BASE + words[offset : offset + len(hashes)]
    return hashes


def _distinct_passages(text: Text) -> NDArray[np.uint64]:
    return np.unique(np.concatenate([_passages(document) for document in text]))


def _line_key(line: str) -> str | None:
    """Return a line in lower case with even spacing, or None if it is too short to be a leak."""
    words = WORD.findall(line.lower())
    return " ".join(words) if len(words) >= LINE_WORDS else None


def _distinct_lines(text: Text) -> set[str]:
    keys = (_line_key(line) for document in text for line in document.split("\n"))
    return {key for key in keys if key}


def overlaps(splits: dict[str, Text]) -> dict[str, dict[str, float]]:
    """Return how much of the valid and the test text is also in the training text.

    For each of the two, "in_train" is the share of its distinct passages, and "lines_in_train" is
    the share of its distinct lines.
    """
    train_passages = _distinct_passages(splits["train"])
    train_lines = _distinct_lines(splits["train"])
    shares = {}
    for split in ("valid", "test"):
        passages = _distinct_passages(splits[split])
        lines = _distinct_lines(splits[split])
        shared_passages = np.isin(passages, train_passages, assume_unique=True).sum()
        shares[split] = {
            "in_train": round(float(shared_passages) / max(1, len(passages)), 4),
            "lines_in_train": round(len(lines & train_lines) / max(1, len(lines)), 4),
        }
    return shares


def settle_text_splits(given: dict[str, Text], share: float, seed: int) -> dict[str, Text]:
    """Return the train, valid and test texts. A split that is not given is held out of train.

    A given valid or test text stays as it is. A held-out text gets about `share` of the training
    text's characters, up to `MAX_HELD_OUT_CHARACTERS`. Its passages and lines are also removed
    wherever else they occur in the training text.
    """
    missing = [split for split in ("test", "valid") if split not in given]
    splits = dict(given)
    train = given["train"]
    if missing:
        train = list(dict.fromkeys(train))  # This drops repeated documents.
    size = min(share * sum(map(len, train)), MAX_HELD_OUT_CHARACTERS)
    for split in missing:
        if len(train) >= MIN_DOCUMENTS and max(map(len, train)) <= 2 * size:
            train, held_out = _hold_out_documents(train, size, seed)
        else:
            train, held_out = _hold_out_ends(train, size)
        splits[split] = held_out
        train = _without_leaks(train, held_out)
    splits["train"] = train
    if not all(splits.values()):
        raise UserError(
            "The text is too short, or too repetitive, to hold out valid and test. "
            "Add text, or name files in lm.corpus.files.valid and .test."
        )
    return splits


def _hold_out_documents(text: Text, size: float, seed: int) -> tuple[Text, Text]:
    """Return the documents that stay, and held-out documents with `size` characters or more in all.

    The choice depends on a hash of each document's beginning, not on the order of the documents.
    """

    def lot(document: str) -> int:
        return zlib.crc32(f"{document[:HASHED_CHARACTERS]}{seed}".encode())

    shuffled = sorted(text, key=lot)
    running_sizes = np.cumsum([len(document) for document in shuffled])
    taken = 1 + int(np.searchsorted(running_sizes, size))
    return shuffled[taken:], shuffled[:taken]


def _hold_out_ends(text: Text, size: float) -> tuple[Text, Text]:
    """Cut the end off each document. Return the beginnings, and the ends.

    The ends have about `size` characters in all, and each document loses about the same share. A
    document is cut at the start of a line if possible, or else before a word.
    """
    share = min(0.5, size / max(1, sum(map(len, text))))
    kept, held_out = [], []
    for document in text:
        wanted = round(len(document) * (1 - share))
        latest = (wanted + len(document)) // 2
        after_line = document.find("\n", wanted, latest) + 1  # This is 0 if no line ends there.
        at_space = document.find(" ", wanted, latest)
        cut = after_line or max(at_space, wanted)
        kept.append(document[:cut])
        if document[cut:].strip():
            held_out.append(document[cut:])
    return kept, held_out


def _without_leaks(text: Text, held_out: Text) -> Text:
    """Return a text without the lines and the passages that the held-out text has too."""
    if not held_out:
        return text
    held_passages = _distinct_passages(held_out)
    held_lines = _distinct_lines(held_out)
    documents = []
    for document in text:
        lines = [line for line in document.split("\n") if _line_key(line) not in held_lines]
        # Passages are removed after lines, because removing a line joins its neighbours, which can
        # form a new leaked passage.
        remainder = "".join(_between_passages("\n".join(lines), held_passages))
        if remainder.strip():
            documents.append(remainder)
    return documents


def _between_passages(document: str, passages: NDArray[np.uint64]) -> Iterator[str]:
    """Yield what remains of a document when the passages with these hashes are cut out."""
    starts = np.flatnonzero(np.isin(_passages(document), passages))
    leaked_words = set((starts[:, None] + np.arange(PASSAGE_WORDS)).ravel().tolist())
    if not leaked_words:
        yield document
        return
    kept_from = 0
    for number, word in enumerate(WORD.finditer(document)):
        if number in leaked_words:
            if number - 1 not in leaked_words:
                yield document[kept_from : word.start()]
            kept_from = word.end()
    yield document[kept_from:]
