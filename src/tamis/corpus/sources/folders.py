"""Find which files of a folder, a glob or an archive hold pairs, and report those that do not."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from tamis.common.progress import say
from tamis.corpus.archives import is_notice
from tamis.corpus.formats.gettext import catalogues_for
from tamis.corpus.formats.readers import OriginFiles, format_of, holds_pairs
from tamis.corpus.formats.rows import Reading
from tamis.corpus.sources.keyed_names import is_keyed, keyed_sides
from tamis.corpus.streams import COMPRESSIONS, InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides
from tamis.text.languages import Languages

# A message about skipped files names at most this many.
NAMED_FILES = 5
# These split train.en, train.en.txt, train_en.txt or en.txt into a prefix and a language.
SIDE_NAMES = (
    re.compile(r"(.*)\.([\w-]+)"),
    re.compile(r"(.*?)(?:^|[./])([\w-]+)\.txt", re.IGNORECASE),
    re.compile(r"(.*)[_-]([^\W_]+)\.txt", re.IGNORECASE),
)


@dataclass
class Skipped:
    """This records the files and rows of a corpus that gave no pair, to report them to the user."""

    files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    rows: int = 0
    first_row: str = ""  # where the first skipped row is

    def add_rows(self, origin: str, lines: list[int]) -> None:
        """Count these lines as skipped. `origin` is the name of their file or corpus."""
        if lines and not self.rows:
            self.first_row = f"{origin}, line {lines[0]}"
        self.rows += len(lines)

    def add(self, later: "Skipped") -> None:
        """Add what was skipped in files that come later in the corpus."""
        for reason, names in later.files.items():
            self.files[reason] += names
        self.rows += later.rows
        self.first_row = self.first_row or later.first_row

    def report(self, corpus: str) -> None:
        """Tell the user which files were skipped and why, and how many rows."""
        for reason, names in self.files.items():
            shown = ", ".join(name.removeprefix(f"{corpus}/") for name in names[:NAMED_FILES])
            if len(names) > NAMED_FILES:
                shown += ", …"
            say(f"{corpus}: skipped {_counted(len(names), 'file')} {reason} ({shown}).")
        if self.rows:
            say(
                f"{corpus}: skipped {_counted(self.rows, 'row')} with nothing to translate in "
                f"these languages (the first at {self.first_row})."
            )


def _counted(count: int, noun: str) -> str:
    """Return a text such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}s" if count > 1 else f"{count:,} {noun}"


def corpora_among(
    files: dict[str, InputFile], reading: Reading, skipped: Skipped
) -> dict[str, OriginFiles]:
    """Return the files that hold pairs, in a dict by name.

    Two line-aligned files are one entry, under their shared prefix, and two keyed files are one
    under the source's name. All other files are added to `skipped`.
    """
    corpora: dict[str, OriginFiles] = {}
    others = dict(files)
    for prefix, names in _aligned_names(files, reading).items():
        corpora[prefix] = OriginFiles(tuple(others.pop(name) for name in names))
    keyed = keyed_sides(others, reading)
    for src_name, tgt_name in keyed.items():
        corpora[src_name] = OriginFiles((others.pop(src_name), others.pop(tgt_name)))

    chosen = {name for name, file in others.items() if holds_pairs(file, reading)}
    if keyed:
        # Their neighbours in other languages are no tables either, whatever their keys are.
        chosen = {name for name in chosen if not is_keyed(others[name], reading)}
    if not chosen and not corpora:
        # If no file looks like a corpus, try every file in a known format, so that the user sees
        # why it cannot be read.
        chosen = {
            name
            for name, file in others.items()
            if format_of(file, reading.languages) and not is_notice(file)
        }

    unwanted = _unwanted_catalogues(list(others.values()), reading.languages)
    for name, file in others.items():
        if name not in chosen:
            skipped.files["taken for no corpus"].append(name)
        elif file in unwanted:
            skipped.files[unwanted[file]].append(name)
        else:
            corpora[name] = OriginFiles((file,), format_of(file, reading.languages))
    return dict(sorted(corpora.items()))


def _unwanted_catalogues(files: list[InputFile], languages: Languages) -> dict[InputFile, str]:
    """Return the gettext catalogues among these files that are to be skipped, with the reasons."""
    stems = {file: file.unpacked_name.with_suffix("") for file in files}
    po_stems = {stem for file, stem in stems.items() if file.extension == "po"}
    reasons = {}
    catalogues = []
    for file, stem in stems.items():
        if file.extension == "mo" and stem in po_stems:
            reasons[file] = "compiled from a PO file there"
        elif file.extension in ("po", "mo"):
            catalogues.append(file)
    for file in set(catalogues) - set(catalogues_for(catalogues, languages)):
        reasons[file] = "in other languages"
    return reasons


class _SideName(NamedTuple):
    """This is what the name of a line-aligned file says: its corpus's prefix, and its side."""

    prefix: str
    is_source: bool


def _aligned_names(files: dict[str, InputFile], reading: Reading) -> dict[str, list[str]]:
    """Return a dict from each shared prefix to the names of its source file and its target file."""
    candidates: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name, file in files.items():
        side = _side_in_name(name, reading.languages)
        if side and not holds_pairs(file, reading):
            sources, targets = candidates[side.prefix]
            same_side = sources if side.is_source else targets
            same_side.append(name)

    stems = [_without_compression(name).rpartition(".")[0] for name in files]
    aligned = {}
    for prefix, (sources, targets) in candidates.items():
        if len(sources) > 1 or len(targets) > 1:
            names = " and ".join(sources if len(sources) > 1 else targets)
            raise UserError(f"{names} could be the same side. Move or rename all but one.")
        if sources and targets:
            aligned[prefix] = sources + targets
            continue
        [name] = sources + targets
        # A file without its partner is an error, with two exceptions. A .txt file may be any text.
        # And if another file has the same prefix, the two may belong to another language pair.
        if files[name].extension != "txt" and stems.count(prefix) == 1:
            missing = reading.languages.tgt if sources else reading.languages.src
            raise UserError(f"{name} has no {prefix}.{missing} beside it. Add that, or move this.")
    return aligned


def _side_in_name(name: str, languages: Languages) -> _SideName | None:
    """Return the prefix and the side of a file, if its name ends in either of the languages."""
    for pattern in SIDE_NAMES:
        if match := pattern.fullmatch(_without_compression(name)):
            prefix, label = match.groups()
            is_source, is_target = find_sides([label], languages)
            if is_source or is_target:
                return _SideName(prefix or ".", bool(is_source))
    return None


def _without_compression(name: str) -> str:
    """Return a name without an ending such as .gz."""
    ending = PurePosixPath(name).suffix
    return name.removesuffix(ending) if ending.lower() in COMPRESSIONS else name
