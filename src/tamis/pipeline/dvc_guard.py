"""Stop a DVC command before it deletes a file of the user's.

`dvc exp run` starts with a forced checkout of all outputs, before any stage could check them, and
DVC has no hook there. Therefore Tamis installs `tamis-dvc-guard.pth`. Python runs that file at
startup, and in a `dvc` process the file calls `install`. Commands in DVC projects that do not use
Tamis are left alone.

That checkout also warns about each output that no run has made yet. The guard hides those warnings.
"""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tamis.errors import UserError

# DVC's checkout logs this, with a path, for each output that has no hash in dvc.lock.
CHECKOUT_LOGGER = "dvc_data.index.checkout"
NO_HASH_WARNING = "No file hash info found for '%s'. It won't be created."


def install() -> None:
    """Patch `CmdBase.do_run`, which runs every DVC command, to run the guard's checks first."""
    try:
        from dvc.cli.command import CmdBase
        from dvc.exceptions import DvcException
    except ImportError:
        return  # Some other program is called dvc.

    unguarded = CmdBase.do_run

    def do_run(command: Any) -> Any:
        name = type(command).__name__
        if _replaces_outputs_unchecked(name, command.args):
            try:
                _refuse_foreign_files(Path(command.repo.root_dir))
            except UserError as error:
                raise DvcException(str(error)) from None
        if name == "CmdExperimentsRun":
            with _expecting_unmade_outputs(Path(command.repo.root_dir)):
                return unguarded(command)
        return unguarded(command)

    CmdBase.do_run = do_run


def _replaces_outputs_unchecked(command: str, options: Namespace) -> bool:
    """Say whether a DVC command may replace outputs before the stage `source` has checked them."""

    def has_any(*names: str) -> bool:
        return any(getattr(options, name, False) for name in names)

    match command:
        case "CmdExperimentsRun":
            # These options leave the workspace alone.
            return not has_any("dry", "tmp_dir", "queue", "run_all")
        case "CmdExperimentsApply":
            return True
        case "CmdRepro":
            # These options skip the stage `source`.
            return has_any("single_item", "downstream")
        case "CmdCheckout" | "CmdDataPull":
            # With --force, the user asks for the files to be replaced.
            return not has_any("force")
    return False


def _is_tamis_project(root: Path) -> bool:
    first_stage = root / "stages/source.py"
    return first_stage.is_file() and b"from tamis" in first_stage.read_bytes()


def _refuse_foreign_files(root: Path) -> None:
    """Raise if a file of the user's lies among the outputs of a Tamis pipeline in `root`."""
    if not _is_tamis_project(root):
        return
    from tamis.pipeline.layout import PIPELINES
    from tamis.pipeline.ownership import PipelineOutputs

    with chdir(root):
        for pipeline in PIPELINES.values():
            if pipeline.file.exists():
                PipelineOutputs(pipeline).refuse_foreign()


@contextmanager
def _expecting_unmade_outputs(root: Path) -> Iterator[None]:
    """In the block, drop DVC's warning that an output of a Tamis stage "won't be created".

    `dvc exp run` starts with a checkout, which logs that warning for every output that dvc.lock
    lacks. In a new project it does so for all outputs, although the experiment then creates them.
    The warning still shows for an output of a stage that the user has added.
    """

    def is_shown(record: logging.LogRecord) -> bool:
        if record.msg != NO_HASH_WARNING or not isinstance(record.args, tuple):
            return True
        # Only the path's end is compared, since `--temp` runs in a copy of the project.
        path = Path(str(record.args[0]))
        return not any(path.match(output) for output in _tamis_outputs(root))

    logger = logging.getLogger(CHECKOUT_LOGGER)
    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)


@cache
def _tamis_outputs(root: Path) -> list[str]:
    """Return the outputs of Tamis's stages in a project, or [] for any other DVC project."""
    if not _is_tamis_project(root):
        return []
    from tamis.pipeline.layout import PIPELINES
    from tamis.pipeline.ownership import all_outputs

    files = [root / pipeline.file for pipeline in PIPELINES.values()]
    definitions = [file.read_text(encoding="utf-8") for file in files if file.exists()]
    return [output for definition in definitions for output in all_outputs(definition)]
