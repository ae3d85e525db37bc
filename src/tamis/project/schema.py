"""Both tasks together: all of params.yaml, and the stage `source` that starts each pipeline."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain, starmap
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
