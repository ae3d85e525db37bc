"""The wrapper that every stage runs in, with the checks before and after the stage's work."""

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

# A study runs in clones of the project, and sets this environment variable to the original.
ROOT_VARIABLE = "TAMIS_ROOT"


def project_root() -> Path:
    """Return the folder that the user's relative paths start from.

    This is the original project, even when a queued experiment or a study runs in a copy of it.
    """
    return Path(os.environ.get(ROOT_VARIABLE) or os.environ.get("DVC_ROOT", ".")).resolve()


def pipeline_of(script: Path) -> Pipeline:
    """Return the pipeline that a stage's script belongs to, by the name of its folder."""
    return layout.PIPELINES.get(script.parent.name, layout.TRANSLATION)


def guarded(pipeline: Pipeline, stage: str) -> AbstractContextManager[None]:
    """Return a context that protects the user's files among the outputs while a stage runs.

    The context does nothing in a copy of the project, which has no files of the user's. It also
    does nothing in a process that torchrun started, since the parent stage already does the checks.
    """
    is_copy = Path.cwd() != project_root()
    is_torchrun_worker = "TORCHELASTIC_RUN_ID" in os.environ
    if is_copy or is_torchrun_worker or not pipeline.file.exists():
        return nullcontext()
    return PipelineOutputs(pipeline).being_made(stage)


def run_stage(file: str, work: Callable[[Params], None]) -> None:
    """Run `work` as the stage whose script is `file`.

    The stage fails if Tamis's code has changed since the stage `source` hashed it, or if a param
    that the stage read changes while it runs. DVC would otherwise record the outputs under the
    wrong code or params.
    """
    script = Path(file)
    pipeline = pipeline_of(script.absolute())
    stage = script.stem
    with plain_errors():
        stamp = pipeline.stamp(stage)
        if not stamp.exists() or read_json(stamp) != code_stamp(script):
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
