"""`tamis upgrade`, which merges the installed release's template into a project's files.

The template is the set of files that `tamis init` gives a new project.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tamis.common.progress import say
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import RECORD, Params, recorded_files
from tamis.project.params_text import upgraded_params
from tamis.project.switching import disable_pipeline, has_run, present_pipelines
from tamis.project.template import record_template, switch, template_files

# These are the default corpus presets. Any other preset means that the user has chosen a corpus.
DEMO_CORPORA = ("demo", "shakespeare")


def upgrade_project(root: Path) -> None:
    """Merge the changes from the project's old template to the installed one into its files.

    The user's edits are kept. Where the user and the release have changed the same lines, both
    versions are written between conflict markers, and a `UserError` is raised at the end.
    """
    if not (root / RECORD).exists():
        raise UserError(
            "This folder was not made by `tamis init`. Change to your project's folder, or in a "
            "clone of Tamis run `git pull` and `make setup`."
        )
    old = recorded_files(root)
    new = template_files()
    changed = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
    if not changed:
        record_template(root, new)
        say("The project is up to date.")
        return
    if layout.PARAMS.name in changed:
        Params(root / layout.PARAMS)  # This reports a fault in the file before anything is written.

    # Both pipelines are switched on in the templates. They are switched on in the project for the
    # merge too, so that the lines match.
    were_off = []
    for pipeline in present_pipelines(root):
        if switch(root, pipeline, on=True):
            were_off.append(pipeline)
    conflicts = []
    for name in changed:
        if not _upgrade_file(root, name, old.get(name), new.get(name)):
            conflicts.append(name)
    record_template(root, new)
    _switch_off_unused(root, were_off)

    if conflicts:
        raise UserError(
            f"You and Tamis have changed the same lines of {', '.join(conflicts)}. Both versions "
            "are there, between <<<<<<< and >>>>>>>: keep one."
        )
    say("Check `git diff`, and commit.")


def _upgrade_file(root: Path, name: str, old: str | None, new: str | None) -> bool:
    """Bring one file up to date, and say whether that went without a conflict.

    `old` and `new` are the file's text in the old and the new template, or None if that template
    lacks the file.
    """
    path = root / name
    edited = path.read_text(encoding="utf-8") if path.exists() else None
    if edited is None and old is not None:
        return True  # The user has deleted it.
    if new is None:
        if edited == old:
            path.unlink()
        else:
            say(f"{name} is no longer used, but is kept.")
        return True
    if name == layout.PARAMS.name:
        merged, changes = upgraded_params(edited or "", old or "", new)
        is_clean = True
        for change in changes:
            say(f"  {change.describe()}")
    else:
        merged, is_clean = _merge_lines(edited or "", old or "", new)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(merged, encoding="utf-8")
    say(f"Updated {name}")
    return is_clean


def _merge_lines(edited: str, old: str, new: str) -> tuple[str, bool]:
    """Return git's three-way merge of a file's texts, and whether it has no conflict."""
    # Git labels the conflict markers with these file names, and writes the result to the first
    # file.
    versions = {"yours": edited, "before": old, "Tamis": new}
    with TemporaryDirectory() as scratch:
        for name, text in versions.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        merge = subprocess.run(["git", "merge-file", *versions], cwd=scratch, check=False)
        return Path(scratch, "yours").read_text(encoding="utf-8"), merge.returncode == 0


def _switch_off_unused(root: Path, were_off: list[str]) -> None:
    """Switch off the pipelines that were off before the upgrade, and any that is not in use.

    A pipeline is in use if it has run, or has a corpus other than its demo. If no pipeline is in
    use, the first pipeline that was on before the upgrade stays on.
    """
    tree = Params(root / layout.PARAMS).tree
    corpora = {"translation": tree["corpus"]["preset"], "lm": tree["lm"]["corpus"]["preset"]}
    present = present_pipelines(root)
    in_use = [name for name in present if corpora[name] not in DEMO_CORPORA or has_run(root, name)]
    if not in_use:
        in_use = [name for name in present if name not in were_off][:1]
    for name in present:
        if name in were_off:
            switch(root, name, on=False)
        elif name not in in_use:
            disable_pipeline(root, name)
