"""The frame that a stage script runs in."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from tamis.errors import UserError, plain_errors
from tamis.pipeline.ownership import Outputs
from tamis.pipeline.params import Params
from tamis.pipeline.stamps import code_stamp, stage_name, stamp_path
from tamis.scaffold import PIPELINES
from tamis.storage import read_json

PARAMS = Path("params.yaml")
ROOT_VARIABLE = "TAMIS_ROOT"


def project_root() -> Path:
    """Where the user's paths start: the real workspace, also in a queued experiment or a study."""
    return Path(os.environ.get(ROOT_VARIABLE) or os.environ.get("DVC_ROOT", ".")).resolve()


def pipeline_file(script: Path) -> Path:
    return PIPELINES["lm" if script.parent.name == "lm" else "translation"]


def guarded(script: Path) -> AbstractContextManager[None]:
    """A copy of the workspace has no file of the user's, and torchrun's processes have a parent."""
    pipeline, is_worker = pipeline_file(script), "TORCHELASTIC_RUN_ID" in os.environ
    if Path.cwd() != project_root() or is_worker or not pipeline.exists():
        return nullcontext()
    return Outputs(pipeline).being_made(script.stem)


def run_stage(main: Callable[[Params], None]) -> None:
    """Run a stage, and fail rather than let DVC record its outputs under the wrong inputs."""
    script = Path(sys.modules[main.__module__].__file__ or "")
    with plain_errors():
        stamp = stamp_path(script)
        if not stamp.exists() or read_json(stamp) != code_stamp(script):
            raise UserError(
                f"Tamis's code has changed since the stage `source` last ran. Run "
                f"`dvc repro {stage_name(script)}`, without --single-item or --downstream."
            )
        script_text = script.read_bytes()
        params = Params(PARAMS)
        with guarded(script):
            main(params)
        # DVC reads a stage's params and deps only after it has ended.
        changed = params.changed_on_disk()
        if script.read_bytes() != script_text:
            changed.append(script.name)
        if changed:
            raise UserError(
                f"{', '.join(changed)} changed while the stage `{script.stem}` ran, so its result "
                "would be recorded under settings that did not make it. Run it again. "
                "A training is kept, and resumes if you undo the change. "
                "To edit during a run, start it with `dvc exp run --temp`."
            )
