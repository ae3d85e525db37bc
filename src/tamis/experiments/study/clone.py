"""A private copy of the project, in which a study runs DVC's experiments.

`dvc exp run --temp` would stash and reset the user's workspace for each run, and would pick up
edits made between two of them. A copy does neither. It shares the project's cache.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

from dvc.repo import Repo
from dvc.utils.hydra import apply_overrides

from tamis.common.git import git, identity
from tamis.errors import UserError
from tamis.experiments.records import Project
from tamis.pipeline.layout import DRAWS, PARAMS
from tamis.pipeline.params import RECORD
from tamis.pipeline.stage import ROOT_VARIABLE

# Files that a run needs, even if they were never added to git.
NEEDED = ["src", "stages", "plugins", "metrics", "*.dvc", "dvc.yaml", "dvc.lock", RECORD]
NEEDED += map(str, (PARAMS, DRAWS))


class RunFailed(Exception):
    pass


@dataclass
class Clone:
    workspace: Path  # the project's root
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    prepared_with: bytes | None = None  # the params of the data in its folders
    _running: "subprocess.Popen[bytes] | None" = None
    _is_stopped: bool = False

    @classmethod
    def create(cls, project: Project, folder: Path) -> "Clone":
        """At the project's last commit, with the workspace's files as they are now."""
        root = project.root
        if not git(root, "rev-parse", "--verify", "HEAD", check=False):
            raise UserError(
                "DVC's experiments start from a commit, and this project has none. Run "
                "`git init`, `git add --all` and `git commit` first."
            )
        top = _top(root)
        git(root, "clone", "--quiet", "--shared", "--no-checkout", top, folder)
        git(folder, "reset", "--quiet", git(root, "rev-parse", "HEAD").decode().strip())
        listing = git(top, "ls-files", "-z")
        listing += git(root, "ls-files", "-z", "--full-name", "-o", "--exclude-standard", *NEEDED)
        for name in map(os.fsdecode, listing.split(b"\0")):
            if (top / name).is_file() or (top / name).is_symlink():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(top / name, folder / name, follow_symlinks=False)
        git(folder, "add", "--all")
        for key, value in identity(root).items():
            git(folder, "config", key, value)
        clone = cls(root, folder)
        (clone.root / ".dvc/config.local").write_text(
            f"[cache]\n    dir = '''{project.cache}'''\n    type = \"reflink,hardlink,copy\"\n"
        )
        return clone

    @property
    def root(self) -> Path:
        return self.folder / self.workspace.resolve().relative_to(_top(self.workspace))

    def copy(self, folder: Path, environment: Mapping[str, str]) -> "Clone":
        """DVC restores the outputs from the cache."""
        outputs = {self.root / name for name in ("data", "models")}
        names = git(self.folder, "ls-files", "-z").split(b"\0")
        tracked = {self.folder / os.fsdecode(name) for name in names}

        def is_left_out(path: Path) -> bool:
            return path.is_file() and path not in tracked and not outputs.isdisjoint(path.parents)

        def left_out(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if is_left_out(Path(parent, name))]

        shutil.copytree(self.folder, folder, symlinks=True, ignore=left_out)
        return Clone(self.workspace, folder, environment)

    def set_params(self, written: bytes, settings: Mapping[str, str]) -> None:
        (self.root / PARAMS).write_bytes(written)
        keys = map(addable, settings)
        apply_overrides(self.root / PARAMS, list(map("{}={}".format, keys, settings.values())))

    def params_read_by(self, target: str) -> tuple[str, ...]:
        """By that stage and those before it, as dvc.yaml has them. Each ends in a dot."""
        with Repo(str(self.root)) as repo, chdir(self.root):
            stages = repo.stage.collect(target, with_deps=True)
        return tuple(f"{key}." for stage in stages for file in stage.params for key in file.params)

    def dvc(self, arguments: list[str], log: Path, hear: Callable[[str], None]) -> None:
        """`hear` gets each line. If this fails, it raises with the stage's own message."""
        environment = {
            **os.environ,
            **self.environment,
            ROOT_VARIABLE: str(self.workspace),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONUNBUFFERED": "1",
        }
        command = [sys.executable, "-m", "tamis.experiments.study.dvc_process", *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        errors = []
        with (
            subprocess.Popen(command, cwd=self.root, env=environment, **pipes) as running,  # type: ignore[call-overload]
            log.open("ab", buffering=0) as written,
        ):
            self._running = running
            if self._is_stopped:
                self.stop()
            for line in running.stdout:
                written.write(line)
                hear(text := line.decode(errors="replace").strip())
                if text.lower().startswith("error: "):
                    errors.append(text[len("error: ") :])
            status = running.wait()
        if status:
            raise RunFailed(errors[0] if errors else f"DVC ended with status {status}.")

    def run_experiment(
        self, name: str, target: str, log: Path, hear: Callable[[str], None]
    ) -> None:
        self.dvc(["exp", "run", "--name", name, target], log, hear)

    def experiment(self, name: str, target: str, log: Path, hear: Callable[[str], None]) -> str:
        self.run_experiment(name, target, log, hear)
        return self.hand_over(name)

    def stop(self) -> None:
        self._is_stopped = True
        if self._running and self._running.stdin:
            self._running.stdin.close()

    def hand_over(self, name: str) -> str:
        """Make an experiment of this copy one of the project's, and return its commit."""
        listing = git(self.folder, "for-each-ref", "--format=%(objectname) %(refname)", "refs/exps")
        found = (line.split() for line in listing.decode().splitlines())
        for commit, ref in found:
            if ref.endswith(f"/{name}"):
                quietly = ("--quiet", "--no-write-fetch-head", "--no-tags", "--no-auto-gc")
                git(self.workspace, "fetch", *quietly, self.folder, f"+{ref}:{ref}")
                return commit
        raise RunFailed("DVC made no experiment. In a shallow clone, run `git fetch --unshallow`.")


def addable(key: str) -> str:
    """A preset of `filter` may leave a threshold out, so that is added if need be."""
    return "++" * bool(re.fullmatch(r"filter\.[^.]+\.\w+", key)) + key


def _top(root: Path) -> Path:
    return Path(os.fsdecode(git(root, "rev-parse", "--show-toplevel").rstrip(b"\n")))
