"""Bounded types for settings. Pydantic enforces them, yet need not be installed to use them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal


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
