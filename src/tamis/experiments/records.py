"""Read a finished run as DVC recorded it, at any revision. Every file is found by its hash."""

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

# This revision stands for the project's files as they are, committed or not.
WORKSPACE = "workspace"


class Project:
    """A project is the DVC repository around the working directory."""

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
        """Return the hash of the commit that a revision names, or None for the workspace."""
        if revision == WORKSPACE:
            return None
        # If a study is run again after a commit, the old and the new commit have experiments with
        # the same names. So HEAD's experiments are looked up before DVC searches every commit's.
        head = git(self.root, "rev-parse", "HEAD", check=False).decode().strip()
        experiment = f"refs/exps/{head[:2]}/{head[2:]}/{revision}"
        for ref in (f"refs/heads/{revision}", f"refs/tags/{revision}", experiment):
            if commit := git(self.root, "rev-parse", "--verify", f"{ref}^{{commit}}", check=False):
                return commit.decode().strip()
        try:
            return str(resolve_rev(self._repo.scm, revision))
        except DvcException:
            raise UserError(
                f"{revision} is no commit, tag, branch or single experiment. `dvc exp list -A` "
                "names the experiments. To compare two text files, add --ref and --lang."
            ) from None

    def cached(self, md5: str) -> Path:
        """Return the path that a file with this hash has in DVC's cache. It may not exist."""
        return Path(self._repo.cache.local.oid_to_path(md5))


class Record:
    """A record is what dvc.lock says, at one revision, about a stage and all stages before it.

    The constructor raises `UserError` unless all those stages belong to one finished run.
    """

    def __init__(
        self, project: Project, revision: str, pipeline: Pipeline, last_stage: str
    ) -> None:
        self.name = revision
        self.commit = project.commit(revision)
        self._project = project
        self._all_stages = self._read_yaml(pipeline.lock).get("stages", {})
        if last_stage not in self._all_stages:
            raise UserError(
                f"{revision} has no finished run in {pipeline.lock}. Run the pipeline first."
            )
        self._stage_by_output = {
            output["path"]: name
            for name, stage in self._all_stages.items()
            for output in stage.get("outs", [])
        }
        self.stages = {name: self._all_stages[name] for name in self._upstream(last_stage)}
        self._outs = _hashes_by_path(self.stages, "outs")
        self.deps = _hashes_by_path(self.stages, "deps")
        self._refuse_mixed_runs()

    @cached_property
    def params(self) -> dict[str, Any]:
        """Return the params that the stages ran with, as a flat dict with dotted keys.

        They come from dvc.lock, so they may differ from params.yaml.
        """
        params: dict[str, Any] = {}
        for stage in self.stages.values():
            params |= flatten(stage.get("params", {}).get("params.yaml", {}))
        return params

    def params_changed_since(self) -> list[str]:
        """Return the keys whose value in params.yaml differs from the value that the run used."""
        written = flatten(self._read_yaml(layout.PARAMS))
        return [key for key, value in self.params.items() if written.get(key) != value]

    def md5(self, path: Path) -> str | None:
        """Return the hash of an output, or of a file in an output folder.

        Return None if the run did not write that file.
        """
        for folder in path.parents:
            if folder_md5 := self._outs.get(folder.as_posix()):
                # DVC stores a folder as a list of its files and their hashes.
                entries = json.loads(self._cached_file(folder, folder_md5).read_bytes())
                hashes = {entry["relpath"]: entry["md5"] for entry in entries}
                return hashes.get(path.relative_to(folder).as_posix())
        return self._outs.get(path.as_posix())

    def path(self, output: Path) -> Path:
        """Return the file in DVC's cache that holds this run's version of an output."""
        return self._cached_file(output, self.md5(output) or "")

    def read(self, output: Path) -> bytes | None:
        """Return the content of an output, or None if the run did not write it."""
        md5 = self.md5(output)
        if not md5:
            return None
        if not self._project.cached(md5).is_file():
            # Metrics are kept in git, not in the cache.
            content = self._read_at_revision(output) or b""
            if hashlib.md5(content, usedforsecurity=False).hexdigest() == md5:
                return content
        return self.path(output).read_bytes()

    def json(self, output: Path) -> Any:
        """Return the parsed content of a JSON output, or None if the run did not write it."""
        return json.loads(self.read(output) or b"null")

    def stamp(self, path: str) -> dict[str, str] | None:
        """Return the content of the stamp at `path`, or None if it is not in DVC's cache.

        A stamp is a JSON file that stands for a stage's code, input files or params in dvc.yaml. It
        usually maps names to hashes.
        """
        cached = self._project.cached(self.deps.get(path, ""))
        if not cached.is_file():
            return None
        return json.loads(cached.read_bytes()) or {}

    def _cached_file(self, output: Path, md5: str) -> Path:
        path = self._project.cached(md5)
        if not path.is_file():
            raise UserError(
                f"{output} of {self.name} is not on this machine. If that run was pushed, get it "
                "with `dvc fetch --all-commits` or `dvc exp pull`. If it was made elsewhere, run "
                "`dvc repro` and commit the result, to have a baseline of your own."
            )
        return path

    def _read_at_revision(self, path: Path | str) -> bytes | None:
        """Return a file's content from the run's commit, or from the workspace if it has none.

        If the file is missing, the result is empty or None.
        """
        if self.commit:
            return git(self._project.root, "show", f"{self.commit}:./{path}", check=False)
        file = self._project.root / path
        return file.read_bytes() if file.exists() else None

    def _read_yaml(self, path: Path | str) -> dict[str, Any]:
        return YAML(typ="safe").load(self._read_at_revision(path) or "") or {}

    def _upstream(self, name: str) -> Iterator[str]:
        """Yield all stages that the stage `name` depends on, and then `name`. Names may repeat."""
        deps = self._all_stages[name].get("deps", [])
        for parent in dict.fromkeys(self._stage_by_output.get(dep["path"]) for dep in deps):
            if parent:
                yield from self._upstream(parent)
        yield name

    def _refuse_mixed_runs(self) -> None:
        """Raise if a stage did not finish, or if its inputs were made again after it ran."""
        for name, stage in self.stages.items():
            # DVC deletes a stage's outputs before it runs the stage. If the stage then fails, its
            # old entry stays in dvc.lock, and only the missing files show the failure.
            for output in stage.get("outs", []):
                path = output["path"]
                is_workspace_metric = path.startswith("metrics/") and not self.commit
                if is_workspace_metric and not self._read_at_revision(path):
                    raise UserError(
                        f"{self.name} was left part-way: the stage `{name}` did not finish, and "
                        f"{path} is missing. Finish that run, or name another."
                    )
            for dep in stage.get("deps", []):
                if dep["path"] in self._outs and self._outs[dep["path"]] != dep["md5"]:
                    raise UserError(
                        f"{self.name} was left part-way: {dep['path']} has changed since the "
                        f"stage `{name}` ran. Finish that run, or name another."
                    )


def _hashes_by_path(stages: dict[str, Any], role: str) -> dict[str, str]:
    """Return the hash of each file that the stages list under `role`: "deps" or "outs"."""
    return {file["path"]: file["md5"] for stage in stages.values() for file in stage.get(role, [])}
