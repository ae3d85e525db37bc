"""The files of a project that runs an installed Tamis, and whether they are still current."""

from pathlib import Path

from tamis.errors import UserError
from tamis.pipeline.params import RECORD, recorded_files
from tamis.project.template import template_files


def refuse_outdated(root: Path) -> None:
    """The stage scripts of every release call this, so it keeps its name and place."""
    if (root / RECORD).exists() and recorded_files(root) != template_files():
        raise UserError(
            "This project's pipeline files are from another release of Tamis than the one that "
            "is installed. Run `tamis upgrade`, which keeps your edits."
        )
