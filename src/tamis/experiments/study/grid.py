"""A study's factors, and the arms and seeds that they make."""

import hashlib
import math
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from dvc.utils.hydra import to_hydra_overrides
from hydra.errors import HydraException

from tamis.common.settings import Affects
from tamis.errors import UserError
from tamis.pipeline.stage import project_root
from tamis.tasks import affects

SEED = "seed"
MAX_RUNS = 1000

Arm = tuple[str, ...]  # a level of each factor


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

    def varies(self, *prefixes: str) -> bool:
        return any(key.lstrip("+").startswith(prefixes) for key in self.factors)

    def changes(self, effect: Affects, within: str = "") -> bool:
        """Whether a factor, of those that start so, has this effect."""
        keys = (key for key in self.factors if key.lstrip("+").startswith(within))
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

    def default_name(self, context: bytes) -> str:
        """The same with more seeds, so that a study can grow."""
        digest = hashlib.sha256(repr((self.factors, self.constants)).encode() + context)
        return f"study-{digest.hexdigest()[:6]}"


def quoted_path(path: Path) -> str:
    """A file of the project, as a value for `--set-param`."""
    return f"'{path.relative_to(project_root()).as_posix()}'"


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
