"""Tamis deletes only what it made.

DVC deletes a stage's outputs before it runs it, whoever made them. So every stage first looks for
files of the user's among the outputs of its whole pipeline, and looks again before it ends.
"""

import hashlib
import json
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec
from ruamel.yaml import YAML

from tamis.common.files import file_md5, read_json, write_durably
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.layout import Pipeline

# What is known to be ours, by size and time, which spares hashing it again.
LEDGERS = Path(".dvc/tmp/tamis")
LITTER = (".DS_Store", "Thumbs.db")
NAMED_FILES = 10
SAFE_PLACE = "data/mine/"


def declared_outputs(definition: str) -> dict[str, list[str]]:
    """From the text of a dvc.yaml, by stage. Stages that the user has added are left out."""
    outputs = {}
    for name, stage in YAML(typ="safe").load(definition)["stages"].items():
        if "-m stages." in str(stage.get("cmd")):
            listed = (out for kind in ("outs", "metrics", "plots") for out in stage.get(kind, ()))
            paths = (out if isinstance(out, str) else next(iter(out)) for out in listed)
            # That one is read and added to, never deleted.
            outputs[name] = [path for path in paths if Path(path) != layout.DRAWS]
    return outputs


def refuse_inputs_among(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """What a run reads must not be what it replaces, even if an earlier run made it."""
    places = {output.resolve(): output for output in outputs}
    for path in inputs:
        # A link that lies there would be deleted as well.
        for real in (path.resolve(), path.parent.resolve() / path.name):
            if output := next(filter(None, map(places.get, (real, *real.parents))), None):
                raise UserError(
                    f"{path} is an input, but every run deletes {output} and makes it anew. "
                    f"Copy it first, as to {SAFE_PLACE}, and name the copy."
                )


@dataclass(frozen=True)
class PipelineOutputs:
    """Those of one pipeline, in the current folder."""

    pipeline: Pipeline

    @cached_property
    def by_stage(self) -> dict[str, list[str]]:
        return declared_outputs(self.pipeline.file.read_text(encoding="utf-8"))

    @contextmanager
    def being_made(self, stage: str) -> Iterator[None]:
        """What a stage leaves is ours, also if it fails or is killed before DVC records it."""
        self.refuse_foreign()
        self._write_ledger(stage, None)
        try:
            yield
        finally:
            self._write_ledger(stage, self._look_at(stage, None)[0])
        self.refuse_foreign()

    def refuse_foreign(self) -> None:
        foreign = []
        for stage in self.by_stage:
            ledger = read_json(path) if (path := self._ledger(stage)).exists() else {}
            ours, others = self._look_at(stage, ledger)
            foreign += others
            if ours != ledger:
                self._write_ledger(stage, ours)
        if foreign:
            more = [f"and {len(foreign) - NAMED_FILES:,} more"] * (len(foreign) > NAMED_FILES)
            raise UserError(
                "DVC would delete these files, which lie among the pipeline's outputs, but which "
                "Tamis did not make or which were changed since:\n"
                + "".join(f"  {path}\n" for path in [*foreign[:NAMED_FILES], *more])
                + f"Move them elsewhere, as to {SAFE_PLACE}, or delete them. Then run it again."
            )

    def _look_at(
        self, stage: str, ledger: dict[str, Any] | None
    ) -> tuple[dict[str, Any], list[Path]]:
        """Our files' ledger, and the other files. With no ledger, the stage has just run."""
        ours: dict[str, Any] = {}
        foreign = []
        for output in map(Path, self.by_stage.get(stage, ())):
            files = _files_at(output)
            stats = {str(file): file.lstat() for file in files}
            marks = {name: [stat.st_size, stat.st_mtime_ns] for name, stat in stats.items()}
            if ledger is None:
                unknown = list(filter(self._is_no_name_of_ours, files))
            else:
                unknown = [file for file in files if ledger.get(str(file)) != marks[str(file)]]
            if unknown and not self._is_as_recorded(output, files):
                others = [f for f in unknown if self._is_no_name_of_ours(f) or not self._is_kept(f)]
                foreign += others
                marks = {name: mark for name, mark in marks.items() if Path(name) not in others}
            ours |= marks
        return ours, foreign

    def _is_no_name_of_ours(self, file: Path) -> bool:
        return self._ignored.match_file(file)

    def _is_as_recorded(self, output: Path, files: list[Path]) -> bool:
        if (recorded := self._recorded.get(output.as_posix())) is None:
            return False
        if not all(map(Path.is_file, files)):
            return False
        if not output.is_dir():
            return file_md5(output) == recorded
        names = sorted(file.relative_to(output).as_posix() for file in files)
        listing = json.dumps([{"md5": file_md5(output / name), "relpath": name} for name in names])
        return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir" == recorded

    def _is_kept(self, file: Path) -> bool:
        """Whether it is from another run that DVC's cache has, or a metric as git has it."""
        if not file.is_file():
            return False
        md5 = file_md5(file)
        if file.stat().st_size and (self._cache / md5[:2] / md5[2:]).exists():
            return True
        checks = (["ls-files", "--error-unmatch"], ["diff", "--quiet", "HEAD"])
        return file.as_posix() in self._recorded and not any(
            subprocess.run(["git", *check, "--", file], capture_output=True, check=False).returncode
            for check in checks
        )

    @cached_property
    def _ignored(self) -> GitIgnoreSpec:
        path = Path(".dvcignore")
        lines = path.read_text("utf-8").splitlines() if path.exists() else []
        return GitIgnoreSpec.from_lines(lines)

    @cached_property
    def _recorded(self) -> dict[str, str]:
        lock = self.pipeline.lock
        stages = (YAML(typ="safe").load(lock) or {}).get("stages", {}) if lock.exists() else {}
        outs = (out for stage in stages.values() for out in stage.get("outs", ()))
        return {out["path"]: out.get("md5") for out in outs}

    @cached_property
    def _cache(self) -> Path:
        from dvc.config import Config

        return Path(Config(".dvc")["cache"].get("dir") or ".dvc/cache", "files/md5")

    def _ledger(self, stage: str) -> Path:
        return LEDGERS / self.pipeline.name / f"{stage}.json"

    def _write_ledger(self, stage: str, ledger: dict[str, Any] | None) -> None:
        self._ledger(stage).parent.mkdir(parents=True, exist_ok=True)
        write_durably(self._ledger(stage), json.dumps(ledger).encode())


def _files_at(output: Path) -> list[Path]:
    paths = sorted(output.rglob("*")) if output.is_dir() else [output]
    return [p for p in paths if (p.is_file() or p.is_symlink()) and p.name not in LITTER]
