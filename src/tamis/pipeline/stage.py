"""The frame that a stage script runs in."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from tamis.common.files import read_json
from tamis.errors import UserError, plain_errors
from tamis.pipeline import layout
from tamis.pipeline.layout import Pipeline
from tamis.pipeline.ownership import PipelineOutputs
from tamis.pipeline.params import Params
from tamis.pipeline.stamps import code_stamp
from tamis.pipeline.workplaces import workplace_of

ROOT_VARIABLE = "TAMIS_ROOT"


def project_root() -> Path:
    """Where the user's paths start: the real workspace, also in a queued experiment or a study."""
    return Path(os.environ.get(ROOT_VARIABLE) or os.environ.get("DVC_ROOT", ".")).resolve()


def pipeline_of(script: Path) -> Pipeline:
    return layout.PIPELINES.get(script.parent.name, layout.TRANSLATION)


def guarded(pipeline: Pipeline, stage: str) -> AbstractContextManager[None]:
    """A copy of the workspace has no file of the user's, and torchrun's processes have a parent."""
    is_worker = "TORCHELASTIC_RUN_ID" in os.environ
    if Path.cwd() != project_root() or is_worker or not pipeline.file.exists():
        return nullcontext()
    return PipelineOutputs(pipeline).being_made(stage)


def run_stage(file: str, work: Callable[[Params], None]) -> None:
    """Run a stage, and fail rather than let DVC record its outputs under the wrong inputs."""
    pipeline, stage = pipeline_of(Path(file).absolute()), Path(file).stem
    with plain_errors():
        stamp = pipeline.stamp(stage)
        if not stamp.exists() or read_json(stamp) != code_stamp(Path(file)):
            raise UserError(
                f"Tamis's code has changed since the stage `source` last ran. Run "
                f"`dvc repro {pipeline.target(stage)}`, without --single-item or --downstream."
            )
        params = Params(layout.PARAMS)
        with guarded(pipeline, stage), workplace_of(pipeline, stage, params):
            work(params)
        # DVC reads a stage's params only after it has ended.
        if changed := params.changed_on_disk():
            raise UserError(
                f"{', '.join(changed)} changed while the stage `{stage}` ran, so its result "
                "would be recorded under settings that did not make it. Run it again. "
                "A training is kept, and resumes if you undo the change. "
                "To edit during a run, start it with `dvc exp run --temp`."
            )
