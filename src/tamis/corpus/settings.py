"""The `corpus` section of params.yaml."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.bounds import Auto, Bounds, Count, Seed


@dataclass(frozen=True)
class Languages:
    src: str
    tgt: str

    def __post_init__(self) -> None:
        for code in (self.src, self.tgt):
            if not re.fullmatch(r"\w[\w-]*", code):
                raise ValueError(f"src and tgt must be language codes such as en, not {code!r}")
        if self.src.lower() == self.tgt.lower():
            raise ValueError(f"src and tgt must differ, but both are {self.src}")


@dataclass(frozen=True)
class HeldOutSettings:
    pairs: Count
    max_share: Annotated[float, Bounds(gt=0, le=0.25)]

    def size(self, corpus_pairs: int) -> int:
        return max(1, min(self.pairs, int(corpus_pairs * self.max_share)))


@dataclass(frozen=True)
class CorpusSettings(Languages):
    preset: Literal["demo", "files", "wmt14", "wmt17", "opus100", "hub"]
    seed: Seed
    max_pairs: Count | None
    held_out: HeldOutSettings


@dataclass(frozen=True)
class DemoSource:
    wheel: str
    sha256: str
    python_version: str


@dataclass(frozen=True)
class FilesSource:
    train: str | list[str] | None
    valid: str | None
    test: str | None

    def by_split(self) -> dict[str, list[str]]:
        """The names given for each split, without the splits that were left empty."""
        train = self.train if isinstance(self.train, list) else [self.train]
        given = {"train": train, "valid": [self.valid], "test": [self.test]}
        return {
            split: [name for name in names if name] for split, names in given.items() if any(names)
        }


@dataclass(frozen=True)
class HubSource:
    name: str | None
    config: str | Auto
    revision: str | None


Source = DemoSource | FilesSource | HubSource

SOURCE_KINDS: dict[str, type[Source]] = {
    "demo": DemoSource,
    "files": FilesSource,
    "wmt14": HubSource,
    "wmt17": HubSource,
    "opus100": HubSource,
    "hub": HubSource,
}
