"""The schema of params.yaml for both pipelines: the type of each key, and what it affects."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from tamis.common.files import flatten
from tamis.common.settings import Affects, DeviceName, Only, Preset, Seed, marked_keys
from tamis.lm.pipeline import LM_SPEC
from tamis.pipeline.inputs import PipelineSpec
from tamis.pipeline.params import Params
from tamis.pipeline.workplaces import ClusterSettings
from tamis.translation.pipeline import TRANSLATION_SPEC

SPECS = {spec.pipeline.name: spec for spec in (TRANSLATION_SPEC, LM_SPEC)}


def _sections(params: Params | None) -> dict[str, object]:
    """Return the type of each section of params.yaml. If `params` is given, add plug-ins' keys."""
    sections: dict[str, object] = {"seed": Seed, "device": DeviceName, "cluster": ClusterSettings}
    for spec in SPECS.values():
        sections.update(spec.sections(params))
    return sections


def validate(params: Params, spec: PipelineSpec = TRANSLATION_SPEC) -> None:
    """Check every key and value of params.yaml, and then what a run of this pipeline needs."""
    sections = _sections(params)
    for key, kind in sections.items():
        if key.endswith(".*"):
            section = key.removesuffix(".*")
            for preset in params.presets(section):
                if f"{section}.{preset}" not in sections:  # such a preset has a type of its own
                    params.get(f"{section}.{preset}", kind)
        else:
            params.get(key, kind)
    params.reject_unread()
    spec.check(params)


@cache
def schema() -> dict[str, tuple[object, ...]]:
    """Return the type annotations, such as `Affects`, of each section and param, by dotted key.

    A `*` in a key stands for any preset's name.
    """
    marks: dict[str, tuple[object, ...]] = {}
    for key, kind in _sections(None).items():
        marks.update(marked_keys(key, kind))
    # A section that has no type of its own, such as `model`, is listed without annotations.
    sections = {key.rpartition(".")[0]: () for key in marks}
    return sections | marks


def marks_of(key: str) -> Iterator[tuple[str, object]]:
    """Yield the type annotations that apply to a param, from its outermost section to the param.

    Each item is (name, annotation), where the name is the part of the dotted key whose type has the
    annotation. A leading `+` in the key, which `dvc exp run -S` allows, is ignored.
    """
    schema_key = ""
    for name in key.lstrip("+").split("."):
        exact_key = f"{schema_key}.{name}".lstrip(".")
        preset_key = f"{schema_key}.*".lstrip(".")
        schema_key = exact_key if exact_key in schema() else preset_key
        for mark in schema().get(schema_key, ()):
            yield name, mark


def affects(key: str, effect: Affects) -> bool:
    """Say whether the type of a param, or of a section around it, is annotated with this effect."""
    return any(mark is effect for _, mark in marks_of(key))


def preset_of(key: str) -> tuple[str, str] | None:
    """Return (preset's name, key of the param that chooses it) for a key in a preset, else None."""
    for name, mark in marks_of(key):
        if isinstance(mark, Preset):
            return name, mark.chooser
    return None


def effective_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the params that have an effect on the result, as a flat dict with dotted keys.

    `params` may be nested or flat, and need not be complete.
    """
    values = flatten(params)
    return {key: value for key, value in values.items() if _has_effect(key, values)}


def _has_effect(key: str, values: Mapping[str, Any]) -> bool:
    """Say whether a param can change the result, given the values of the others."""
    for name, mark in marks_of(key):
        if mark is Affects.SPEED:
            return False
        if isinstance(mark, Only) and not mark.holds(values):
            return False
        if isinstance(mark, Preset) and name not in mark.in_use(values):
            return False
    return True
