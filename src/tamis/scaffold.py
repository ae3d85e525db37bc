"""The check that a project's pipeline files come from the installed release of Tamis."""

from pathlib import Path

from tamis.errors import UserError
from tamis.pipeline.params import RECORD, recorded_files
from tamis.project.template import template_files


def refuse_outdated(root: Path) -> None:
    """Raise if the project in `root` needs `tamis upgrade` before it can run.

    The stage scripts of every release import this function, so it must not be renamed or moved.
    """
    if (root / RECORD).exists() and recorded_files(root) != template_files():
        raise UserError(
            "This project's pipeline files are from another release of Tamis than the one that "
            "is installed. Run `tamis upgrade`, which keeps your edits."
        )
