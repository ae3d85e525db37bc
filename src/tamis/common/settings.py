"""`Annotated` types for settings, with their bounds and annotations that say what they affect.

Pydantic enforces the bounds, but this module can be imported without pydantic.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin


@dataclass(frozen=True)
class Bounds:
    """Bounds limit a number in an `Annotated` type: >= `ge`, > `gt`, <= `le` and < `lt`."""

    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None

    def __get_pydantic_core_schema__(self, kind: type, build: Callable[[type], Any]) -> Any:
        limits = {name: limit for name, limit in vars(self).items() if limit is not None}
        return {**build(kind), **limits}


class NotEmpty:
    """In an `Annotated` type, this requires a string or a list to have a length of at least one."""

    def __get_pydantic_core_schema__(self, kind: type, build: Callable[[type], Any]) -> Any:
        return {**build(kind), "min_length": 1}


Auto = Literal["auto"]
DeviceName = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]
Count = Annotated[int, Bounds(ge=1)]
Seed = Annotated[int, Bounds(ge=0, lt=2**32)]
Positive = Annotated[float, Bounds(gt=0)]
NonNegative = Annotated[float, Bounds(ge=0)]
Share = Annotated[float, Bounds(ge=0, le=1)]
BelowOne = Annotated[float, Bounds(ge=0, lt=1)]


# The annotations below, called *marks* in the code, go into a setting's `Annotated` type. An
# annotation on a section applies to every setting inside that section.


class Affects(Enum):
    """This annotation says what a change of the param can affect.

    A param that has neither `SPEED` nor `ROUNDING` may change the model in any way.
    """

    SPEED = "only the time, the logs, or whether a run stops"
    ROUNDING = "only rounding and random draws such as dropout's, so a run resumes after a change"
    TEXT = "the text that is read"
    SPLIT = "the held-out sets"
    KEPT = "which pairs are kept"
    TOKENIZER = "the tokenizer"
    BUDGET = "the number of tokens trained"


@dataclass(frozen=True)
class Only:
    """This annotation says that the param has an effect only while a condition holds.

    `holds` is the condition. It gets all params as a flat dict, with keys like "corpus.preset".
    """

    holds: Callable[[Mapping[str, Any]], object]


def only_if(key: str, value: object = True) -> Only:
    """Return an annotation for a param that has an effect only if the param `key` has this value.

    Without a value, it is enough that `key` is set: it is not empty, zero, false or null.
    """
    if value is True:
        return Only(lambda params: params.get(key))
    return Only(lambda params: params.get(key) == value)


def unless(*keys: str) -> Only:
    """Return an annotation for a param that has an effect only if none of `keys` is set."""
    return Only(lambda params: not any(params.get(key) for key in keys))


@dataclass(frozen=True)
class Preset:
    """This annotation says that the section is a preset, which has an effect only if it is chosen.

    `chooser` is the key of the param that names the chosen preset. If several presets can be in use
    at once, `named` is a function that takes all params and returns the names of those presets.
    """

    chooser: str
    named: Callable[[Mapping[str, Any]], Collection[str]] | None = None

    def in_use(self, params: Mapping[str, Any]) -> Collection[object]:
        """Return the names of the chosen presets. `params` is a flat dict with dotted keys."""
        return self.named(params) if self.named else [params.get(self.chooser)]


class IsPath:
    """This annotation says that the value may be a private path, which a model card must hide."""


UserPath = Annotated[str | None, IsPath]


def marks_of_kind(kind: object) -> tuple[object, ...]:
    """Return the annotations of an `Annotated` type, except for `Bounds` and `NotEmpty`."""
    marks = getattr(kind, "__metadata__", ())
    return tuple(mark for mark in marks if not isinstance(mark, Bounds | NotEmpty))


def marked_keys(key: str, kind: object) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Yield (dotted key, annotations) for a setting of type `kind`, and for each one inside it."""
    yield key, marks_of_kind(kind)
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[0]
    if is_dataclass(kind):
        for setting in fields(kind):
            yield from marked_keys(f"{key}.{setting.name}", setting.type)
