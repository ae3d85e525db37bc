"""Define a study's arms, their seeds, and the contrasts between them.

A *factor* is a param that the study varies, and its *levels* are the values that it is given. An
*arm* is one combination of levels, which is trained once for each seed.
"""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from pathlib import Path
from typing import Literal, NamedTuple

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
    """A contrast is a question that a study answers, as a weighted sum of its arms' scores.

    In an ablation, it is the score without the `subject` minus the score with the `subject`.
    """

    label: str
    weights: dict[Arm, float]
    kind: Literal["effect", "interaction", "ablation", "confirmation"] = "effect"
    subject: str = ""  # the rule, repair or corpus that an ablation leaves out
    # This names the corpus that an ablation leaves out. Test pairs from that same corpus may make
    # it look more useful than it is.
    corpus: str | None = None


class _Step(NamedTuple):
    """A step is a change of one factor, from its first level to another."""

    place: int  # the factor's index in an `Arm` tuple
    key: str
    levels: list[str]
    level: str

    def sign(self, arm: Arm) -> int:
        """Return 1 if an arm has the step's level, -1 if it has the first level, and else 0."""
        if arm[self.place] == self.level:
            return 1
        return -1 if arm[self.place] == self.levels[0] else 0

    @property
    def label(self) -> str:
        return f"{self.key}: {self.levels[0]} → {self.level}"

    @property
    def short_label(self) -> str:
        return self.key if len(self.levels) == 2 else self.label


@dataclass(frozen=True)
class Grid:
    """A grid has an arm for every combination of its factors' levels."""

    factors: dict[str, list[str]]  # the levels by param, as `--set-param` takes them
    constants: dict[str, str]  # the settings that every arm gets
    seeds: int  # for each arm

    @classmethod
    def parse(cls, overrides: list[str], seeds: int) -> "Grid":
        """Make a grid from the `-S` options. An option with several values becomes a factor."""
        levels_by_key = dict(_parse_override(override) for override in overrides)
        if len(levels_by_key) < len(overrides):
            raise UserError("A param is set twice. Give all its values in one -S, as KEY=A,B.")
        factors = {key: levels for key, levels in levels_by_key.items() if len(levels) > 1}
        constants = {key: levels[0] for key, levels in levels_by_key.items() if len(levels) == 1}
        if seeds * math.prod(len(levels) for levels in factors.values()) > MAX_RUNS:
            raise UserError(f"That makes more than the limit of {MAX_RUNS:,} runs. Vary less.")
        if not all(level.isdecimal() for level in levels_by_key.get(SEED, ())):
            raise UserError("A seed is a whole number. Use --seeds to set how many there are.")
        return cls(factors, constants, seeds)

    @property
    def arms(self) -> list[Arm]:
        """Return all arms. A grid without factors has one, which is the empty tuple."""
        return list(product(*self.factors.values()))

    @property
    def varied(self) -> list[str]:
        """Return the keys of the params that differ between arms."""
        return [key.lstrip("+") for key in self.factors]

    @property
    def spreads(self) -> int:
        """Return how many arms are pooled to estimate the variance over seeds. 1 means none."""
        return 1

    def varies(self, *prefixes: str) -> bool:
        """Say whether the key of any varied param starts with one of the prefixes."""
        return any(key.startswith(prefixes) for key in self.varied)

    def changes(self, effect: Affects, within: str = "") -> bool:
        """Say whether the grid varies a param whose type is annotated with `effect`.

        Only keys that start with `within` are considered.
        """
        return any(affects(key, effect) for key in self.varied if key.startswith(within))

    def levels(self, arm: Arm) -> dict[str, str]:
        """Return an arm's level of each factor, by the factor's key."""
        return dict(zip(self.factors, arm, strict=True))

    def settings(self, arm: Arm) -> dict[str, str]:
        """Return the params that an arm overrides, with their values for `--set-param`."""
        return self.constants | self.levels(arm)

    def seeds_of(self, arm: Arm, default: int) -> list[int]:
        """Return the seeds of an arm's runs. They start at the arm's `seed`, or else at `default`.

        If `seed` is a factor, the seeds are spaced so that its levels share none. For example,
        `seed=1,2` gives 1, 3, 5 and 2, 4, 6.
        """
        starts = [int(level) for level in self.factors.get(SEED, ["0"])]
        stride = max(starts) - min(starts) + 1
        first = int(self.settings(arm).get(SEED, default))
        return [first + stride * number for number in range(self.seeds)]

    def label(self, arm: Arm) -> str:
        """Return the name of an arm in messages and reports."""
        return describe_settings(self.levels(arm)) or "the one arm"

    def contrasts(self) -> Iterator[Contrast]:
        """Yield a contrast for each level against its factor's first level, and then interactions.

        Only two-way interactions are included.
        """
        steps_by_factor = [
            [_Step(place, key, levels, level) for level in levels[1:]]
            for place, (key, levels) in enumerate(self.factors.items())
        ]
        for steps in steps_by_factor:
            for step in steps:
                yield Contrast(step.label, self._weights([step]), "effect")
        for steps, other_steps in combinations(steps_by_factor, 2):
            for step, other in product(steps, other_steps):
                label = f"{step.short_label} × {other.short_label}"
                yield Contrast(label, self._weights([step, other]), "interaction")

    def _weights(self, steps: Sequence[_Step]) -> dict[Arm, float]:
        """Return the arms' weights in one step's effect or two steps' interaction.

        The contrast is averaged over all levels of the other factors.
        """
        signs = {arm: math.prod(step.sign(arm) for step in steps) for arm in self.arms}
        averaged_over = sum(abs(sign) for sign in signs.values()) / 2 ** len(steps)
        return {arm: sign / averaged_over for arm, sign in signs.items() if sign}

    def default_name(self, context: bytes) -> str:
        """Return a name for the study, made from a hash of the grid and `context`.

        The hash ignores the number of seeds, so a study keeps its name when it is rerun with more.
        """
        digest = hashlib.sha256(repr((self.factors, self.constants)).encode() + context)
        return f"study-{digest.hexdigest()[:6]}"


@dataclass(frozen=True)
class NamedArms(Grid):
    """This grid has a baseline and a list of named arms, each of which may change any params."""

    changes_by_name: Mapping[str, Mapping[str, str]]
    questions: Sequence[Contrast]
    seeds_skipped: int = 0  # how many of the first seeds to skip, because a search has used them

    @classmethod
    def of(
        cls,
        base: Grid,
        changes: Mapping[str, Mapping[str, str]],
        questions: Sequence[Contrast] = (),
    ) -> "NamedArms":
        """Make a grid with the constants and seeds of `base`, a baseline, and further arms.

        `changes` maps each further arm's name to its param overrides. `questions` are the contrasts
        to test.
        """
        changes = {BASELINE: {}, **changes}
        return cls({"arm": list(changes)}, base.constants, base.seeds, changes, questions)

    @property
    def varied(self) -> list[str]:
        keys = [key for changes in self.changes_by_name.values() for key in changes]
        return list(dict.fromkeys(keys))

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


def describe_settings(settings: Mapping[str, str]) -> str:
    """Return settings as a text such as "decode.beam=1, seed=2"."""
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def as_override(value: object) -> str:
    """Return a value in the syntax that `--set-param` reads, which is Hydra's."""
    if isinstance(value, Mapping):
        entries = [f"{key}:{as_override(child)}" for key, child in value.items()]
        return "{" + ",".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ",".join(as_override(child) for child in value) + "]"
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    return json.dumps(value)


def quoted_path(path: Path) -> str:
    """Return a file's path relative to the project's root, quoted for `--set-param`."""
    return as_override(path.relative_to(project_root()).as_posix())


def _parse_override(override: str) -> tuple[str, list[str]]:
    """Return the key and the values of an option such as `decode.beam=1,5`."""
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
