"""Remember which pairs were held out, so that a growing corpus keeps its valid and test sets.

The record holds hashes and no text, so it can be committed even where the corpus is private.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tamis.common.files import read_record, write_json
from tamis.corpus.settings import CorpusSettings

FORMAT_VERSION = 1

Mark = tuple[int, int]  # hashes of a pair's bare source, and of its exact text


class DrawRecord:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._draws: list[dict[str, Any]] = []
        if path.exists():
            remedy = "Restore it with git, or delete it for a new draw."
            self._draws = read_record(path, "draws", FORMAT_VERSION, remedy)

    def earlier(self, split: str, corpus: CorpusSettings) -> list[list[Mark]]:
        """The draws that were made with these settings, from this corpus or from others."""
        settings = _settings(split, corpus)
        draws = (draw["pairs"].split() for draw in self._draws if draw["settings"] == settings)
        return [[(int(mark[:16], 16), int(mark[16:], 16)) for mark in marks] for marks in draws]

    def add(self, split: str, corpus: CorpusSettings, marks: list[Mark]) -> None:
        pairs = " ".join(f"{source:016x}{pair:016x}" for source, pair in sorted(marks))
        self._draws.append({"settings": _settings(split, corpus), "pairs": pairs})

    def save(self) -> None:
        write_json(self._path, {"format_version": FORMAT_VERSION, "draws": self._draws})


def _settings(split: str, corpus: CorpusSettings) -> dict[str, object]:
    languages = {"src": corpus.src.lower(), "tgt": corpus.tgt.lower()}
    return {"split": split, **languages, "seed": corpus.seed, **asdict(corpus.held_out)}
