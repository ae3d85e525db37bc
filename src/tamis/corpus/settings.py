"""The `corpus` section of params.yaml."""

import re
from dataclasses import dataclass, fields
from typing import Annotated, Literal

from tamis.common.settings import Affects, Auto, Bounds, Count, IsPath, Seed, UserPath
from tamis.text.languages import Languages


@dataclass(frozen=True)
class HeldOutSettings:
    pairs: Count
    max_share: Annotated[float, Bounds(gt=0, le=0.25)]

    def size(self, corpus_pairs: int) -> int:
        return max(1, min(self.pairs, int(corpus_pairs * self.max_share)))


@dataclass(frozen=True)
class DemoSource:
    wheel: str
    sha256: str
    python_version: str


@dataclass(frozen=True)
class ReadingSettings:
    """A column is given by its name, or by its number from 1."""

    encoding: str = "UTF-8"
    src_column: Count | str | None = None
    tgt_column: Count | str | None = None
    score_column: Count | str | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise ValueError(f"{self.encoding!r} is no encoding. Try cp1252 or UTF-16") from None

    def without_columns(self) -> "ReadingSettings":
        return ReadingSettings(self.encoding)


@dataclass(frozen=True)
class FileEntry:
    """One corpus. What it does not say of its encoding and columns, `corpus.files` does."""

    __pydantic_config__ = {"extra": "forbid", "coerce_numbers_to_str": True}  # noqa: RUF012

    path: str
    weight: Annotated[float, Bounds(gt=0, le=1000)] = 1.0
    domain: str | None = None
    filter: str | None = None  # a preset, in the place of filter.preset
    encoding: str | None = None
    src_column: Count | str | None = None
    tgt_column: Count | str | None = None
    score_column: Count | str | None = None

    def __post_init__(self) -> None:
        if self.domain is not None and not re.fullmatch(r"[\w-]+", self.domain):
            raise ValueError(f"a domain is one word, not {self.domain!r}")
        self.reading(ReadingSettings())

    def reading(self, defaults: ReadingSettings) -> ReadingSettings:
        names = [field.name for field in fields(ReadingSettings)]
        return ReadingSettings(*(getattr(self, name) or getattr(defaults, name) for name in names))


def _as_entry(given: FileEntry | str) -> FileEntry:
    return FileEntry(given) if isinstance(given, str) else given


@dataclass(frozen=True)
class CorpusSettings(Languages):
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
        return {name: _as_entry(given) for name, given in (self.extra_tests or {}).items()}


Entries = list[FileEntry | str] | FileEntry | str | None


def as_entries(given: Entries) -> list[FileEntry]:
    return [_as_entry(each) for each in (given if isinstance(given, list) else [given]) if each]


@dataclass(frozen=True)
class FilesSource(ReadingSettings):
    train: Annotated[Entries, IsPath] = None
    valid: Annotated[Entries, IsPath] = None
    test: Annotated[Entries, IsPath] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        splits = self.by_split()
        trained = {entry.domain for entry in splits.get("train", [])}
        for split, entries in splits.items():
            paths = [entry.path for entry in entries]
            for entry in entries:
                if paths.count(entry.path) > 1:
                    raise ValueError(f"{split} lists {entry.path} twice. Give it a weight instead")
                if entry.filter and split != "train":
                    raise ValueError(
                        f"{split} is never filtered. Remove the filter of {entry.path}"
                    )
                if entry.domain and entry.domain not in trained:
                    raise ValueError(f"no corpus in train has the domain {entry.domain}")

    def by_split(self) -> dict[str, list[FileEntry]]:
        """The corpora of each split, without the splits that were left empty."""
        given = {"train": self.train, "valid": self.valid, "test": self.test}
        return {split: entries for split in given if (entries := as_entries(given[split]))}


@dataclass(frozen=True)
class HubSource:
    name: UserPath
    config: str | Auto
    revision: str | None


Source = DemoSource | FilesSource | HubSource

SOURCE_KINDS: dict[str, type[Source]] = {"demo": DemoSource, "files": FilesSource}
SOURCE_KINDS |= dict.fromkeys(("wmt14", "wmt17", "opus100", "hub"), HubSource)
