"""A project that the real `dvc` runs in."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path
from unittest.mock import patch

from ruamel.yaml import YAML

from tamis.common.files import flatten
from tamis.common.settings import Affects
from tamis.pipeline import stamps
from tamis.project.schema import affects
from tamis.project.template import switch
from tests.support.toy import ROOT, SHAPE, toy_pairs, write_aligned

BIN = Path(sys.executable).parent
STAGES = ["download", "repair", "noise", "score", "filter", "reverse", "synthesize"]
STAGES += ["tokenizer", "encode", "train", "average", "evaluate", "report"]
GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.org"))
}


def set_params(path, changes):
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
    skip = shutil.ignore_patterns("*.egg-info", "dvc.lock", "__pycache__", *without)
    shutil.copytree(ROOT / folder, root / folder, symlinks=True, ignore=skip)


@dataclass
class Project:
    root: Path
    commands: Path = BIN  # where `python`, `dvc` and `tamis` are taken from

    @classmethod
    def create(cls, root, with_language_models=False):
        """500 pairs, of which `strict` drops ten lopsided ones, and a model of toy size."""
        copy_code("stages", root, *["lm"] * (not with_language_models))
        (root / ".dvc").mkdir()
        for name in ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore"):
            shutil.copy(ROOT / name, root / name)
        for name in ("config", ".gitignore"):
            shutil.copy(ROOT / ".dvc" / name, root / ".dvc" / name)
        for name in ("translation", "lm")[: 1 + with_language_models]:
            switch(root, name, on=True)
        pairs = toy_pairs(500)
        pairs[:10] = [(src, f"{tgt} " * 5) for src, tgt in pairs[:10]]
        write_aligned(root / "data/my corpus/train", pairs)
        project = cls(root)
        project.set({"corpus.preset": "files", "corpus.files.train": "data/my corpus/train"})
        project.set({"model.tiny": asdict(SHAPE), "train.by_model.tiny.min_tokens": 20_000})
        project.set({"train.checkpoints": 3, "train.average_last": 2})
        project.run("git", "init", "--quiet")
        project.commit()
        return project

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return self.at(root)

    def at(self, root):
        return replace(self, root=root)

    def run(self, *command, status=0, input=None, **environment):
        return self.outcome(self.start(*command, **environment), status, input)

    def outcome(self, running, status=0, input=None):
        """What the command printed. It must end with this status; None means any failure."""
        printed, _ = running.communicate(input)
        assert running.returncode != 0 if status is None else running.returncode == status, printed
        assert "Traceback" not in printed, printed
        return printed

    def start(self, *command, **environment):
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
        return set(re.findall(r"Running stage '(\w+)'", self.run("dvc", *arguments))) - {"source"}

    def set(self, changes):
        set_params(self.root / "params.yaml", changes)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Change")

    def metrics(self, name):
        return json.loads((self.root / f"metrics/{name}.json").read_text())

    def metrics_diff(self, *revisions):
        files = json.loads(self.run("dvc", "metrics", "diff", "--json", *revisions))
        return {key: change for changes in files.values() for key, change in changes.items()}


def booby_trap(source, stamped):
    """The module's code, in which each function that is not stamped fails, unless on import."""
    stack = "__import__('traceback').extract_stack()"
    trap = f"assert any('importlib' in frame.filename for frame in {stack}), 'not in the stamp'"
    tree = ast.parse(source)
    for definition in (node for node in tree.body if getattr(node, "name", "") not in stamped):
        for node in ast.walk(definition):
            if isinstance(node, ast.FunctionDef):
                node.body.insert(0, ast.parse(trap).body[0])
    return ast.unparse(tree)


def without_timings(content):
    return re.sub(rb'("(?:seconds|tokens_per_second)": )[0-9.]+', rb"\1", content)


def run_alone(project, pipeline, name, folder):
    """Run a stage with just its deps, params and stamped code, and expect the same bytes."""
    locked = YAML(typ="safe").load(project.root / pipeline / "dvc.lock")["stages"][name]
    script = Path(*locked["cmd"].split()[-1].split(".")).with_suffix(".py")
    copy_code("src", folder)
    needed = ["stages/__init__.py", script, *(dep["path"] for dep in locked["deps"])]
    for path in needed + ["held-out.json"] * (name == "download"):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if (project.root / path).is_dir():
            shutil.copytree(project.root / path, folder / path, symlinks=True)
        else:
            shutil.copy(project.root / path, folder / path)
    with patch.object(stamps, "FRAME", None):
        stamped = stamps.reached_from(ROOT / script)
    for path in (folder / "src").rglob("*.py"):
        module = ".".join(path.relative_to(folder / "src").with_suffix("").parts)
        if ".kernels." in module or module == "tamis.common.compiling":
            continue  # they would have to be compiled anew
        path.write_text(booby_trap(path.read_text(), stamped[module]))
    params, every = {}, flatten(YAML(typ="safe").load(project.root / "params.yaml"))
    of_speed = {key: value for key, value in every.items() if affects(key, Affects.SPEED)}
    for key, value in (of_speed | locked.get("params", {}).get("params.yaml", {})).items():
        *sections, last = key.split(".")
        reduce(lambda tree, section: tree.setdefault(section, {}), sections, params)[last] = value
    YAML().dump(params, folder / "params.yaml")
    # Only the first stage may look for the user's files.
    root = project.root if name in ("download", "text") else folder

    project.at(folder).run("sh", "-c", locked["cmd"], DVC_ROOT=str(root))

    for output in (folder / out["path"] for out in locked["outs"]):
        for file in filter(Path.is_file, [output, *output.rglob("*")]):
            content, original = file.read_bytes(), project.root / file.relative_to(folder)
            assert without_timings(content) == without_timings(original.read_bytes()), file
