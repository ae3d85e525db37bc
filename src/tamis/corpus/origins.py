"""The weight and the domain of each corpus, by its name in the tables' `origin` column."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from tamis.corpus.settings import FilesSource, Source
from tamis.storage import read_json, write_json


@dataclass(frozen=True)
class Origins:
    several: list[str] = field(default_factory=list)  # the splits that list more than one corpus
    weights: dict[str, float] = field(default_factory=dict)  # where it is not 1
    domains: dict[str, str] = field(default_factory=dict)  # where there is one

    @classmethod
    def of(cls, source: Source) -> Self:
        if not isinstance(source, FilesSource):
            return cls()
        splits = source.by_split()
        return cls(
            [split for split, entries in splits.items() if len(entries) > 1],
            {entry.path: entry.weight for entry in splits["train"] if entry.weight != 1},
            {entry.path: entry.domain for own in splits.values() for entry in own if entry.domain},
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**read_json(path))

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    @property
    def domain_names(self) -> list[str]:
        return sorted(set(self.domains.values()))

    def domains_of(self, pairs: pl.DataFrame) -> list[str | None]:
        return [self.domains.get(origin) for origin in pairs["origin"]]
