"""Find the files of a corpus from the name that the user gave: a path, a prefix or a glob."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tamis.common.files import resolve
from tamis.corpus.archives import files_below
from tamis.corpus.formats.keyed.pairs import PARSERS
from tamis.corpus.formats.readers import holds_pairs
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import CorpusSettings, FilesSource, HubSource, Source
from tamis.corpus.sources.keyed_names import CODES_IN_NAMES, keyed_sides
from tamis.corpus.streams import COMPRESSIONS, InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides
from tamis.text.languages import Languages


@dataclass(frozen=True)
class CorpusFiles:
    """These are the files of one corpus, with the name that the user gave for it."""

    name: str
    paths: dict[str, Path]  # The keys are names that are the same on every machine.
    are_sides: bool = False  # If this is true, `paths` is a source file and then a target file.

    @classmethod
    def of_sides(cls, name: str, src: Path, tgt: Path) -> "CorpusFiles":
        """Return the corpus of two line-aligned or keyed files."""
        names = (src.name, tgt.name) if src.name != tgt.name else ("src", "tgt")
        return cls(name, dict(zip(names, (src, tgt), strict=True)), are_sides=True)

    def by_role(self, role: str) -> dict[str, Path]:
        """Return the paths under labels like "train 1: news.en", where `role` is "train 1".

        The labels are the keys of the input's stamp, the file in which the hashes of these files
        go.
        """
        labelled = {}
        for name, path in self.paths.items():
            label = path.name if name == self.name else name
            labelled[f"{role}: {label}"] = path
        return labelled


def find_files(
    name: str, languages: Languages, root: Path, given_in: str = "corpus.files in params.yaml"
) -> CorpusFiles:
    """Return the files that `name` stands for.

    The name is a file, the prefix of two files, a folder or a glob. A relative name
    starts at `root`. `given_in` says where the user gave the name, for error messages.
    """
    place = resolve(name, root)
    if place.is_file():
        return CorpusFiles(name, {name: place})
    try:
        src_path = _find_side(name, languages.src, root, given_in)
        tgt_path = _find_side(name, languages.tgt, root, given_in)
        return CorpusFiles.of_sides(name, src_path, tgt_path)
    except UserError:
        is_glob = glob.escape(name) != name
        if not place.is_dir() and not is_glob:
            raise
    pattern = str(Path(name).expanduser())
    matches = [name] if place.is_dir() else glob.glob(pattern, root_dir=root, recursive=True)
    paths = {}
    for match in sorted(matches):
        top = resolve(match, root)
        files = files_below(top) if top.is_dir() else [top]
        for path in files:
            paths[Path(match, path.relative_to(top)).as_posix()] = path
    if not paths:
        raise UserError(f"{name} holds no file. Check {given_in}. Relative paths start at {root}.")
    return CorpusFiles(name, paths)


def _find_side(prefix: str, language: str, root: Path, given_in: str) -> Path:
    """Return the one file named `<prefix>.<language>`, with or without a suffix such as .gz.

    If there is none, it may be a keyed file, such as `<prefix>.en.json` or `<prefix>_en.arb`.
    """
    stem = resolve(prefix.removesuffix("."), root)
    neighbours = sorted(stem.parent.iterdir()) if stem.parent.is_dir() else []
    siblings = [path for path in neighbours if path.name.startswith(stem.name + ".")]
    endings = {f".{language.lower()}{packing}" for packing in ("", ".zip", *COMPRESSIONS)}
    matches = [path for path in siblings if path.name.removeprefix(stem.name).lower() in endings]
    if not matches:
        keyed_start = re.compile(rf"{re.escape(stem.name)}[._-]?(?i:{re.escape(language)})")
        matches = [
            path
            for path in neighbours
            if InputFile(path).extension in PARSERS
            and keyed_start.fullmatch(InputFile(path).unpacked_name.stem)
        ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        names = " and ".join(path.name for path in matches)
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
    """Return the local folder that a data set's name stands for, or None if there is none."""
    folder = resolve(name, root)
    return folder if folder.is_dir() else None


def user_files(source: Source, corpus: CorpusSettings, root: Path) -> dict[str, Path]:
    """Return the corpus's local files, each under a label that is the same on every machine."""
    entries = {f"extra {name}": entry for name, entry in corpus.extra_entries().items()}
    files: dict[str, Path] = {}
    if isinstance(source, FilesSource):
        for split, split_entries in source.by_split().items():
            for number, entry in enumerate(split_entries, 1):
                entries[f"{split} {number}"] = entry
    elif isinstance(source, HubSource) and (folder := local_dataset(source.name or "", root)):
        files = {path.relative_to(folder).as_posix(): path for path in files_below(folder)}
    for role, entry in entries.items():
        files |= find_files(entry.path, corpus, root).by_role(role)
    return files


def corpora_named(names: Sequence[str], reading: Reading, root: Path) -> list[CorpusFiles]:
    """Return the corpora that a command's arguments name, in their order.

    Each name is one corpus, except that two files whose names differ only in the language code,
    such as news.en and news.fr, or en.json and fr.json, form one corpus.
    """
    names = list(dict.fromkeys(names))
    aligned: dict[str, CorpusFiles] = {}  # by the name of the source file
    target_names: set[str] = set()
    paths = {name: resolve(name, root) for name in names}
    files = {name: InputFile(path) for name, path in paths.items() if path.is_file()}
    for src_name, tgt_name in keyed_sides(files, reading).items():
        aligned[src_name] = CorpusFiles.of_sides(src_name, paths[src_name], paths[tgt_name])
        target_names.add(tgt_name)
    for (before, after), sides in _possible_sides(names, reading, root).items():
        are_unpaired = not any(name in aligned or name in target_names for name in sides.values())
        if len(sides) == 2 and are_unpaired:
            is_prefix = before.endswith(".") and after.lower() in ("", *COMPRESSIONS)
            label = before.removesuffix(".") if is_prefix else f"{before}*{after}"
            src_path, tgt_path = paths[sides["src"]], paths[sides["tgt"]]
            aligned[sides["src"]] = CorpusFiles.of_sides(label, src_path, tgt_path)
            target_names.add(sides["tgt"])

    return [
        aligned.get(name) or find_files(name, reading.languages, root, "the name")
        for name in names
        if name not in target_names
    ]


def _possible_sides(
    names: Sequence[str], reading: Reading, root: Path
) -> dict[tuple[str, str], dict[str, str]]:
    """Group the names of files that may be the source or the target of a line-aligned corpus.

    A group's key is the text before and after the language code in the name. For example, the
    result may be {("news.", ".gz"): {"src": "news.en.gz", "tgt": "news.fr.gz"}}.
    """
    sides: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in names:
        path = resolve(name, root)
        if not path.is_file() or holds_pairs(InputFile(path), reading):
            continue
        for pattern in CODES_IN_NAMES:
            for code in pattern.finditer(name):
                around = name[: code.start()], name[code.end() :]
                is_source, is_target = find_sides([code[0]], reading.languages)
                # If the languages are en-US and en-GB, a plain `en` matches both, and so names
                # neither side.
                if is_source and not is_target:
                    sides[around]["src"] = name
                if is_target and not is_source:
                    sides[around]["tgt"] = name
    return sides
