"""`tamis init` and `tamis upgrade`."""

import io
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from tamis.corpus.paths import find_files
from tamis.corpus.settings import Languages
from tamis.errors import UserError
from tamis.experiments.git import git, identity
from tamis.pipeline.params import Params
from tamis.progress import say
from tamis.scaffold import RECORD, RECORD_VERSION, recorded_files, template_files
from tamis.storage import write_json

PARAMS = "params.yaml"
IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")
ABSENT = object()


def create_project(
    root: Path, corpus: Mapping[str, str], src: str | None, tgt: str | None, text: Path | None
) -> None:
    """`corpus` has the user's files by split."""
    files = template_files()
    if taken := [n for n in (RECORD, *files) if (root / n).exists() and n not in IGNORE_FILES]:
        remedy = "Run `tamis upgrade` there" if RECORD in taken else "Name another folder"
        raise UserError(f"{root / taken[0]} exists already, so nothing was written. {remedy}.")
    params = YAML().load(files[PARAMS])
    _choose_corpus(params["corpus"], root, corpus, src, tgt)
    if text:
        if not text.exists():
            raise UserError(f"{text} does not exist. Give --text a file or a folder.")
        params["lm"]["corpus"]["preset"] = "files"
        params["lm"]["corpus"]["files"]["train"] = _seen_from(root, str(text))

    root.mkdir(parents=True, exist_ok=True)
    is_new = not (root / ".git").exists()
    if is_new:
        git(root, "init", "--quiet")
    for name, content in (files | {PARAMS: _dumped(params)}).items():
        if (root / name).exists():  # a list of what to ignore, which only gains lines
            content = f"\n{content}"
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("a", encoding="utf-8") as stream:
            stream.write(content)
    _record(root, files)
    if is_new:  # DVC's experiments start from a commit
        git(root, "add", "--force", RECORD, *files)
        author = [part for own in identity(root).items() for part in ("-c", "=".join(own))]
        git(root, *author, "commit", "--quiet", "--message", "Start a Tamis project")
    run = "dvc repro && tamis summary"
    if text and not corpus:
        run = "dvc repro stages/lm/dvc.yaml && tamis summary --lm"
    say(f"Made a project in {root}.{'' if is_new else ' Its files are not committed yet.'} Next:")
    say(f"  cd {shlex.quote(str(root))} && {run}")


def _choose_corpus(
    section: Any, root: Path, corpus: Mapping[str, str], src: str | None, tgt: str | None
) -> None:
    if corpus and not ("train" in corpus and src and tgt):
        raise UserError("For your own corpus, give all of --train, --src and --tgt.")
    try:
        languages = Languages(src or section["src"], tgt or section["tgt"])
    except ValueError as error:
        raise UserError(f"{error}.") from None
    section.update(src=languages.src, tgt=languages.tgt)
    for split, name in corpus.items():
        find_files(name, languages, Path.cwd(), given_in=f"--{split}")
        section["preset"], section["files"][split] = "files", _seen_from(root, name)


def _seen_from(root: Path, name: str) -> str:
    path, root = Path(name).expanduser().absolute(), root.resolve()
    path = path.parent.resolve() / path.name
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def upgrade_project(root: Path) -> None:
    if not (root / RECORD).exists():
        raise UserError(
            "This folder was not made by `tamis init`. Change to your project's folder, or in a "
            "clone of Tamis run `git pull` and `make setup`."
        )
    old, new = recorded_files(root), template_files()
    changed = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
    if PARAMS in changed:
        Params(root / PARAMS)  # names a fault in it before anything is written
    conflicts = []
    for name in changed:
        path = root / name
        own = path.read_text(encoding="utf-8") if path.exists() else None
        if own is None and name in old:
            continue  # the user has deleted it
        if name not in new:
            path.unlink() if own == old[name] else say(f"{name} is no longer used, but is kept.")
            continue
        if name == PARAMS:
            tree = YAML().load(own)
            for change in _merge_params(tree, YAML().load(old[name]), YAML().load(new[name])):
                say(f"  {change}")
            merged = _dumped(tree)
        else:
            merged, is_clean = _merge_lines(own or "", old.get(name, ""), new[name])
            conflicts += [] if is_clean else [name]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(merged, encoding="utf-8")
        say(f"Updated {name}")
    _record(root, new)
    if conflicts:
        raise UserError(
            f"You and Tamis have changed the same lines of {', '.join(conflicts)}. Both versions "
            "are there, between <<<<<<< and >>>>>>>: keep one."
        )
    say("Check `git diff`, and commit." if changed else "The project is up to date.")


def _merge_params(own: Any, old: Any, new: Any, section: str = "") -> Iterator[str]:
    """Key by key, since `dvc exp run -S` rewrites the lines. What the user has set stays."""
    for name in {**new, **old}:
        mine, before, after = (tree.get(name, ABSENT) for tree in (own, old, new))
        if all(isinstance(value, dict) for value in (mine, before, after)):
            yield from _merge_params(mine, before, after, f"{section}{name}.")
        elif mine == before != after:
            if after is ABSENT:
                del own[name]
                yield f"{section}{name} is gone"
            else:
                own[name] = after
                yield f"{section}{name} is " + ("new" if before is ABSENT else f"now {after}")


def _merge_lines(own: str, old: str, new: str) -> tuple[str, bool]:
    versions = {"yours": own, "before": old, "Tamis": new}
    with TemporaryDirectory() as scratch:
        for name, text in versions.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        merge = subprocess.run(["git", "merge-file", *versions], cwd=scratch, check=False)
        return Path(scratch, "yours").read_text(encoding="utf-8"), not merge.returncode


def _record(root: Path, files: Mapping[str, str]) -> None:
    write_json(root / RECORD, {"format_version": RECORD_VERSION, "files": files})


def _dumped(params: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda own, _: own.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(params, text)
    return text.getvalue()
