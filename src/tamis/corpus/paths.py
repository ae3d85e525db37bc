"""Find the user's own files, and tell when they change."""

import glob
from dataclasses import dataclass
from pathlib import Path

from tamis.common.files import resolve
from tamis.corpus.archives import files_below
from tamis.corpus.settings import CorpusSettings, FilesSource, HubSource, Languages, Source
from tamis.corpus.streams import COMPRESSIONS
from tamis.errors import UserError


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
        paths = find_files(entry.path, corpus, root).paths
        files |= {f"{role}: {p.name if n == entry.path else n}": p for n, p in paths.items()}
    return files
