"""Encoded sentences, end to end in one array that can be memory-mapped."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tamis.common.files import read_json, write_json

VALID_TEXT = "valid.json"
FACTS, ORIGINS, PLACES = "corpus.json", "origins.json", "train.places"
PLACE_TYPE = np.dtype("<u4")
LEXICON = "train.lexicon"
# Over a source piece's entries, the weights add up to the share of its uses that are in sources.
LEXICON_TYPE = np.dtype([("src", "<i4"), ("tgt", "<i4"), ("weight", "<f4")])
ID_TYPE = np.dtype("<u2")
OFFSET_TYPE = np.dtype("<i8")
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Sentences:
    ids: NDArray[np.uint16]
    offsets: Indices  # sentence i is ids[offsets[i]:offsets[i + 1]], with its EOS

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> Self:
        offsets = np.cumsum([0, *map(len, sentences)], dtype=OFFSET_TYPE)
        return cls(np.fromiter(chain.from_iterable(sentences), ID_TYPE, offsets[-1]), offsets)

    @classmethod
    def open(cls, stem: Path) -> Self:
        ids = np.memmap(f"{stem}.ids", ID_TYPE, "r")
        return cls(np.asarray(ids), np.asarray(np.memmap(f"{stem}.offsets", OFFSET_TYPE, "r")))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self, rows: Indices) -> Indices:
        return self.offsets[rows + 1] - self.offsets[rows]

    def take(self, rows: Indices) -> Self:
        lengths = self.lengths(rows)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        places = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        return type(self)(self.ids[places], offsets)

    def inserted(self, places: Indices, rows: Indices, ids: Indices | int) -> Self:
        """With an id before each of these places, which then belongs to that row."""
        added = np.bincount(rows + 1, minlength=len(self.offsets)).cumsum()
        return type(self)(np.insert(self.ids, places, ids), self.offsets + added)

    def lists(self, rows: Indices) -> list[list[int]]:
        return [self.ids[self.offsets[row] : self.offsets[row + 1]].tolist() for row in rows]


@dataclass(frozen=True)
class EncodedPairs:
    src: Sentences
    tgt: Sentences

    @classmethod
    def open(cls, folder: Path, split: str) -> Self:
        return cls(Sentences.open(folder / f"{split}.src"), Sentences.open(folder / f"{split}.tgt"))

    def __len__(self) -> int:
        return len(self.tgt)

    def sizes(self, rows: Indices) -> Indices:
        """The longer side of each pair, which is what it takes of a batch."""
        return np.maximum(self.src.lengths(rows), self.tgt.lengths(rows))


@dataclass(frozen=True)
class Places:
    """Where each training pair is in the user's corpus."""

    origins: Sequence[str]
    marks: NDArray[np.uint32]  # [pairs, 2]: a number in `origins`, and a line

    @classmethod
    def open(cls, folder: Path) -> Self:
        marks = np.memmap(folder / PLACES, PLACE_TYPE, "r").reshape(-1, 2)
        return cls(read_json(folder / ORIGINS), marks)

    def of(self, row: int) -> tuple[str, int]:
        origin, line = self.marks[row].tolist()
        return self.origins[origin], line


@dataclass(frozen=True)
class CorpusFacts:
    src: str
    tgt: str
    vocab_size: int
    unfiltered_target_tokens: int
    domains: Sequence[str] = ()
    stretches: Sequence[tuple[int, float]] = ()  # (pairs, weight), in the order of the train array
    stand_ins: Sequence[str] = ()  # the kinds that it teaches
    back_translated_share: float = 0.0  # of the tokens of a pass
    plural_forms: dict[str, int] = field(default_factory=dict)  # as a model's config has them

    def write(self, folder: Path) -> None:
        write_json(folder / FACTS, asdict(self))


@dataclass(frozen=True)
class EncodedCorpus:
    """All that training reads."""

    train: EncodedPairs
    valid: EncodedPairs
    facts: CorpusFacts
    places: Places
    lexicon: np.ndarray = field(default_factory=lambda: np.empty(0, LEXICON_TYPE))
    # These are the columns of the valid set before any preparation, for validation to translate.
    valid_text: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> Self:
        facts = CorpusFacts(**read_json(folder / FACTS))
        train, valid = (EncodedPairs.open(folder, split) for split in ("train", "valid"))
        lexicon = np.fromfile(folder / LEXICON, LEXICON_TYPE)
        return cls(
            train, valid, facts, Places.open(folder), lexicon, read_json(folder / VALID_TEXT)
        )


@contextmanager
def sentence_writer(stem: Path) -> Iterator[Callable[[Sentences], None]]:
    def write(batch: Sentences) -> None:
        (batch.offsets[1:] + ids.tell() // ID_TYPE.itemsize).tofile(offsets)
        batch.ids.tofile(ids)

    stem.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{stem}.ids", "wb") as ids, open(f"{stem}.offsets", "wb") as offsets:
        np.zeros(1, OFFSET_TYPE).tofile(offsets)
        yield write
