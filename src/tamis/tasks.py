"""Both tasks together: all of params.yaml, and the stage `source` that starts each pipeline."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from tamis.common.files import flatten, write_json
from tamis.common.gpus import refuse_unusable_gpu
from tamis.common.settings import Affects, DeviceName, Only, Preset, Seed, marked_keys
from tamis.errors import plain_errors
from tamis.lm.pipeline import LM_SPEC
from tamis.pipeline import layout
from tamis.pipeline.inputs import PipelineSpec, record_versions
from tamis.pipeline.ownership import PipelineOutputs, refuse_inputs_among
from tamis.pipeline.params import Params
from tamis.pipeline.stage import guarded, pipeline_of, project_root
from tamis.pipeline.stamps import code_stamp
from tamis.pipeline.workplaces import ClusterSettings
from tamis.training.resume.run_folders import clear_recorded
from tamis.translation.pipeline import TRANSLATION_SPEC

SPECS = {spec.pipeline.name: spec for spec in (TRANSLATION_SPEC, LM_SPEC)}


def _sections(params: Params | None) -> dict[str, object]:
    sections = (spec.sections(params).items() for spec in SPECS.values())
    return {"seed": Seed, "device": DeviceName, "cluster": ClusterSettings} | dict(
        chain.from_iterable(sections)
    )


def validate(params: Params, spec: PipelineSpec = TRANSLATION_SPEC) -> None:
    """Every key and value is checked. That the files are named is checked for one pipeline."""
    for key, kind in _sections(params).items():
        section = key.removesuffix(".*")
        for inner in (
            [key] if section == key else [f"{section}.{n}" for n in params.presets(section)]
        ):
            params.get(inner, kind)
    params.reject_unread()
    spec.check(params)


@cache
def schema() -> dict[str, tuple[object, ...]]:
    """The marks of every section and param, by its key."""
    marked = dict(item for key, kind in _sections(None).items() for item in marked_keys(key, kind))
    return {key.rpartition(".")[0]: () for key in marked} | marked


def marks_of(key: str) -> Iterator[tuple[str, object]]:
    """Those of the param and of the sections around it, each with the name that it stands at."""
    pattern = ""
    for name in key.lstrip("+").split("."):
        exact, any_preset = (f"{pattern}.{part}".lstrip(".") for part in (name, "*"))
        pattern = exact if exact in schema() else any_preset
        yield from ((name, mark) for mark in schema().get(pattern, ()))


def affects(key: str, effect: Affects) -> bool:
    return any(mark is effect for _, mark in marks_of(key))


def preset_of(key: str) -> tuple[str, str] | None:
    """The name of the preset that a key is in, and the param that chooses it."""
    return next(((name, m.chooser) for name, m in marks_of(key) if isinstance(m, Preset)), None)


def effective_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """Those that had an effect on the result. `params` may be nested, dotted or partial."""
    flat = flatten(params)

    def is_idle(name: str, mark: object) -> bool:
        is_unmet = isinstance(mark, Only) and not mark.holds(flat)
        is_unchosen = isinstance(mark, Preset) and name not in mark.in_use(flat)
        return is_unmet or is_unchosen or mark is Affects.SPEED

    return {key: value for key, value in flat.items() if not any(starmap(is_idle, marks_of(key)))}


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
