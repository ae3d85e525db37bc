"""The stage `source`, which starts each pipeline."""

from itertools import chain
from pathlib import Path

from tamis.common.files import write_json
from tamis.common.gpus import refuse_unusable_gpu
from tamis.common.settings import DeviceName
from tamis.errors import plain_errors
from tamis.pipeline import layout
from tamis.pipeline.inputs import record_versions
from tamis.pipeline.ownership import PipelineOutputs, refuse_inputs_among
from tamis.pipeline.params import Params
from tamis.pipeline.stage import guarded, pipeline_of, project_root
from tamis.pipeline.stamps import code_stamp
from tamis.project.schema import SPECS, validate
from tamis.training.resume.run_folders import clear_recorded


@plain_errors()
def run_source(file: str) -> None:
    """Check the params and the outputs' places, and stamp the code and the user's files."""
    script, params, root = Path(file).absolute(), Params(layout.PARAMS), project_root()
    spec = SPECS[(pipeline := pipeline_of(script)).name]
    validate(params, spec)
    paths = spec.paths(params)
    outputs = chain.from_iterable(PipelineOutputs(pipeline).by_stage.values())
    refuse_inputs_among([root / output for output in outputs], paths)
    with guarded(pipeline, script.stem):
        refuse_unusable_gpu(params.get("device", DeviceName))
        clear_recorded(root, pipeline.lock)
        spec.rescue(params)
        for old in pipeline.stamps.glob("*.json"):
            old.unlink()
        for given in spec.inputs:
            write_json(given.stamp, given.hashes(params))
        for path, work_out in spec.derived.items():
            write_json(path, work_out(params))
        for stage in set(script.parent.glob("*.py")) - {script, script.with_name("__init__.py")}:
            write_json(pipeline.stamp(stage.stem), code_stamp(stage))
    record_versions(paths, root)
