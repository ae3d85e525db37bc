"""Find the user's own files, and tell when they change."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tamis.common.files import resolve
from tamis.corpus.archives import files_below
from tamis.corpus.formats.readers import holds_pairs
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import CorpusSettings, FilesSource, HubSource, Source
from tamis.corpus.streams import COMPRESSIONS, InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides
from tamis.text.languages import Languages

# A language's code alone, and with its script or region.
CODES_IN_NAMES = (re.compile(r"[^\W_]+"), re.compile(r"(?<![^\W_])[a-z]{2,3}[-_][A-Za-z]{2,4}\b"))


@dataclass(frozen=True)
class CorpusFiles:
    """What one name of the user's stands for."""

    name: str
    paths: dict[str, Path]  # by a name that is the same on every machine
    are_sides: bool = False  # a source file and a target file

    @classmethod
    def of_sides(cls, name: str, src: Path, tgt: Path) -> "CorpusFiles":
        names = (src.name, tgt.name) if src.name != tgt.name else ("src", "tgt")
        return cls(name, dict(zip(names, (src, tgt), strict=True)), are_sides=True)

    def by_role(self, role: str) -> dict[str, Path]:
        return {f"{role}: {p.name if n == self.name else n}": p for n, p in self.paths.items()}


def find_files(
    name: str, languages: Languages, root: Path, given_in: str = "corpus.files in params.yaml"
) -> CorpusFiles:
    """A name is a file, the prefix of two line-aligned files, a folder or a glob."""
    if (place := resolve(name, root)).is_file():
        return CorpusFiles(name, {name: place})
    try:
        sides = [_find_side(name, code, root, given_in) for code in (languages.src, languages.tgt)]
        return CorpusFiles.of_sides(name, *sides)
    except UserError:
        if not place.is_dir() and glob.escape(name) == name:
            raise
    pattern = str(Path(name).expanduser())
    matches = [name] if place.is_dir() else glob.glob(pattern, root_dir=root, recursive=True)
    paths = {}
    for match in sorted(matches):
        top = resolve(match, root)
        for path in files_below(top) if top.is_dir() else [top]:
            paths[Path(match, path.relative_to(top)).as_posix()] = path
    if not paths:
        raise UserError(f"{name} holds no file. Check {given_in}. Relative paths start at {root}.")
    return CorpusFiles(name, paths)


def _find_side(prefix: str, language: str, root: Path, given_in: str) -> Path:
    stem = resolve(prefix.removesuffix("."), root)
    neighbours = sorted(stem.parent.iterdir()) if stem.parent.is_dir() else []
    siblings = [path for path in neighbours if path.name.startswith(stem.name + ".")]
    endings = {f".{language.lower()}{packing}" for packing in ("", ".zip", *COMPRESSIONS)}
    found = [path for path in siblings if path.name.removeprefix(stem.name).lower() in endings]
    if len(found) == 1:
        return found[0]
    if found:
        names = " and ".join(path.name for path in found)
        raise UserError(f"{prefix} could mean {names}. Move or rename all but one.")
    if siblings:
        names = ", ".join(path.name for path in siblings)
        raise UserError(
            f"{prefix}.{language} does not exist. There are {names}: check the languages "
            "src and tgt, or give a file's whole name."
        )
    raise UserError(
        f"There is no file {prefix}, and {prefix}.{language} does not exist either. "
        f"Check {given_in}. Relative paths start at {root}."
    )


def local_dataset(name: str, root: Path) -> Path | None:
    """The folder that a data set's name stands for, if it is not on the Hub."""
    folder = resolve(name, root)
    return folder if folder.is_dir() else None


def user_files(source: Source, corpus: CorpusSettings, root: Path) -> dict[str, Path]:
    """Each local file that the corpus is read from, under a name that is portable."""
    entries = {f"extra {name}": entry for name, entry in corpus.extra_entries().items()}
    files: dict[str, Path] = {}
    if isinstance(source, FilesSource):
        for split, listed in source.by_split().items():
            entries |= {f"{split} {number}": entry for number, entry in enumerate(listed, 1)}
    elif isinstance(source, HubSource) and (folder := local_dataset(source.name or "", root)):
        files = {path.relative_to(folder).as_posix(): path for path in files_below(folder)}
    for role, entry in entries.items():
        files |= find_files(entry.path, corpus, root).by_role(role)
    return files


def corpora_named(names: Sequence[str], reading: Reading, root: Path) -> list[CorpusFiles]:
    """Each name is a corpus, but two files that differ only in their language's code are one."""
    names, languages = list(dict.fromkeys(names)), reading.languages
    sides: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)  # by the rest of the name
    for name in names:
        if (path := resolve(name, root)).is_file() and not holds_pairs(InputFile(path), reading):
            for code in (found for pattern in CODES_IN_NAMES for found in pattern.finditer(name)):
                for side, found in enumerate(find_sides([code[0]], languages)):
                    if found:
                        sides[name[: code.start()], name[code.end() :]][side] = name
    corpora: dict[str, CorpusFiles | None] = dict.fromkeys(names)
    for (start, end), both in sides.items():
        if len(both) == 2 and all(corpora.get(name, True) is None for name in both.values()):
            is_prefix = start.endswith(".") and end.lower() in ("", *COMPRESSIONS)
            label = start.removesuffix(".") if is_prefix else f"{start}*{end}"
            corpora[both[0]] = CorpusFiles.of_sides(
                label, *(resolve(both[n], root) for n in (0, 1))
            )
            del corpora[both[1]]
    return [
        found or find_files(name, languages, root, "the name") for name, found in corpora.items()
    ]
