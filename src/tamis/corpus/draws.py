"""Remember which pairs were held out, so that a growing corpus keeps its valid and test sets.

The record holds hashes and no text, so it can be committed even where the corpus is private.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tamis.common.files import read_record, write_json
from tamis.corpus.settings import CorpusSettings

FORMAT_VERSION = 1

# A `Mark` identifies a held-out pair by two hashes. The first is of its normalised source
# (`sentence_key`), and the second of its exact source and target. The file stores each hash as 16
# hexadecimal digits.
Mark = tuple[int, int]


class DrawRecord:
    """This is the content of held-out.json: each valid or test set drawn, with its settings."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._draws: list[dict[str, Any]] = []
        if path.exists():
            remedy = "Restore it with git, or delete it for a new draw."
            self._draws = read_record(path, "draws", FORMAT_VERSION, remedy)

    def earlier(self, split: str, corpus: CorpusSettings) -> list[list[Mark]]:
        """Return the pairs' hashes for each earlier draw of this split with these settings.

        A draw may have come from another corpus, since the settings do not name the corpus.
        """
        settings = _settings(split, corpus)
        return [_parse_marks(draw["pairs"]) for draw in self._draws if draw["settings"] == settings]

    def add(self, split: str, corpus: CorpusSettings, marks: list[Mark]) -> None:
        """Record a new draw. The file is not changed until `save` is called."""
        pairs = " ".join(f"{source:016x}{pair:016x}" for source, pair in sorted(marks))
        self._draws.append({"settings": _settings(split, corpus), "pairs": pairs})

    def save(self) -> None:
        """Write all draws, old and new, to the file."""
        write_json(self._path, {"format_version": FORMAT_VERSION, "draws": self._draws})


def _parse_marks(written: str) -> list[Mark]:
    return [(int(mark[:16], 16), int(mark[16:], 16)) for mark in written.split()]


def _settings(split: str, corpus: CorpusSettings) -> dict[str, object]:
    """Return the settings that decide a draw. A recorded draw is reused only if all are equal."""
    languages = {"src": corpus.src.lower(), "tgt": corpus.tgt.lower()}
    return {"split": split, **languages, "seed": corpus.seed, **asdict(corpus.held_out)}
