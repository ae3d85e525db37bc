"""The corpus, the weight and the domain behind each name in the tables' `origin` column."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from tamis.common.files import read_json, write_json
from tamis.corpus.settings import FileEntry


@dataclass(frozen=True)
class Origins:
    several: list[str] = field(default_factory=list)  # the splits that list more than one corpus
    weights: dict[str, float] = field(default_factory=dict)  # where it is not 1
    domains: dict[str, str] = field(default_factory=dict)  # where there is one
    corpora: dict[str, str] = field(default_factory=dict)  # where it is one file of a corpus

    @classmethod
    def of(cls, entries: Mapping[str, Mapping[str, FileEntry]]) -> Self:
        """From the entry that each origin was read for, by split."""
        every = [item for by_origin in entries.values() for item in by_origin.items()]
        return cls(
            [split for split, by_origin in entries.items() if len(set(by_origin.values())) > 1],
            {name: e.weight for name, e in entries.get("train", {}).items() if e.weight != 1},
            {name: entry.domain for name, entry in every if entry.domain},
            {name: entry.path for name, entry in every if entry.path != name},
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

    def corpus_of(self, origin: str) -> str:
        return self.corpora.get(origin, origin)

    def files_of(self, corpus: str) -> list[str]:
        return [origin for origin, of in self.corpora.items() if of == corpus] or [corpus]

    def kept_apart(self) -> dict[str, str]:
        """The corpus of each origin whose pairs are no copies of another corpus's."""
        return {origin: self.corpus_of(origin) for origin in {**self.weights, **self.domains}}
