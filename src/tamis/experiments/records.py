"""A finished run as DVC recorded it, at any revision. Every file is found by its hash."""

import hashlib
import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException, NotDvcRepoError
from dvc.repo import Repo
from dvc.scm import resolve_rev
from ruamel.yaml import YAML

from tamis.common.files import flatten
from tamis.common.git import git
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.layout import Pipeline

WORKSPACE = "workspace"


class Project:
    def __init__(self) -> None:
        try:
            self._repo = Repo()
        except NotDvcRepoError:
            raise UserError(f"{os.getcwd()} is not in a DVC project. Change to one.") from None
        except DvcException as error:
            raise UserError(f"DVC cannot open this project: {error}") from None
        self.root = Path(self._repo.root_dir)
        self.cache = Path(self._repo.cache.local_cache_dir)

    def commit(self, revision: str) -> str | None:
        """None for the workspace."""
        if revision == WORKSPACE:
            return None
        # A study that is run again after a commit has experiments of one name under both.
        head = git(self.root, "rev-parse", "HEAD", check=False).decode().strip()
        experiment = f"refs/exps/{head[:2]}/{head[2:]}/{revision}"
        for name in (f"refs/heads/{revision}", f"refs/tags/{revision}", experiment):
            if found := git(self.root, "rev-parse", "--verify", f"{name}^{{commit}}", check=False):
                return found.decode().strip()
        try:
            return str(resolve_rev(self._repo.scm, revision))
        except DvcException:
            raise UserError(
                f"{revision} is no commit, tag, branch or single experiment. `dvc exp list -A` "
                "names the experiments. To compare two text files, add --ref and --lang."
            ) from None

    def cached(self, md5: str) -> Path:
        return Path(self._repo.cache.local.oid_to_path(md5))


class Record:
    """The stages that lead to `last_stage`, which must all be of one run."""

    def __init__(
        self, project: Project, revision: str, pipeline: Pipeline, last_stage: str
    ) -> None:
        lock = pipeline.lock
        self.name, self._project, self.commit = revision, project, project.commit(revision)
        stages = (YAML(typ="safe").load(self._versioned(lock) or "") or {}).get("stages", {})
        if last_stage not in stages:
            raise UserError(f"{revision} has no finished run in {lock}. Run the pipeline first.")
        outs = ((name, out) for name in stages for out in stages[name].get("outs", []))
        self._makers = {out["path"]: name for name, out in outs}
        self._all_stages = stages
        self.stages = dict(self._upstream(last_stage))
        self._outs = _hashes(self.stages, "outs")
        self.deps = _hashes(self.stages, "deps")
        self._refuse_mixed_runs()

    @cached_property
    def params(self) -> dict[str, Any]:
        """Those that the stages ran with, whatever params.yaml has said since."""
        return dict(item for stage in self.stages.values() for item in _params(stage).items())

    def params_not_run(self) -> list[str]:
        written = flatten(YAML(typ="safe").load(self._versioned(layout.PARAMS) or "") or {})
        return [key for key, value in self.params.items() if written.get(key) != value]

    def md5(self, path: Path) -> str | None:
        """Of an output or of a file in one. None if the run made no such file."""
        for folder in path.parents:
            if listed := self._outs.get(folder.as_posix()):
                listing = json.loads(self._stored(folder, listed).read_bytes())
                name = path.relative_to(folder)
                return next((e["md5"] for e in listing if e["relpath"] == name.as_posix()), None)
        return self._outs.get(path.as_posix())

    def path(self, output: Path) -> Path:
        return self._stored(output, self.md5(output) or "")

    def read(self, output: Path) -> bytes | None:
        if not (md5 := self.md5(output)):
            return None
        if not self._project.cached(md5).is_file():
            content = self._versioned(output) or b""  # metrics are in git, not in the cache
            if hashlib.md5(content, usedforsecurity=False).hexdigest() == md5:
                return content
        return self.path(output).read_bytes()

    def json(self, output: Path) -> Any:
        return json.loads(self.read(output) or b"null")

    def stamp(self, path: str) -> dict[str, str] | None:
        """The stamp that the run's stages read, if the cache has it."""
        cached = self._project.cached(self.deps.get(path, ""))
        return json.loads(cached.read_bytes()) or {} if cached.is_file() else None

    def _stored(self, output: Path, md5: str) -> Path:
        if not (path := self._project.cached(md5)).is_file():
            raise UserError(
                f"{output} of {self.name} is not on this machine. If that run was pushed, get it "
                "with `dvc fetch --all-commits` or `dvc exp pull`. If it was made elsewhere, run "
                "`dvc repro` and commit the result, to have a baseline of your own."
            )
        return path

    def _versioned(self, path: Path | str) -> bytes | None:
        if self.commit:
            return git(self._project.root, "show", f"{self.commit}:./{path}", check=False)
        file = self._project.root / path
        return file.read_bytes() if file.exists() else None

    def _upstream(self, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        deps = self._all_stages[name].get("deps", [])
        for maker in dict.fromkeys(self._makers.get(dep["path"]) for dep in deps):
            yield from self._upstream(maker) if maker else ()
        yield name, self._all_stages[name]

    def _refuse_mixed_runs(self) -> None:
        for name, stage in self.stages.items():
            # DVC deletes a stage's outputs first, and leaves its record if the stage then fails.
            for path in (out["path"] for out in stage.get("outs", [])):
                if path.startswith("metrics/") and not (self.commit or self._versioned(path)):
                    raise UserError(
                        f"{self.name} was left part-way: the stage `{name}` did not finish, and "
                        f"{path} is missing. Finish that run, or name another."
                    )
            for dep in stage.get("deps", []):
                if self._outs.get(dep["path"], dep["md5"]) != dep["md5"]:
                    raise UserError(
                        f"{self.name} was left part-way: {dep['path']} has changed since the "
                        f"stage `{name}` ran. Finish that run, or name another."
                    )


def _hashes(stages: dict[str, Any], role: str) -> dict[str, str]:
    return {file["path"]: file["md5"] for stage in stages.values() for file in stage.get(role, [])}


def _params(stage: dict[str, Any]) -> dict[str, Any]:
    return flatten(stage.get("params", {}).get("params.yaml", {}))
