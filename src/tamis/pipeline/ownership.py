"""Keep DVC from deleting the user's files that lie among a pipeline's outputs.

Before DVC runs a stage, it deletes the stage's outputs, whoever made the files. So every stage
looks for the user's files among the outputs of its whole pipeline, at its start and its end.
"""

import hashlib
import json
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec
from ruamel.yaml import YAML

from tamis.common.files import file_md5, read_json, write_durably
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.layout import Pipeline

# A stage's *ledger* lists the output files that Tamis is known to have written. It maps each path
# to the file's size and modification time, so that an unchanged file need not be hashed again.
Ledger = dict[str, list[int]]
LEDGERS = Path(".dvc/tmp/tamis")
# File managers leave these behind, and nobody misses them.
LITTER = (".DS_Store", "Thumbs.db")
# An error lists at most this many files.
MAX_NAMED_FILES = 10
# Errors suggest this folder, since no stage writes to it.
SAFE_PLACE = "data/mine/"


def declared_outputs(definition: str) -> dict[str, list[str]]:
    """Return the outputs that the text of a dvc.yaml declares for each of Tamis's stages.

    Stages that the user has added are left out. So is held-out.json, which DVC never deletes.
    """
    outputs = {}
    for name, stage in YAML(typ="safe").load(definition)["stages"].items():
        if "-m stages." not in str(stage.get("cmd")):
            continue
        entries = [entry for kind in ("outs", "metrics", "plots") for entry in stage.get(kind, ())]
        # An entry is a path, or a mapping from a path to its options.
        paths = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
        outputs[name] = [path for path in paths if Path(path) != layout.DRAWS]
    return outputs


def all_outputs(definition: str) -> list[str]:
    """Return the `declared_outputs` of all stages as one list."""
    return [path for paths in declared_outputs(definition).values() for path in paths]


def refuse_inputs_among(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if an input is an output or lies inside an output, even if an earlier run made it."""
    outputs_by_real_path = {output.resolve(): output for output in outputs}
    for path in inputs:
        target = path.resolve()
        # If the input is a link that lies in an output, the link would be deleted as well.
        link = path.parent.resolve() / path.name
        places = [target, *target.parents, link, *link.parents]
        enclosing = [outputs_by_real_path[p] for p in places if p in outputs_by_real_path]
        if enclosing:
            raise UserError(
                f"{path} is an input, but every run deletes {enclosing[0]} and makes it anew. "
                f"Copy it first, as to {SAFE_PLACE}, and name the copy."
            )


@dataclass(frozen=True)
class PipelineOutputs:
    """This checks that the outputs of one pipeline, in the current folder, hold only our files.

    A file is *foreign* if Tamis did not make it, or if it has been changed since.
    """

    pipeline: Pipeline

    @cached_property
    def by_stage(self) -> dict[str, list[str]]:
        """Return the paths of each stage's outputs."""
        return declared_outputs(self.pipeline.file.read_text(encoding="utf-8"))

    @contextmanager
    def being_made(self, stage: str) -> Iterator[None]:
        """Raise for foreign files before and after a stage, and list its files in its ledger.

        While the stage runs, its ledger file holds null. A later check then takes the files in its
        outputs for Tamis's own, even if the stage was killed before DVC recorded them.
        """
        self.refuse_foreign()
        self._write_ledger(stage, None)
        try:
            yield
        finally:
            ours, _ = self._sort_files(stage, None)
            self._write_ledger(stage, ours)
        self.refuse_foreign()

    def refuse_foreign(self) -> None:
        """Raise if any output holds a foreign file, and bring the ledgers up to date."""
        foreign = []
        for stage in self.by_stage:
            ledger = self._read_ledger(stage)
            ours, others = self._sort_files(stage, ledger)
            foreign += others
            if ours != ledger:
                self._write_ledger(stage, ours)
        if foreign:
            raise _foreign_files_error(foreign)

    def _sort_files(self, stage: str, ledger: Ledger | None) -> tuple[Ledger, list[Path]]:
        """Return a new ledger of Tamis's files in a stage's outputs, and a list of foreign ones.

        `ledger` is None if the stage has just run. Then every file counts as Tamis's, unless Tamis
        never writes a file of that name.
        """
        ours: Ledger = {}
        foreign = []
        for name in self.by_stage.get(stage, ()):
            output = Path(name)
            files = _files_at(output)
            entries = {file: _ledger_entry(file) for file in files}
            if ledger is None:
                unknown = [file for file in files if self._has_foreign_name(file)]
            else:
                unknown = [file for file in files if ledger.get(str(file)) != entries[file]]
            if unknown and not self._matches_lock(output, files):
                for file in unknown:
                    if self._has_foreign_name(file) or not self._can_be_restored(file):
                        foreign.append(file)
                        del entries[file]
            ours |= {str(file): entry for file, entry in entries.items()}
        return ours, foreign

    def _has_foreign_name(self, file: Path) -> bool:
        """Say whether Tamis never writes a file of this name.

        In an output folder, .dvcignore ignores all names except those that Tamis writes.
        """
        return self._ignored.match_file(file)

    def _matches_lock(self, output: Path, files: list[Path]) -> bool:
        """Say whether an output, which holds these files, has the hash that dvc.lock records."""
        recorded = self._locked_hashes.get(output.as_posix())
        if recorded is None or not all(file.is_file() for file in files):
            return False
        if output.is_dir():
            return _folder_md5(output, files) == recorded
        return file_md5(output) == recorded

    def _can_be_restored(self, file: Path) -> bool:
        """Say whether the file's content is in DVC's cache, or the file is a committed output."""
        if not file.is_file():
            return False
        md5 = file_md5(file)
        if file.stat().st_size and (self._cache / md5[:2] / md5[2:]).exists():
            return True
        return file.as_posix() in self._locked_hashes and _is_committed(file)

    @cached_property
    def _ignored(self) -> GitIgnoreSpec:
        path = Path(".dvcignore")
        lines = path.read_text("utf-8").splitlines() if path.exists() else []
        return GitIgnoreSpec.from_lines(lines)

    @cached_property
    def _locked_hashes(self) -> dict[str, str]:
        """Return the hash that dvc.lock records for each output."""
        if not self.pipeline.lock.exists():
            return {}
        lock = YAML(typ="safe").load(self.pipeline.lock) or {}
        stages = lock.get("stages", {}).values()
        return {out["path"]: out.get("md5") for stage in stages for out in stage.get("outs", ())}

    @cached_property
    def _cache(self) -> Path:
        """Return the folder in which DVC's cache keeps files under their MD5 hashes."""
        from dvc.config import Config

        return Path(Config(".dvc")["cache"].get("dir") or ".dvc/cache", "files/md5")

    def _ledger_path(self, stage: str) -> Path:
        return LEDGERS / self.pipeline.name / f"{stage}.json"

    def _read_ledger(self, stage: str) -> Ledger | None:
        """Return a stage's ledger. It is None if the stage is running, or was killed."""
        path = self._ledger_path(stage)
        return read_json(path) if path.exists() else {}

    def _write_ledger(self, stage: str, ledger: Ledger | None) -> None:
        path = self._ledger_path(stage)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, json.dumps(ledger).encode())


def _files_at(output: Path) -> list[Path]:
    """Return the files and links in an output that is a folder, or else the output itself."""
    paths = sorted(output.rglob("*")) if output.is_dir() else [output]
    files = [path for path in paths if path.is_file() or path.is_symlink()]
    return [file for file in files if file.name not in LITTER]


def _ledger_entry(file: Path) -> list[int]:
    status = file.lstat()
    return [status.st_size, status.st_mtime_ns]


def _folder_md5(folder: Path, files: list[Path]) -> str:
    """Return the hash that DVC gives a folder that holds these files."""
    names = sorted(file.relative_to(folder).as_posix() for file in files)
    listing = json.dumps([{"md5": file_md5(folder / name), "relpath": name} for name in names])
    return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"


def _is_committed(file: Path) -> bool:
    """Say whether git tracks a file, and has this very content in the last commit."""

    def succeeds(*arguments: str) -> bool:
        done = subprocess.run(["git", *arguments, "--", file], capture_output=True, check=False)
        return done.returncode == 0

    return succeeds("ls-files", "--error-unmatch") and succeeds("diff", "--quiet", "HEAD")


def _foreign_files_error(foreign: list[Path]) -> UserError:
    lines = [str(path) for path in foreign[:MAX_NAMED_FILES]]
    if len(foreign) > MAX_NAMED_FILES:
        lines.append(f"and {len(foreign) - MAX_NAMED_FILES:,} more")
    return UserError(
        "DVC would delete these files, which lie among the pipeline's outputs, but which "
        "Tamis did not make or which were changed since:\n"
        + "".join(f"  {line}\n" for line in lines)
        + f"Move them elsewhere, as to {SAFE_PLACE}, or delete them. Then run it again."
    )
