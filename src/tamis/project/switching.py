"""`tamis enable` and `tamis disable`, which switch a project's pipelines on and off."""

from pathlib import Path

from tamis.common.progress import say
from tamis.errors import UserError
from tamis.pipeline.layout import PIPELINES
from tamis.pipeline.params import RECORD
from tamis.project.template import switch


def enable_pipeline(root: Path, name: str) -> None:
    """Switch a pipeline on.

    If it was off, the other pipeline is switched off, unless the other has run in this project.
    """
    if not _switch_and_report(root, name, on=True):
        return
    for other in present_pipelines(root):
        if other != name and not has_run(root, other):
            disable_pipeline(root, other)


def disable_pipeline(root: Path, name: str) -> None:
    """Switch a pipeline off, so that DVC does not look for its outputs."""
    _switch_and_report(root, name, on=False)


def present_pipelines(root: Path) -> list[str]:
    """Return the names of the pipelines whose dvc.yaml the project has, switched on or off."""
    return [name for name, pipeline in PIPELINES.items() if (root / pipeline.file).exists()]


def has_run(root: Path, name: str) -> bool:
    """Say whether a pipeline has ever been run in this project."""
    # A clone of Tamis comes with dvc.lock files. So a lock file proves a run only in a project that
    # `tamis init` made.
    has_own_lock = (root / RECORD).exists() and (root / PIPELINES[name].lock).exists()
    return has_own_lock or (root / PIPELINES[name].stamps).exists()


def _switch_and_report(root: Path, name: str, on: bool) -> bool:
    """Switch a pipeline on or off. If that changes anything, tell the user and return True."""
    file = PIPELINES[name].file
    if not (root / file).exists():
        raise UserError(
            f"{file} does not exist. Change to your project's folder, or "
            "restore that file with git."
        )
    if not switch(root, name, on):
        return False
    if on:
        say(f"Switched on the pipeline in {file}.")
    else:
        say(f"Switched off the pipeline in {file}. `tamis enable {name}` switches it on again.")
    return True
