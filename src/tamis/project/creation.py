"""`tamis init`, `upgrade`, `enable` and `disable`."""

import io
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from tamis.common.files import write_json
from tamis.common.git import git, identity
from tamis.common.progress import say
from tamis.corpus.sources.paths import find_files
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.layout import PIPELINES
from tamis.pipeline.ownership import SAFE_PLACE, declared_outputs
from tamis.pipeline.params import RECORD, RECORD_VERSION, Params, merge_params, recorded_files
from tamis.project.template import switch, template_files
from tamis.text.languages import Languages

PARAMS = layout.PARAMS.name
IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")


def create_project(
    root: Path, corpus: dict[str, list[str]], src: str | None, tgt: str | None, texts: list[Path]
) -> None:
    """`corpus` has the user's files by split."""
    files = template_files()
    if taken := [n for n in (RECORD, *files) if (root / n).exists() and n not in IGNORE_FILES]:
        remedy = "Run `tamis upgrade` there" if RECORD in taken else "Name another folder"
        raise UserError(f"{root / taken[0]} exists already, so nothing was written. {remedy}.")
    _refuse_outputs_in(root, files)
    params = YAML().load(files[PARAMS])
    _choose_corpus(params["corpus"], root, corpus, src, tgt)
    for text in texts:
        if not text.exists():
            raise UserError(f"{text} does not exist. Give --text a file or a folder.")
        params["lm"]["corpus"]["preset"] = "files"
        params["lm"]["corpus"]["files"]["train"] = _seen_from(root, list(map(str, texts)))

    root.mkdir(parents=True, exist_ok=True)
    # DVC cannot work in a folder that the repository around it ignores.
    is_in_repository = git(root, "rev-parse", "--git-dir", check=False)
    is_new = not is_in_repository or bool(git(root, "check-ignore", "dvc.yaml", check=False))
    if is_new:
        git(root, "init", "--quiet")
    for name, content in (files | {PARAMS: _dumped(params)}).items():
        if (root / name).exists():  # a list of what to ignore, which only gains lines
            content = f"\n{content}"
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("a", encoding="utf-8") as stream:
            stream.write(content)
    switch(root, "lm", on=bool(texts))
    switch(root, "translation", on=bool(corpus or src or tgt or not texts))
    _record(root, files)
    if is_new:  # DVC's experiments start from a commit
        git(root, "add", "--force", RECORD, *files)
        author = [part for entry in identity(root).items() for part in ("-c", "=".join(entry))]
        git(root, *author, "commit", "--quiet", "--message", "Start a Tamis project")
    run = "dvc repro && tamis summary"
    if texts and not corpus:
        run = "dvc repro stages/lm/dvc.yaml && tamis summary --lm"
    say(f"Made a project in {root}.{'' if is_new else ' Its files are not committed yet.'} Next:")
    say(f"  cd {shlex.quote(str(root))} && {run}")


def _refuse_outputs_in(root: Path, files: Mapping[str, str]) -> None:
    for pipeline in PIPELINES.values():
        for outputs in declared_outputs(files[pipeline.file.as_posix()]).values():
            for path in (root / output for output in outputs):
                if path.is_file() or (path.is_dir() and any(path.iterdir())):
                    raise UserError(
                        f"{path} is where the pipeline writes, and a run would delete it. Move it "
                        f"elsewhere, as to {root / SAFE_PLACE}/. Nothing was written."
                    )


def _choose_corpus(
    section: Any, root: Path, corpus: Mapping[str, list[str]], src: str | None, tgt: str | None
) -> None:
    if corpus and not ("train" in corpus and src and tgt):
        raise UserError("For your own corpus, give all of --train, --src and --tgt.")
    try:
        languages = Languages(src or section["src"], tgt or section["tgt"])
    except ValueError as error:
        raise UserError(f"{error}.") from None
    section.update(src=languages.src, tgt=languages.tgt)
    for split, names in corpus.items():
        for name in names:
            find_files(name, languages, Path.cwd(), given_in=f"--{split}")
        section["preset"], section["files"][split] = "files", _seen_from(root, names)


def _seen_from(root: Path, names: list[str]) -> str | list[str]:
    root, paths = root.resolve(), (Path(name).expanduser().absolute() for name in names)
    paths = (path.parent.resolve() / path.name for path in paths)
    seen = [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths]
    return seen if len(seen) > 1 else seen[0]


def enable_pipeline(root: Path, name: str) -> None:
    """The other one is switched off in its place, if it has never run."""
    if not _switched(root, name, on=True):
        return
    for other in PIPELINES.keys() - {name}:
        if (root / PIPELINES[other].file).exists() and not _has_run(root, other):
            disable_pipeline(root, other)


def disable_pipeline(root: Path, name: str) -> None:
    _switched(root, name, on=False)


def _switched(root: Path, name: str, on: bool) -> bool:
    if not (root / PIPELINES[name].file).exists():
        raise UserError(
            f"{PIPELINES[name].file} does not exist. Change to your project's folder, or "
            "restore that file with git."
        )
    if is_changed := switch(root, name, on):
        undo = "" if on else f" `tamis enable {name}` switches it on again."
        say(f"Switched {'on' if on else 'off'} the pipeline in {PIPELINES[name].file}.{undo}")
    return is_changed


def _has_run(root: Path, name: str) -> bool:
    # A clone of Tamis comes with its lock files.
    has_lock = (root / RECORD).exists() and (root / PIPELINES[name].lock).exists()
    return has_lock or (root / PIPELINES[name].stamps).exists()


def _switch_off_unused(root: Path, were_off: list[str]) -> None:
    tree = Params(root / PARAMS).tree
    present = [name for name, pipeline in PIPELINES.items() if (root / pipeline.file).exists()]
    presets = {"translation": tree["corpus"]["preset"], "lm": tree["lm"]["corpus"]["preset"]}
    has_user_data = {name: presets[name] not in ("demo", "shakespeare") for name in present}
    used = [name for name in present if has_user_data[name] or _has_run(root, name)]
    for name in present:
        if name in were_off:
            switch(root, name, on=False)
        elif name not in (used or [other for other in present if other not in were_off][:1]):
            disable_pipeline(root, name)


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
    present = (name for name in PIPELINES if changed and (root / PIPELINES[name].file).exists())
    were_off = [name for name in present if switch(root, name, on=True)]
    for name in changed:
        path = root / name
        edited = path.read_text(encoding="utf-8") if path.exists() else None
        if edited is None and name in old:
            continue  # the user has deleted it
        if name not in new:
            path.unlink() if edited == old[name] else say(f"{name} is no longer used, but is kept.")
            continue
        if name == PARAMS:
            tree = YAML().load(edited)
            for change in merge_params(tree, YAML().load(old[name]), YAML().load(new[name])):
                say(f"  {change}")
            merged = _dumped(tree)
        else:
            merged, is_clean = _merge_lines(edited or "", old.get(name, ""), new[name])
            conflicts += [] if is_clean else [name]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(merged, encoding="utf-8")
        say(f"Updated {name}")
    _record(root, new)
    if changed:
        _switch_off_unused(root, were_off)
    if conflicts:
        raise UserError(
            f"You and Tamis have changed the same lines of {', '.join(conflicts)}. Both versions "
            "are there, between <<<<<<< and >>>>>>>: keep one."
        )
    say("Check `git diff`, and commit." if changed else "The project is up to date.")


def _merge_lines(edited: str, old: str, new: str) -> tuple[str, bool]:
    versions = {"yours": edited, "before": old, "Tamis": new}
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
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(params, text)
    return text.getvalue()
