"""A project on disk that the real `dvc` runs in, and a way to run one of its stages alone."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from unittest.mock import patch

from ruamel.yaml import YAML

from tamis.common.files import flatten, nested
from tamis.common.settings import Affects
from tamis.pipeline import reachability
from tamis.project.schema import affects
from tamis.project.template import switch
from tests.support.toy import ROOT, SHAPE, toy_pairs, write_aligned

# The folder with the commands of the environment that runs the tests.
BIN = Path(sys.executable).parent
# The stages of the translation pipeline, without `source`.
STAGES = ["download", "repair", "noise", "score", "filter", "reverse", "synthesize"]
STAGES += ["tokenizer", "encode", "train", "average", "evaluate", "report"]
GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.org"))
}


def set_params(path, changes):
    """Change values in a params.yaml, by their dotted keys."""
    yaml = YAML()
    tree = yaml.load(path)
    for key, value in changes.items():
        *sections, name = key.split(".")
        node = tree
        for section in sections:
            node = node[section]
        node[name] = value
    yaml.dump(tree, path)


def copy_code(folder, root, *without):
    """Copy a folder of this repository into `root`, leaving out the names in `without`."""
    skip = shutil.ignore_patterns("*.egg-info", "dvc.lock", "__pycache__", *without)
    shutil.copytree(ROOT / folder, root / folder, symlinks=True, ignore=skip)


@dataclass
class Project:
    """A project is a folder in which the tests run commands, as a user would."""

    root: Path
    # `python`, `dvc` and `tamis` are taken from this folder.
    commands: Path = BIN

    @classmethod
    def create(cls, root, with_language_models=False):
        """Make and commit a project with a toy-sized model and a corpus of 500 pairs.

        Ten of the pairs have far too long a target, so `strict` drops them.
        """
        if with_language_models:
            copy_code("stages", root)
            switch(root, "lm", on=True)
        else:
            copy_code("stages", root, "lm")
        (root / ".dvc").mkdir()
        for name in ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore"):
            shutil.copy(ROOT / name, root / name)
        for name in ("config", ".gitignore"):
            shutil.copy(ROOT / ".dvc" / name, root / ".dvc" / name)
        switch(root, "translation", on=True)
        pairs = toy_pairs(500)
        pairs[:10] = [(src, f"{tgt} " * 5) for src, tgt in pairs[:10]]
        write_aligned(root / "data/my corpus/train", pairs)
        project = cls(root)
        project.set({"corpus.preset": "files", "corpus.files.train": "data/my corpus/train"})
        project.set({"model.preset": "tiny"})
        project.set({"model.tiny": asdict(SHAPE), "train.by_model.tiny.min_tokens": 20_000})
        project.set({"train.checkpoints": 3, "train.average_last": 2})
        project.run("git", "init", "--quiet")
        project.commit()
        return project

    def copy(self, root):
        """Copy the whole project to another folder, and return the copy."""
        shutil.copytree(self.root, root, symlinks=True)
        return self.at(root)

    def at(self, root):
        """Return a project in another folder that uses the same commands."""
        return replace(self, root=root)

    def run(self, *command, status=0, input=None, **environment):
        """Run a command to its end, and return what it printed. See `outcome` for `status`."""
        return self.outcome(self.start(*command, **environment), status, input)

    def outcome(self, running, status=0, input=None):
        """Wait for a started command, and return what it printed.

        It must end with this status, where None means any failure, and print no traceback.
        """
        printed, _ = running.communicate(input)
        if status is None:
            assert running.returncode != 0, printed
        else:
            assert running.returncode == status, printed
        assert "Traceback" not in printed, printed
        return printed

    def start(self, *command, **environment):
        """Start a command in a session of its own, with both output streams in one pipe."""
        environment = {
            **os.environ,
            **GIT_IDENTITY,
            "PATH": os.pathsep.join([str(self.commands), str(BIN), os.environ["PATH"]]),
            "PYTHONDONTWRITEBYTECODE": "",
            "DVC_SITE_CACHE_DIR": str(self.root.parent / "site-cache"),
            **environment,
        }
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def stages_run_by(self, *arguments):
        """Run `dvc` with these arguments, and return the stages that ran, besides `source`."""
        return set(re.findall(r"Running stage '(\w+)'", self.run("dvc", *arguments))) - {"source"}

    def set(self, changes):
        """Change values in the project's params.yaml, by their dotted keys."""
        set_params(self.root / "params.yaml", changes)

    def commit(self):
        """Commit all changes."""
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Change")

    def metrics(self, name):
        """Return the content of metrics/<name>.json."""
        return json.loads((self.root / f"metrics/{name}.json").read_text())

    def metrics_diff(self, *revisions):
        """Return the changes that `dvc metrics diff` finds in all files, by the metric's key."""
        files = json.loads(self.run("dvc", "metrics", "diff", "--json", *revisions))
        return {key: change for changes in files.values() for key, change in changes.items()}


def booby_trap(source, stamped):
    """Return a module's code in which every function outside the `stamped` definitions fails.

    Such a function may still run while a module is being imported.
    """
    stack = "__import__('traceback').extract_stack()"
    trap = f"assert any('importlib' in frame.filename for frame in {stack}), 'not in the stamp'"
    tree = ast.parse(source)
    for definition in tree.body:
        if getattr(definition, "name", "") in stamped:
            continue
        for node in ast.walk(definition):
            if isinstance(node, ast.FunctionDef):
                node.body.insert(0, ast.parse(trap).body[0])
    return ast.unparse(tree)


def without_timings(content):
    """Return a file's bytes without the measured times, which differ between runs."""
    return re.sub(rb'("(?:seconds|tokens_per_second)": )[0-9.]+', rb"\1", content)


def run_alone(project, pipeline, name, folder):
    """Run a stage in `folder` with only its deps, its params and its stamped code.

    It must write the same bytes as it did in the project. `pipeline` is the folder of its dvc.lock.
    """
    locked = YAML(typ="safe").load(project.root / pipeline / "dvc.lock")["stages"][name]
    script = Path(*locked["cmd"].split()[-1].split(".")).with_suffix(".py")
    needed = ["stages/__init__.py", script, *(dep["path"] for dep in locked["deps"])]
    if name == "download":
        needed.append("held-out.json")
    _copy_paths(needed, project.root, folder)
    _copy_stamped_code(script, folder)
    _write_declared_params(project, locked, folder)
    # Only the first stage may look for the user's files.
    root = project.root if name in ("download", "text") else folder

    project.at(folder).run("sh", "-c", locked["cmd"], DVC_ROOT=str(root))

    for out in locked["outs"]:
        output = folder / out["path"]
        for file in filter(Path.is_file, [output, *output.rglob("*")]):
            original = (project.root / file.relative_to(folder)).read_bytes()
            assert without_timings(file.read_bytes()) == without_timings(original), file


def _copy_paths(paths, source, target):
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        if (source / path).is_dir():
            shutil.copytree(source / path, target / path, symlinks=True)
        else:
            shutil.copy(source / path, target / path)


def _copy_stamped_code(script, folder):
    """Copy the library, with a trap in each function that the script's stamp leaves out."""
    copy_code("src", folder)
    # The frame is in no stamp, but has to run.
    with patch.object(reachability, "FRAME", None):
        stamped = reachability.reached_from(ROOT / script)
    for path in (folder / "src").rglob("*.py"):
        module = ".".join(path.relative_to(folder / "src").with_suffix("").parts)
        if ".kernels." in module or module == "tamis.common.compiling":
            continue  # The kernels would have to be compiled anew.
        path.write_text(booby_trap(path.read_text(), stamped[module]))


def _write_declared_params(project, locked, folder):
    """Write a params.yaml with only the stage's params in dvc.lock, and those of speed."""
    all_params = flatten(YAML(typ="safe").load(project.root / "params.yaml"))
    of_speed = {key: value for key, value in all_params.items() if affects(key, Affects.SPEED)}
    declared = locked.get("params", {}).get("params.yaml", {})
    YAML().dump(nested(of_speed | declared), folder / "params.yaml")
