"""Stop a DVC command before it deletes a file of the user's.

`dvc exp run` replaces all outputs by force before any stage runs, so a stage cannot check in time,
and DVC has no hook. Therefore Tamis installs `tamis-dvc-guard.pth`. Python runs that file when it
starts, and in a `dvc` process the file calls `install`. Other projects' commands are left alone.
"""

from argparse import Namespace
from contextlib import chdir
from pathlib import Path
from typing import Any

from tamis.errors import UserError


def install() -> None:
    """Make each DVC command that would replace outputs unchecked look for the user's files."""
    try:
        from dvc.cli.command import CmdBase
        from dvc.exceptions import DvcException
    except ImportError:
        return  # some other program is called dvc

    unguarded = CmdBase.do_run

    def do_run(command: Any) -> Any:
        if _replaces_outputs_unchecked(type(command).__name__, command.args):
            try:
                _refuse_foreign_files(Path(command.repo.root_dir))
            except UserError as error:
                raise DvcException(str(error)) from None
        return unguarded(command)

    CmdBase.do_run = do_run


def _replaces_outputs_unchecked(command: str, options: Namespace) -> bool:
    def has(*names: str) -> bool:
        return any(getattr(options, name, False) for name in names)

    match command:
        case "CmdExperimentsRun":
            return not has("dry", "tmp_dir", "queue", "run_all")  # those leave the workspace alone
        case "CmdExperimentsApply":
            return True
        case "CmdRepro":
            return has("single_item", "downstream")  # otherwise the stage `source` checks first
        case "CmdCheckout" | "CmdDataPull":
            return not has("force")  # with that, the user asks for it
    return False


def _refuse_foreign_files(root: Path) -> None:
    first_stage = root / "stages/source.py"
    if not (first_stage.is_file() and b"from tamis" in first_stage.read_bytes()):
        return
    from tamis.pipeline.layout import PIPELINES
    from tamis.pipeline.ownership import PipelineOutputs

    with chdir(root):
        for pipeline in PIPELINES.values():
            if pipeline.file.exists():
                PipelineOutputs(pipeline).refuse_foreign()
