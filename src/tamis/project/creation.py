"""`tamis init`, which makes a new project from the template (the files that ship with Tamis)."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tamis.common.git import git, identity
from tamis.common.progress import say
from tamis.corpus.sources.paths import find_files
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.ownership import SAFE_PLACE, all_outputs
from tamis.pipeline.params import RECORD
from tamis.project.params_text import dump_params
from tamis.project.template import record_template, switch, template_files
from tamis.text.languages import Languages

# The folder may have these files already. The template's lines are then added to them.
IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")


def create_project(
    root: Path, corpus: dict[str, list[str]], src: str | None, tgt: str | None, texts: list[Path]
) -> None:
    """Make a project in `root`, and a git repository too unless `root` is already inside one.

    `corpus` maps each split to the user's parallel files, and `texts` are the training files for
    the language models. All these files are checked before anything is written.
    """
    files = template_files()
    _refuse_existing_files(root, files)
    _refuse_files_in_outputs(root, files)
    params = YAML().load(files[layout.PARAMS.name])
    _set_corpus(params["corpus"], root, corpus, src, tgt)
    if texts:
        _set_texts(params["lm"]["corpus"], root, texts)

    root.mkdir(parents=True, exist_ok=True)
    is_new_repository = _needs_repository(root)
    if is_new_repository:
        git(root, "init", "--quiet")
    _write_files(root, files | {layout.PARAMS.name: dump_params(params)})
    switch(root, "lm", on=bool(texts))
    switch(root, "translation", on=bool(corpus or src or tgt or not texts))
    record_template(root, files)
    if is_new_repository:
        _make_first_commit(root, [RECORD, *files])
    _say_next_step(root, is_committed=is_new_repository, is_for_texts=bool(texts and not corpus))


def _refuse_existing_files(root: Path, files: Mapping[str, str]) -> None:
    """Raise if the folder already has a file that the project would overwrite."""
    names = [name for name in (RECORD, *files) if name not in IGNORE_FILES]
    taken = [name for name in names if (root / name).exists()]
    if taken:
        remedy = "Run `tamis upgrade` there" if RECORD in taken else "Name another folder"
        raise UserError(f"{root / taken[0]} exists already, so nothing was written. {remedy}.")


def _refuse_files_in_outputs(root: Path, files: Mapping[str, str]) -> None:
    """Raise if the folder has a file in a place where either pipeline writes."""
    for pipeline in layout.PIPELINES.values():
        for output in all_outputs(files[pipeline.file.as_posix()]):
            path = root / output
            if path.is_file() or (path.is_dir() and any(path.iterdir())):
                raise UserError(
                    f"{path} is where the pipeline writes, and a run would delete it. Move it "
                    f"elsewhere, as to {root / SAFE_PLACE}/. Nothing was written."
                )


def _set_corpus(
    section: Any, root: Path, corpus: Mapping[str, list[str]], src: str | None, tgt: str | None
) -> None:
    """Check the user's languages and parallel files, and enter them in the section `corpus`."""
    if corpus and not ("train" in corpus and src and tgt):
        raise UserError("For your own corpus, give all of --train, --src and --tgt.")
    try:
        languages = Languages(src or section["src"], tgt or section["tgt"])
    except ValueError as error:
        raise UserError(f"{error}.") from None
    section.update(src=languages.src, tgt=languages.tgt)
    for split, names in corpus.items():
        for name in names:
            # This raises if the name stands for no file.
            find_files(name, languages, Path.cwd(), given_in=f"--{split}")
        section["preset"] = "files"
        section["files"][split] = _paths_as_param(root, names)


def _set_texts(section: Any, root: Path, texts: list[Path]) -> None:
    """Check that the user's texts exist, and enter them in the section `lm.corpus`."""
    missing = [text for text in texts if not text.exists()]
    if missing:
        raise UserError(f"{missing[0]} does not exist. Give --text a file or a folder.")
    section["preset"] = "files"
    section["files"]["train"] = _paths_as_param(root, [str(text) for text in texts])


def _paths_as_param(root: Path, names: list[str]) -> str | list[str]:
    """Return paths from the command line as the value of a param: one string, or a list.

    A path inside the project becomes relative to `root`, and any other becomes absolute.
    """
    root = root.resolve()
    values = []
    for name in names:
        path = Path(name).expanduser().absolute()
        # The last part is not resolved, since it may be a link, a prefix or a glob.
        path = path.parent.resolve() / path.name
        values.append(str(path.relative_to(root) if path.is_relative_to(root) else path))
    return values if len(values) > 1 else values[0]


def _needs_repository(root: Path) -> bool:
    """Say whether the folder is outside any git repository, or is ignored by the one around it.

    DVC cannot work in either case.
    """
    if not git(root, "rev-parse", "--git-dir", check=False):
        return True
    return bool(git(root, "check-ignore", "dvc.yaml", check=False))


def _write_files(root: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        path = root / name
        if path.exists():
            content = f"\n{content}"  # The file is one of IGNORE_FILES, and is appended to.
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as stream:
            stream.write(content)


def _make_first_commit(root: Path, names: list[str]) -> None:
    """Commit these files, since DVC's experiments must start from a commit."""
    git(root, "add", "--force", *names)
    options = []
    for key, value in identity(root).items():
        options += ["-c", f"{key}={value}"]
    git(root, *options, "commit", "--quiet", "--message", "Start a Tamis project")


def _say_next_step(root: Path, is_committed: bool, is_for_texts: bool) -> None:
    remark = "" if is_committed else " Its files are not committed yet."
    if is_for_texts:
        commands = "dvc repro stages/lm/dvc.yaml && tamis summary --lm"
    else:
        commands = "dvc repro && tamis summary"
    say(f"Made a project in {root}.{remark} Next:")
    say(f"  cd {shlex.quote(str(root))} && {commands}")
