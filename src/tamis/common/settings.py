"""Types for settings: their bounds, and what they affect.

Pydantic enforces the bounds, yet need not be installed to use the types.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin


@dataclass(frozen=True)
class Bounds:
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None

    def __get_pydantic_core_schema__(self, kind: type, build: Callable[[type], Any]) -> Any:
        limits = {name: limit for name, limit in vars(self).items() if limit is not None}
        return {**build(kind), **limits}


class NotEmpty:
    def __get_pydantic_core_schema__(self, kind: type, build: Callable[[type], Any]) -> Any:
        return {**build(kind), "min_length": 1}


Auto = Literal["auto"]
DeviceName = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]
Count = Annotated[int, Bounds(ge=1)]
Seed = Annotated[int, Bounds(ge=0, lt=2**32)]
Positive = Annotated[float, Bounds(gt=0)]
NonNegative = Annotated[float, Bounds(ge=0)]
Share = Annotated[float, Bounds(ge=0, le=1)]
BelowOne = Annotated[float, Bounds(ge=0, lt=1)]


# The marks below go into a setting's `Annotated` type, and cover all that is inside that setting.


class Affects(Enum):
    """A param without one of the first two may change the model in any way."""

    SPEED = "only the time, the logs, or whether a run stops"
    ROUNDING = "only rounding and dropout masks, so a run resumes after a change"
    TEXT = "the text that is read"
    SPLIT = "the held-out sets"
    KEPT = "which pairs are kept"
    TOKENIZER = "the tokenizer"
    BUDGET = "the number of tokens trained"


@dataclass(frozen=True)
class Only:
    """The param has an effect only if this holds for the params, by their dotted keys."""

    holds: Callable[[Mapping[str, Any]], object]


def only_if(key: str, value: object = True) -> Only:
    """By default, if that param is set at all."""
    return Only(lambda params: params.get(key) if value is True else params.get(key) == value)


def unless(*keys: str) -> Only:
    return Only(lambda params: not any(map(params.get, keys)))


@dataclass(frozen=True)
class Preset:
    """The section is in use only if this param names it, or if `named` finds it in the params."""

    chooser: str
    named: Callable[[Mapping[str, Any]], Collection[str]] | None = None

    def in_use(self, params: Mapping[str, Any]) -> Collection[object]:
        return self.named(params) if self.named else [params.get(self.chooser)]


class IsPath:
    """The value may show the user's folders, which a model card must not."""


UserPath = Annotated[str | None, IsPath]


def marks_of_kind(kind: object) -> tuple[object, ...]:
    marks = getattr(kind, "__metadata__", ())
    return tuple(mark for mark in marks if not isinstance(mark, Bounds | NotEmpty))


def marked_keys(key: str, kind: object) -> Iterator[tuple[str, tuple[object, ...]]]:
    """The key of a setting and of all that are inside it, each with its own marks."""
    yield key, marks_of_kind(kind)
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    for setting in fields(kind) if is_dataclass(kind) else ():
        yield from marked_keys(f"{key}.{setting.name}", setting.type)
