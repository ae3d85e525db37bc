"""Record the corpus, the weight and the domain behind each name in the tables' `origin` column.

A pair's origin is the name of its corpus or, if that corpus has several files, of its file.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from tamis.common.files import read_json, write_json
from tamis.corpus.settings import FileEntry


@dataclass(frozen=True)
class Origins:
    """This holds what params.yaml says of each origin. The keys of the three dicts are origins."""

    several: list[str] = field(default_factory=list)  # the splits that list more than one corpus
    weights: dict[str, float] = field(default_factory=dict)  # only weights other than 1
    domains: dict[str, str] = field(default_factory=dict)  # only for origins that have a domain
    # This has the corpus's name for each origin that is one of several files of a corpus.
    corpora: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, entries: Mapping[str, Mapping[str, FileEntry]]) -> Self:
        """Build the record from the entries in params.yaml, given as `entries[split][origin]`."""
        train = entries.get("train", {})
        of_all_splits = [item for by_origin in entries.values() for item in by_origin.items()]
        return cls(
            several=[
                split for split, by_origin in entries.items() if len(set(by_origin.values())) > 1
            ],
            weights={origin: entry.weight for origin, entry in train.items() if entry.weight != 1},
            domains={origin: entry.domain for origin, entry in of_all_splits if entry.domain},
            corpora={origin: entry.path for origin, entry in of_all_splits if entry.path != origin},
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load the JSON file that `write` made."""
        return cls(**read_json(path))

    def write(self, path: Path) -> None:
        """Save all fields as a JSON file."""
        write_json(path, asdict(self))

    @property
    def domain_names(self) -> list[str]:
        """Return the distinct domains, sorted."""
        return sorted(set(self.domains.values()))

    def domains_of(self, pairs: pl.DataFrame) -> list[str | None]:
        """Return the domain of each pair, or None for a pair whose origin has none."""
        return [self.domains.get(origin) for origin in pairs["origin"]]

    def corpus_of(self, origin: str) -> str:
        """Return the name of an origin's corpus. For a corpus of one file, that is the origin."""
        return self.corpora.get(origin, origin)

    def files_of(self, corpus: str) -> list[str]:
        """Return the origins of a corpus: its files if it has several, or else its own name."""
        return [origin for origin, owner in self.corpora.items() if owner == corpus] or [corpus]

    def kept_apart(self) -> dict[str, str]:
        """Return the corpus of each origin that has a weight or a domain.

        The pairs of such a corpus never count as duplicates of another corpus's pairs.
        """
        return {origin: self.corpus_of(origin) for origin in {**self.weights, **self.domains}}
