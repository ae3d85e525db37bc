"""Which files of a folder, a glob or an archive hold pairs. Whatever is passed over is told."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tamis.common.progress import say
from tamis.corpus.archives import is_notice
from tamis.corpus.formats.gettext import catalogues_for
from tamis.corpus.formats.readers import OriginFiles, holds_pairs, reader_for
from tamis.corpus.formats.rows import Reading
from tamis.corpus.streams import COMPRESSIONS, InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides
from tamis.text.languages import Languages

NAMED_FILES = 5
# The language in train.en, and in train.en.txt, train_en.txt or en.txt.
SIDE_NAMES = (
    re.compile(r"(.*)\.([\w-]+)"),
    re.compile(r"(.*?)(?:^|[./])([\w-]+)\.txt", re.IGNORECASE),
    re.compile(r"(.*)[_-]([^\W_]+)\.txt", re.IGNORECASE),
)


@dataclass
class Skipped:
    files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    rows: int = 0
    first_row: str = ""

    def add_rows(self, origin: str, lines: list[int]) -> None:
        if lines and not self.rows:
            self.first_row = f"{origin}, line {lines[0]}"
        self.rows += len(lines)

    def add(self, later: "Skipped") -> None:
        for reason, names in later.files.items():
            self.files[reason] += names
        self.rows, self.first_row = self.rows + later.rows, self.first_row or later.first_row

    def tell(self, corpus: str) -> None:
        for reason, names in self.files.items():
            shown = ", ".join(name.removeprefix(f"{corpus}/") for name in names[:NAMED_FILES])
            shown += ", …" * (len(names) > NAMED_FILES)
            say(f"{corpus}: skipped {_counted(len(names), 'file')} {reason} ({shown}).")
        if self.rows:
            say(
                f"{corpus}: skipped {_counted(self.rows, 'row')} with nothing to translate in "
                f"these languages (the first at {self.first_row})."
            )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}"


def corpora_among(
    files: dict[str, InputFile], reading: Reading, skipped: Skipped
) -> dict[str, OriginFiles]:
    """Each file that holds pairs, and each two line-aligned files, by name."""
    corpora: dict[str, OriginFiles] = {}
    others = dict(files)
    for prefix, names in _aligned(files, reading).items():
        corpora[prefix] = OriginFiles(tuple(others.pop(name) for name in names))
    chosen = {name for name, file in others.items() if holds_pairs(file, reading)}
    if not chosen and not corpora:
        # With nothing else there, a text is no stray file, and its faults are worth naming.
        texts = (name for name, file in others.items() if reader_for(file, reading.languages))
        chosen = {name for name in texts if not is_notice(others[name])}
    stems = {file: file.unpacked_name.with_suffix("") for file in others.values()}
    sources = {stem for file, stem in stems.items() if file.extension == "po"}
    compiled = {file for file, stem in stems.items() if file.extension == "mo" and stem in sources}
    catalogues = [file for file in stems if file.extension in ("po", "mo") and file not in compiled]
    unwanted = set(catalogues) - set(catalogues_for(catalogues, reading.languages))
    for name, file in others.items():
        reader = reader_for(file, reading.languages)
        if not reader or name not in chosen:
            skipped.files["taken for no corpus"].append(name)
        elif file in unwanted:
            skipped.files["in other languages"].append(name)
        elif file in compiled:
            skipped.files["compiled from a PO file there"].append(name)
        else:
            corpora[name] = OriginFiles((file,), reader)
    return dict(sorted(corpora.items()))


def _aligned(files: dict[str, InputFile], reading: Reading) -> dict[str, list[str]]:
    """The names of the source file and the target file, by their prefix."""
    found: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name, file in files.items():
        if (side := _side_in_name(name, reading.languages)) and not holds_pairs(file, reading):
            found[side[0]][side[1]].append(name)
    stems = [_unpacked(name).rpartition(".")[0] for name in files]
    for prefix, (src, tgt) in found.items():
        [name, *others] = src + tgt
        if max(len(src), len(tgt)) > 1:
            names = " and ".join(src if len(src) > 1 else tgt)
            raise UserError(f"{names} could be the same side. Move or rename all but one.")
        # With a third language beside it, it is a side of another pair.
        if not others and files[name].extension != "txt" and stems.count(prefix) == 1:
            missing = reading.languages.tgt if src else reading.languages.src
            raise UserError(f"{name} has no {prefix}.{missing} beside it. Add that, or move this.")
    return {prefix: src + tgt for prefix, (src, tgt) in found.items() if src and tgt}


def _side_in_name(name: str, languages: Languages) -> tuple[str, int] | None:
    for match in filter(None, (pattern.fullmatch(_unpacked(name)) for pattern in SIDE_NAMES)):
        for side, found in enumerate(find_sides([match[2]], languages)):
            if found:
                return match[1] or ".", side
    return None


def _unpacked(name: str) -> str:
    ending = PurePosixPath(name).suffix
    return name.removesuffix(ending) if ending.lower() in COMPRESSIONS else name
