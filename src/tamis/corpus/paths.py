"""Find the user's own files, and tell when they change."""

from pathlib import Path

from tamis.corpus.settings import CorpusSettings, FilesSource, HubSource, Languages, Source
from tamis.corpus.streams import COMPRESSIONS
from tamis.errors import UserError
from tamis.storage import file_sha256, resolve


def find_files(
    name: str, languages: Languages, root: Path, given_in: str = "corpus.files in params.yaml"
) -> list[Path]:
    """The file of this name, or the source file and the target file that it is the prefix of."""
    if (path := resolve(name, root)).is_file():
        return [path]
    return [
        _find_side(name, language, root, given_in) for language in (languages.src, languages.tgt)
    ]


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


def hash_user_files(source: Source, corpus: CorpusSettings, root: Path) -> dict[str, str]:
    """A hash of each local file that the corpus is read from, under a name that is portable."""
    files: dict[str, Path] = {}
    if isinstance(source, FilesSource):
        for split, entries in source.by_split().items():
            for number, entry in enumerate(entries, 1):
                for path in find_files(entry.path, corpus, root):
                    files[f"{split} {number}: {path.name}"] = path
    elif isinstance(source, HubSource) and (folder := local_dataset(source.name or "", root)):
        for path in sorted(folder.rglob("*")):
            inside = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in inside.parts):
                files[inside.as_posix()] = path
    for name, place in (corpus.extra_tests or {}).items():
        files |= {f"extra {name}: {path.name}": path for path in find_files(place, corpus, root)}
    return {name: file_sha256(path) for name, path in files.items()}
