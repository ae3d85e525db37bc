"""Find the user's own files, and tell when they change."""

from pathlib import Path

from tamis.corpus.settings import FilesSource, HubSource, Languages, Source
from tamis.errors import UserError
from tamis.storage import file_sha256

COMPRESSIONS = ("", ".gz", ".bz2", ".xz", ".zst")


def resolve(name: str, root: Path) -> Path:
    return root / Path(name).expanduser()


def find_aligned(prefix: str, languages: Languages, root: Path) -> tuple[Path, Path]:
    """The source file and the target file that a prefix stands for."""
    return _find_side(prefix, languages.src, root), _find_side(prefix, languages.tgt, root)


def _find_side(prefix: str, language: str, root: Path) -> Path:
    stem = resolve(prefix.removesuffix("."), root)
    neighbours = sorted(stem.parent.iterdir()) if stem.parent.is_dir() else []
    siblings = [path for path in neighbours if path.name.startswith(stem.name + ".")]
    endings = {f".{language.lower()}{compression}" for compression in COMPRESSIONS}
    found = [path for path in siblings if path.name.removeprefix(stem.name).lower() in endings]
    if len(found) == 1:
        return found[0]
    if found:
        names = " and ".join(path.name for path in found)
        raise UserError(f"{prefix} could mean {names}. Move or rename all but one.")
    if stem.exists():
        remedy = "Give the prefix that two files share, such as data/train for data/train.en."
    elif siblings:
        names = ", ".join(path.name for path in siblings)
        remedy = f"There are {names}: check corpus.src and corpus.tgt."
    else:
        remedy = f"Check corpus.files in params.yaml. Relative paths start at {root}."
    raise UserError(f"{prefix}.{language} does not exist, plain or compressed. {remedy}")


def local_dataset(name: str, root: Path) -> Path | None:
    """The folder that a data set's name stands for, if it is not on the Hub."""
    folder = resolve(name, root)
    return folder if folder.is_dir() else None


def hash_user_files(source: Source, languages: Languages, root: Path) -> dict[str, str]:
    """A hash of each local file that the corpus is read from, under a name that is portable."""
    files: dict[str, Path] = {}
    if isinstance(source, FilesSource):
        for split, prefixes in source.by_split().items():
            for number, prefix in enumerate(prefixes, 1):
                for path in find_aligned(prefix, languages, root):
                    files[f"{split} {number}: {path.name}"] = path
    elif isinstance(source, HubSource) and (folder := local_dataset(source.name or "", root)):
        for path in sorted(folder.rglob("*")):
            inside = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in inside.parts):
                files[inside.as_posix()] = path
    return {name: file_sha256(path) for name, path in files.items()}
