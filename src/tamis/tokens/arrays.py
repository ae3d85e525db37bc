"""Store encoded sentences end to end, in arrays that can be memory-mapped."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tamis.common.files import read_json, write_json

# An encoded corpus has these files, besides the ids and offsets of each split's sources and
# targets.
VALID_TEXT = "valid.json"
FACTS = "corpus.json"
ORIGINS = "origins.json"
PLACES = "train.places"
LEXICON = "train.lexicon"

PLACE_TYPE = np.dtype("<u4")
# An entry of the lexicon says that a target piece translates a source piece. The weights of a
# source piece add up to 1 if the piece occurs only in sources, and to less if it occurs in targets
# too.
LEXICON_TYPE = np.dtype([("src", "<i4"), ("tgt", "<i4"), ("weight", "<f4")])
ID_TYPE = np.dtype("<u2")
OFFSET_TYPE = np.dtype("<i8")
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Sentences:
    """These are encoded sentences, laid end to end in one array of token ids."""

    ids: NDArray[np.uint16]
    offsets: Indices  # sentence i is ids[offsets[i]:offsets[i + 1]], with its EOS

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> Self:
        """Build the array from one list of token ids for each sentence."""
        offsets = np.cumsum([0, *map(len, sentences)], dtype=OFFSET_TYPE)
        return cls(np.fromiter(chain.from_iterable(sentences), ID_TYPE, offsets[-1]), offsets)

    @classmethod
    def open(cls, stem: Path) -> Self:
        """Memory-map the two files that `sentence_writer` wrote for this path."""
        ids = np.memmap(f"{stem}.ids", ID_TYPE, "r")
        return cls(np.asarray(ids), np.asarray(np.memmap(f"{stem}.offsets", OFFSET_TYPE, "r")))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self, rows: Indices) -> Indices:
        """Return the number of tokens in each of these sentences, including its EOS."""
        return self.offsets[rows + 1] - self.offsets[rows]

    def take(self, rows: Indices) -> Self:
        """Return a copy of the sentences with these indices, in this order."""
        lengths = self.lengths(rows)
        new_offsets = np.concatenate([[0], np.cumsum(lengths)])
        shifts = self.offsets[rows] - new_offsets[:-1]  # old start minus new start
        old_places = np.arange(new_offsets[-1]) + np.repeat(shifts, lengths)
        return type(self)(self.ids[old_places], new_offsets)

    def inserted(self, places: Indices, rows: Indices, ids: Indices | int) -> Self:
        """Return a copy with `ids[i]` inserted before the index `places[i]` of the flat array.

        `rows[i]` is the sentence that gains that token. It is needed because an index between two
        sentences could mean the end of the first or the start of the second.
        """
        added_before = np.bincount(rows + 1, minlength=len(self.offsets)).cumsum()
        return type(self)(np.insert(self.ids, places, ids), self.offsets + added_before)

    def lists(self, rows: Indices) -> list[list[int]]:
        """Return the ids of each of these sentences as a list."""
        return [self.ids[self.offsets[row] : self.offsets[row + 1]].tolist() for row in rows]


@dataclass(frozen=True)
class EncodedPairs:
    """These are the encoded sources and targets of one split. A pair has the same row in both."""

    src: Sentences
    tgt: Sentences

    @classmethod
    def open(cls, folder: Path, split: str) -> Self:
        """Memory-map a split, such as "train", from the folder of an encoded corpus."""
        return cls(Sentences.open(folder / f"{split}.src"), Sentences.open(folder / f"{split}.tgt"))

    def __len__(self) -> int:
        return len(self.tgt)

    def sizes(self, rows: Indices) -> Indices:
        """Return the size of each pair in a batch: the length of its source or target.

        The longer of the two counts.
        """
        return np.maximum(self.src.lengths(rows), self.tgt.lengths(rows))


@dataclass(frozen=True)
class Places:
    """This says from which file and line of the user's corpus each training pair comes."""

    origins: Sequence[str]
    marks: NDArray[np.uint32]  # [pairs, 2]: an index into `origins`, and a line number

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the places from the folder of an encoded corpus."""
        marks = np.memmap(folder / PLACES, PLACE_TYPE, "r").reshape(-1, 2)
        return cls(read_json(folder / ORIGINS), marks)

    def of(self, row: int) -> tuple[str, int]:
        """Return the origin and the line number of the training pair in this row."""
        origin, line = self.marks[row].tolist()
        return self.origins[origin], line


@dataclass(frozen=True)
class CorpusFacts:
    """These are the facts about an encoded corpus that training needs besides its tokens."""

    src: str
    tgt: str
    vocab_size: int
    unfiltered_target_tokens: int
    domains: Sequence[str] = ()
    # The training pairs are divided into consecutive ranges, each with one sampling weight. Each
    # entry is (number of pairs, weight).
    stretches: Sequence[tuple[int, float]] = ()
    # A stand-in is a reserved token that replaces a span such as `%s` or `<b>`. These are the kinds
    # of stand-ins, "values" and "tags", that the corpus has often enough to teach a model.
    stand_ins: Sequence[str] = ()
    back_translated_share: float = 0.0  # of the target tokens in one epoch
    plural_forms: dict[str, int] = field(default_factory=dict)  # as in `ModelFacts`

    def write(self, folder: Path) -> None:
        """Write the facts as JSON into the folder of an encoded corpus."""
        write_json(folder / FACTS, asdict(self))


@dataclass(frozen=True)
class EncodedCorpus:
    """An encoded corpus is all the data that the training of a translator reads."""

    train: EncodedPairs
    valid: EncodedPairs
    facts: CorpusFacts
    places: Places
    lexicon: np.ndarray = field(default_factory=lambda: np.empty(0, LEXICON_TYPE))
    # This is the valid set as plain text, with one list for each column. Validation translates it.
    valid_text: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Open the corpus in a folder. The token arrays are memory-mapped, not loaded."""
        facts = CorpusFacts(**read_json(folder / FACTS))
        train = EncodedPairs.open(folder, "train")
        valid = EncodedPairs.open(folder, "valid")
        lexicon = np.fromfile(folder / LEXICON, LEXICON_TYPE)
        places = Places.open(folder)
        valid_text = read_json(folder / VALID_TEXT)
        return cls(train, valid, facts, places, lexicon, valid_text)


@contextmanager
def sentence_writer(stem: Path) -> Iterator[Callable[[Sentences], None]]:
    """Yield a function that appends sentences to the files `{stem}.ids` and `{stem}.offsets`."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{stem}.ids", "wb") as ids_file, open(f"{stem}.offsets", "wb") as offsets_file:
        np.zeros(1, OFFSET_TYPE).tofile(offsets_file)

        def write(batch: Sentences) -> None:
            tokens_before = ids_file.tell() // ID_TYPE.itemsize
            (batch.offsets[1:] + tokens_before).tofile(offsets_file)
            batch.ids.tofile(ids_file)

        yield write
