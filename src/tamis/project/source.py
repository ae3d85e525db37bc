"""The stage `source`, which starts each pipeline."""

from pathlib import Path

from tamis.common.files import write_json
from tamis.common.gpus import refuse_unusable_gpu
from tamis.common.settings import DeviceName
from tamis.errors import plain_errors
from tamis.pipeline import layout
from tamis.pipeline.inputs import PipelineSpec
from tamis.pipeline.ownership import all_outputs, refuse_inputs_among
from tamis.pipeline.params import Params
from tamis.pipeline.stage import guarded, pipeline_of, project_root
from tamis.pipeline.stamps import code_stamp
from tamis.pipeline.tracked_inputs import record_versions
from tamis.project.schema import SPECS, validate
from tamis.training.resume.run_folders import clear_recorded


@plain_errors()
def run_source(file: str) -> None:
    """Run the stage `source`, whose script is `file`.

    It checks the params and the device, and that no file of the user's lies among the outputs. Then
    it writes the stamps: the files with hashes of code and inputs that the other stages depend on.
    """
    script = Path(file).absolute()
    params = Params(layout.PARAMS)
    root = project_root()
    pipeline = pipeline_of(script)
    spec = SPECS[pipeline.name]
    validate(params, spec)
    inputs = spec.paths(params)
    outputs = all_outputs(pipeline.file.read_text(encoding="utf-8"))
    refuse_inputs_among([root / output for output in outputs], inputs)
    with guarded(pipeline, script.stem):
        refuse_unusable_gpu(params.get("device", DeviceName))
        clear_recorded(root, pipeline.lock)
        spec.rescue(params)
        _write_stamps(spec, params, script)
    record_versions(inputs, root)


def _write_stamps(spec: PipelineSpec, params: Params, script: Path) -> None:
    """Rewrite all stamps of a pipeline: for the user's files, for params, and for stages' code.

    The stages are the scripts that lie beside `script`.
    """
    for old_stamp in spec.pipeline.stamps.glob("*.json"):
        old_stamp.unlink()
    for user_files in spec.inputs:
        write_json(user_files.stamp, user_files.hashes(params))
    for stamp, content_of in spec.derived.items():
        write_json(stamp, content_of(params))
    for stage_script in set(script.parent.glob("*.py")) - {script, script.with_name("__init__.py")}:
        write_json(spec.pipeline.stamp(stage_script.stem), code_stamp(stage_script))
