"""The first stage of both pipelines, which runs every time."""

from collections.abc import Mapping
from pathlib import Path

from tamis.bounds import DeviceName
from tamis.gpus import refuse_unusable_gpu
from tamis.pipeline.inputs import Files, file_stamp, record_versions
from tamis.pipeline.ownership import Outputs, refuse_inputs_among
from tamis.pipeline.params import Params
from tamis.pipeline.stage import guarded, pipeline_file, project_root
from tamis.pipeline.stamps import stamp_path, write_code_stamps
from tamis.storage import write_json
from tamis.training.run_folders import clear_recorded


def stamp_sources(script: Path, params: Params, inputs: Mapping[str, Files]) -> None:
    """`inputs` has the user's files by the name of their stamp."""
    root, pipeline, stamps = project_root(), pipeline_file(script), stamp_path(script).parent
    paths = [path for files in inputs.values() for path in files.values()]
    outputs = [root / path for paths in Outputs(pipeline).by_stage.values() for path in paths]
    refuse_inputs_among(outputs, paths)
    with guarded(script):
        refuse_unusable_gpu(params.get("device", DeviceName))
        for old in stamps.glob("*.json"):
            old.unlink()
        for name, files in inputs.items():
            write_json(stamps / f"{name}.json", file_stamp(files))
        write_code_stamps(script.parent)
    record_versions(paths, root)
    clear_recorded(root, pipeline.with_suffix(".lock"))
