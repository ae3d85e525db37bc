"""A study's factors, and the arms and seeds that they make."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from pathlib import Path
from typing import Literal

import numpy as np
from dvc.utils.hydra import to_hydra_overrides
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from tamis.common.settings import Affects
from tamis.errors import UserError
from tamis.pipeline.stage import project_root
from tamis.project.schema import affects

SEED = "seed"
BASELINE = "baseline"
MAX_RUNS = 1000

Arm = tuple[str, ...]  # a level of each factor


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of arms. An ablation's is the side without its subject, less that with it."""

    label: str
    weights: dict[Arm, float]
    kind: Literal["effect", "interaction", "ablation", "confirmation"] = "effect"
    subject: str = ""
    corpus: str | None = None  # whose own test pairs may flatter it


@dataclass(frozen=True)
class Grid:
    factors: dict[str, list[str]]  # the levels by param, as `--set-param` takes them
    constants: dict[str, str]
    seeds: int

    @classmethod
    def parse(cls, overrides: list[str], seeds: int) -> "Grid":
        given = dict(map(_levels, overrides))
        if len(given) < len(overrides):
            raise UserError("A param is set twice. Give all its values in one -S, as KEY=A,B.")
        factors = {key: levels for key, levels in given.items() if len(levels) > 1}
        constants = {key: levels[0] for key, levels in given.items() if len(levels) == 1}
        if seeds * math.prod(map(len, factors.values())) > MAX_RUNS:
            raise UserError(f"That makes more than the limit of {MAX_RUNS:,} runs. Vary less.")
        if not all(level.isdecimal() for level in given.get(SEED, ())):
            raise UserError("A seed is a whole number. Use --seeds to set how many there are.")
        return cls(factors, constants, seeds)

    @property
    def arms(self) -> list[Arm]:
        return list(product(*self.factors.values()))

    @property
    def varied(self) -> list[str]:
        return [key.lstrip("+") for key in self.factors]

    @property
    def spreads(self) -> int:
        """How many arms' seeds tell how far a seed moves each of them."""
        return 1

    def varies(self, *prefixes: str) -> bool:
        return any(key.startswith(prefixes) for key in self.varied)

    def changes(self, effect: Affects, within: str = "") -> bool:
        """Whether a factor, of those that start so, has this effect."""
        keys = (key for key in self.varied if key.startswith(within))
        return any(affects(key, effect) for key in keys)

    def settings(self, arm: Arm) -> dict[str, str]:
        return self.constants | dict(zip(self.factors, arm, strict=True))

    def seeds_of(self, arm: Arm, default: int) -> list[int]:
        """From the arm's own `seed` on. Arms that differ in it share none."""
        starts = list(map(int, self.factors.get(SEED, ["0"])))
        stride = max(starts) - min(starts) + 1
        first = int(self.settings(arm).get(SEED, default))
        return [first + stride * number for number in range(self.seeds)]

    def label(self, arm: Arm) -> str:
        return ", ".join(map("=".join, zip(self.factors, arm, strict=True))) or "the one arm"

    def contrasts(self) -> Iterator[Contrast]:
        """Each level against its factor's first, and how that changes with each other factor."""
        keys = list(self.factors)
        steps = [
            [(place, level) for level in self.factors[key][1:]] for place, key in enumerate(keys)
        ]

        def sign(arm: Arm, place: int, level: str) -> int:
            return (arm[place] == level) - (arm[place] == self.factors[keys[place]][0])

        def name(place: int, level: str, is_short: bool) -> str:
            key, levels = keys[place], self.factors[keys[place]]
            return key if is_short and len(levels) == 2 else f"{key}: {levels[0]} → {level}"

        for order in (1, 2):
            for chosen in (
                choice for some in combinations(steps, order) for choice in product(*some)
            ):
                signs = {arm: np.prod([sign(arm, *step) for step in chosen]) for arm in self.arms}
                averaged_over = sum(map(abs, signs.values())) / 2**order
                label = " × ".join(name(*step, is_short=order == 2) for step in chosen)
                weights = {arm: float(sign / averaged_over) for arm, sign in signs.items() if sign}
                yield Contrast(label, weights, "interaction" if order == 2 else "effect")

    def default_name(self, context: bytes) -> str:
        """The same with more seeds, so that a study can grow."""
        digest = hashlib.sha256(repr((self.factors, self.constants)).encode() + context)
        return f"study-{digest.hexdigest()[:6]}"


@dataclass(frozen=True)
class NamedArms(Grid):
    """Arms that each change any params. The first one changes none."""

    changes_by_name: Mapping[str, Mapping[str, str]]
    questions: Sequence[Contrast]
    seeds_skipped: int = 0

    @classmethod
    def of(
        cls,
        given: Grid,
        changes: Mapping[str, Mapping[str, str]],
        questions: Sequence[Contrast] = (),
    ) -> "NamedArms":
        changes = {BASELINE: {}, **changes}
        return cls({"arm": list(changes)}, given.constants, given.seeds, changes, questions)

    @property
    def varied(self) -> list[str]:
        return list({key: None for changes in self.changes_by_name.values() for key in changes})

    @property
    def spreads(self) -> int:
        return len(self.arms)

    def settings(self, arm: Arm) -> dict[str, str]:
        return self.constants | dict(self.changes_by_name[arm[0]])

    def seeds_of(self, arm: Arm, default: int) -> list[int]:
        return [seed + self.seeds_skipped for seed in super().seeds_of(arm, default)]

    def label(self, arm: Arm) -> str:
        return arm[0]

    def contrasts(self) -> Iterator[Contrast]:
        return iter(self.questions)


def as_override(value: object) -> str:
    """As `--set-param` reads it."""
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{key}:{as_override(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(as_override, value))}]"
    return (
        QuotedString(value, Quote.single).with_quotes()
        if isinstance(value, str)
        else json.dumps(value)
    )


def quoted_path(path: Path) -> str:
    """A file of the project, as a value for `--set-param`."""
    return as_override(path.relative_to(project_root()).as_posix())


def _levels(override: str) -> tuple[str, list[str]]:
    try:
        [parsed] = to_hydra_overrides([override])
        if parsed.is_delete():
            raise HydraException
        if parsed.is_sweep_override():
            levels = list(islice(parsed.sweep_string_iterator(), MAX_RUNS + 1))
        else:
            levels = [parsed.get_value_element_as_str()]
    except HydraException:
        raise UserError(
            f"-S {override} cannot be read. Write KEY=A,B. Quote a value with spaces or accents "
            "twice, as in -S \"corpus.files.train='my v1','my v2'\"."
        ) from None
    if len(set(levels)) < len(levels):
        raise UserError(f"-S {override} has a value twice. Use --seeds to repeat an arm.")
    return parsed.get_key_element(), levels
