"""These settings are the `corpus` section of params.yaml."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import Affects, Auto, Bounds, Count, IsPath, Seed, UserPath
from tamis.text.languages import Languages


@dataclass(frozen=True)
class HeldOutSettings:
    """These settings size a valid or a test set that is drawn from the corpus."""

    pairs: Count
    max_share: Annotated[float, Bounds(gt=0, le=0.25)]

    def size(self, corpus_pairs: int) -> int:
        """Return the number of pairs to hold out for one set, from a corpus of this size."""
        return max(1, min(self.pairs, int(corpus_pairs * self.max_share)))


@dataclass(frozen=True)
class DemoSource:
    """This names the wheel that has a demo's data, by its pip requirement and its checksum.

    `python_version` is the version of Python that pip must assume in order to download the wheel.
    """

    wheel: str
    sha256: str
    python_version: str


@dataclass(frozen=True)
class ReadingSettings:
    """These settings say how files are read. A column is given by name or by 1-based number."""

    encoding: str = "UTF-8"
    src_column: Count | str | None = None
    tgt_column: Count | str | None = None
    score_column: Count | str | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise ValueError(f"{self.encoding!r} is no encoding. Try cp1252 or UTF-16") from None

    def has_column_numbers(self) -> bool:
        """Say whether both the source and the target column are given by number, not by name."""
        return isinstance(self.src_column, int) and isinstance(self.tgt_column, int)

    def without_columns(self) -> "ReadingSettings":
        """Return settings with the same encoding, and with no column chosen."""
        return ReadingSettings(self.encoding)


@dataclass(frozen=True)
class FileEntry:
    """An entry is one corpus in a split's list, with its options.

    Where the entry gives no encoding or no column, the setting in `corpus.files` applies.
    """

    __pydantic_config__ = {"extra": "forbid", "coerce_numbers_to_str": True}  # noqa: RUF012

    path: str
    weight: Annotated[float, Bounds(gt=0, le=1000)] = 1.0
    domain: str | None = None
    filter: str | None = None  # a filter preset that overrides filter.preset for this corpus
    encoding: str | None = None
    src_column: Count | str | None = None
    tgt_column: Count | str | None = None
    score_column: Count | str | None = None

    def __post_init__(self) -> None:
        if self.domain is not None and not re.fullmatch(r"[\w-]+", self.domain):
            raise ValueError(f"a domain is one word, not {self.domain!r}")
        self.reading(ReadingSettings())  # This refuses an unknown encoding.

    def reading(self, defaults: ReadingSettings) -> ReadingSettings:
        """Return this corpus's encoding and columns. Any that are unset come from `defaults`."""
        return ReadingSettings(
            encoding=self.encoding or defaults.encoding,
            src_column=self.src_column or defaults.src_column,
            tgt_column=self.tgt_column or defaults.tgt_column,
            score_column=self.score_column or defaults.score_column,
        )


def _as_entry(entry_or_path: FileEntry | str) -> FileEntry:
    return FileEntry(entry_or_path) if isinstance(entry_or_path, str) else entry_or_path


@dataclass(frozen=True)
class CorpusSettings(Languages):
    """These are the settings that every `corpus.preset` shares, such as the languages."""

    preset: Annotated[Literal["demo", "files", "wmt14", "wmt17", "opus100", "hub"], Affects.SPLIT]
    seed: Annotated[Seed, Affects.SPLIT]
    max_pairs: Count | None
    held_out: Annotated[HeldOutSettings, Affects.SPLIT]
    extra_tests: Annotated[dict[str, FileEntry | str] | None, IsPath]  # by name

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [name.lower() for name in self.extra_tests or {}]
        for name in names:
            is_taken = [*names, "train", "valid", "test"].count(name) > 1
            if is_taken or not re.fullmatch(r"[\w-]+", name):
                raise ValueError(
                    f"a name in extra_tests is one word, other than train, valid, test and the "
                    f"other names, not {name!r}"
                )

    def extra_entries(self) -> dict[str, FileEntry]:
        """Return the entry of each extra test set, by the set's name."""
        return {name: _as_entry(entry) for name, entry in (self.extra_tests or {}).items()}


# A split is given as one corpus, as a list of them, or not at all.
Entries = list[FileEntry | str] | FileEntry | str | None


def as_entries(given: Entries) -> list[FileEntry]:
    """Return a list of entries, whether `given` is a list, a single corpus or None."""
    corpora = given if isinstance(given, list) else [given]
    return [_as_entry(corpus) for corpus in corpora if corpus]


@dataclass(frozen=True)
class FilesSource(ReadingSettings):
    """This is `corpus.files`: the user's own corpora for each split, and how they are read."""

    train: Annotated[Entries, IsPath] = None
    valid: Annotated[Entries, IsPath] = None
    test: Annotated[Entries, IsPath] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        splits = self.by_split()
        trained_domains = {entry.domain for entry in splits.get("train", [])}
        for split, entries in splits.items():
            paths = [entry.path for entry in entries]
            for entry in entries:
                if paths.count(entry.path) > 1:
                    raise ValueError(f"{split} lists {entry.path} twice. Give it a weight instead")
                if entry.filter and split != "train":
                    raise ValueError(
                        f"{split} is never filtered. Remove the filter of {entry.path}"
                    )
                if entry.domain and entry.domain not in trained_domains:
                    raise ValueError(f"no corpus in train has the domain {entry.domain}")

    def by_split(self) -> dict[str, list[FileEntry]]:
        """Return the corpora of each split, without the splits that were left empty."""
        splits = {
            "train": as_entries(self.train),
            "valid": as_entries(self.valid),
            "test": as_entries(self.test),
        }
        return {split: entries for split, entries in splits.items() if entries}


@dataclass(frozen=True)
class HubSource:
    """This names a data set on the Hugging Face Hub, or a local folder of the same layout."""

    name: UserPath
    config: str | Auto
    revision: str | None


Source = DemoSource | FilesSource | HubSource

# This maps each value of `corpus.preset` to the settings class of the section with that name.
SOURCE_KINDS: dict[str, type[Source]] = {
    "demo": DemoSource,
    "files": FilesSource,
    "wmt14": HubSource,
    "wmt17": HubSource,
    "opus100": HubSource,
    "hub": HubSource,
}
