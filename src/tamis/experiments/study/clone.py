"""Make a private copy of the project, in which a study runs DVC's experiments.

`dvc exp run --temp` would stash and reset the user's workspace for each run, and would pick up
edits made between two runs. A copy avoids both problems. It shares the project's DVC cache.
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

# A run needs these files, even if they were never added to git.
NEEDED = ["src", "stages", "plugins", "metrics", "*.dvc", "dvc.yaml", "dvc.lock", RECORD]
NEEDED += [str(PARAMS), str(DRAWS)]
ERROR_PREFIX = "error: "

# A listener is called with each line that DVC prints.
LineListener = Callable[[str], None]


class RunFailed(Exception):
    """DVC has ended with an error. The message is the first error that a stage or DVC printed."""


@dataclass
class Clone:
    """A clone is a git clone of the project, in which one job runs one experiment at a time."""

    workspace: Path  # the root of the user's project
    folder: Path  # the top of the clone's git repository
    environment: Mapping[str, str] = field(default_factory=dict)  # extra variables for DVC
    # This is the content of the params.yaml that the clone's present data was prepared with.
    prepared_with: bytes | None = None
    _running: "subprocess.Popen[bytes] | None" = None
    _is_stopped: bool = False

    @classmethod
    def create(cls, project: Project, folder: Path) -> "Clone":
        """Clone the project at its last commit, and copy the workspace's files over that."""
        root = project.root
        if not git(root, "rev-parse", "--verify", "HEAD", check=False):
            raise UserError(
                "DVC's experiments start from a commit, and this project has none. Run "
                "`git init`, `git add --all` and `git commit` first."
            )
        top = _git_top(root)
        git(root, "clone", "--quiet", "--shared", "--no-checkout", top, folder)
        git(folder, "reset", "--quiet", git(root, "rev-parse", "HEAD").decode().strip())
        listing = git(top, "ls-files", "-z")
        listing += git(root, "ls-files", "-z", "--full-name", "-o", "--exclude-standard", *NEEDED)
        for encoded_name in listing.split(b"\0"):
            name = os.fsdecode(encoded_name)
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
        """Return the clone's project root, which may lie below the top of its git repository."""
        return self.folder / self.workspace.resolve().relative_to(_git_top(self.workspace))

    def copy(self, folder: Path, environment: Mapping[str, str]) -> "Clone":
        """Copy this clone to `folder`, without the outputs, which DVC restores from its cache."""
        outputs = {self.root / name for name in ("data", "models")}
        names = git(self.folder, "ls-files", "-z").split(b"\0")
        tracked = {self.folder / os.fsdecode(name) for name in names}

        def is_left_out(path: Path) -> bool:
            return path.is_file() and path not in tracked and not outputs.isdisjoint(path.parents)

        def left_out(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if is_left_out(Path(parent, name))]

        shutil.copytree(self.folder, folder, symlinks=True, ignore=left_out)
        return Clone(self.workspace, folder, environment)

    def set_params(self, original: bytes, settings: Mapping[str, str]) -> None:
        """Write the clone's params.yaml: the `original` text, with `settings` as overrides."""
        (self.root / PARAMS).write_bytes(original)
        overrides = [as_set_param(key, value) for key, value in settings.items()]
        apply_overrides(self.root / PARAMS, overrides)

    def params_read_by(self, target: str) -> tuple[str, ...]:
        """Return the param keys that dvc.yaml lists for the stage `target` and those before it.

        Each key has a dot appended, as in "train.", so that it can be matched as a prefix.
        """
        with Repo(str(self.root)) as repo, chdir(self.root):
            stages = repo.stage.collect(target, with_deps=True)
        return tuple(f"{key}." for stage in stages for file in stage.params for key in file.params)

    def dvc(self, arguments: list[str], log: Path, on_line: LineListener) -> None:
        """Run a DVC command, and append its output to `log`. Raise `RunFailed` if it fails."""
        environment = {
            **os.environ,
            **self.environment,
            ROOT_VARIABLE: str(self.workspace),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONUNBUFFERED": "1",
        }
        command = [sys.executable, "-m", "tamis.experiments.study.dvc_process", *arguments]
        errors = []
        with (
            subprocess.Popen(
                command,
                cwd=self.root,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as process,
            log.open("ab", buffering=0) as log_file,
        ):
            self._running = process
            if self._is_stopped:  # `stop` was called before the process had started
                self.stop()
            assert process.stdout is not None
            for line in process.stdout:
                log_file.write(line)
                text = line.decode(errors="replace").strip()
                on_line(text)
                if text.lower().startswith(ERROR_PREFIX):
                    errors.append(text[len(ERROR_PREFIX) :])
            status = process.wait()
        if status:
            raise RunFailed(errors[0] if errors else f"DVC ended with status {status}.")

    def run_experiment(self, name: str, target: str, log: Path, on_line: LineListener) -> None:
        """Run the pipeline up to the stage `target`, as an experiment of this clone."""
        self.dvc(["exp", "run", "--name", name, target], log, on_line)

    def experiment(self, name: str, target: str, log: Path, on_line: LineListener) -> str:
        """Run an experiment, fetch it into the user's project, and return its commit."""
        self.run_experiment(name, target, log, on_line)
        return self.hand_over(name)

    def stop(self) -> None:
        """End the running DVC command and any later one, by closing their standard input."""
        self._is_stopped = True
        if self._running and self._running.stdin:
            self._running.stdin.close()

    def hand_over(self, name: str) -> str:
        """Fetch an experiment of this clone into the project, and return its commit."""
        listing = git(self.folder, "for-each-ref", "--format=%(objectname) %(refname)", "refs/exps")
        for line in listing.decode().splitlines():
            commit, ref = line.split()
            if ref.endswith(f"/{name}"):
                options = ("--quiet", "--no-write-fetch-head", "--no-tags", "--no-auto-gc")
                git(self.workspace, "fetch", *options, self.folder, f"+{ref}:{ref}")
                return commit
        raise RunFailed("DVC made no experiment. In a shallow clone, run `git fetch --unshallow`.")


def as_set_param(key: str, value: str) -> str:
    """Return a setting as an argument for DVC's `--set-param`.

    A filter preset need not list every threshold. So a threshold's key gets the prefix `++`, which
    tells DVC to add the key if it is missing.
    """
    is_threshold = re.fullmatch(r"filter\.[^.]+\.\w+", key)
    return f"++{key}={value}" if is_threshold else f"{key}={value}"


def _git_top(root: Path) -> Path:
    """Return the top folder of the git repository that holds `root`."""
    return Path(os.fsdecode(git(root, "rev-parse", "--show-toplevel").rstrip(b"\n")))
