"""A measure gives each pair a number, and a rule drops the pairs whose number is past a limit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from tamis.cleaning.settings import ScoreSettings
from tamis.common.progress import say
from tamis.common.settings import DeviceName, Share
from tamis.corpus.origins import Origins
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.text.languages import Languages

SIDES = ("src", "tgt")


@dataclass(frozen=True)
class Context:
    """A context holds the settings and the data that a measure may learn from."""

    languages: Languages
    settings: ScoreSettings
    seed: int
    # This is a sample of the pairs that are being scored.
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    held_out: pl.DataFrame = field(default_factory=PAIR_SCHEMA.to_frame)
    # This is a sample of pairs that are known to be clean.
    trusted: pl.DataFrame = field(default_factory=PAIR_SCHEMA.to_frame)
    # This is true for the pairs that the audit found in a shifted run.
    shifted: pl.Expr = field(default_factory=lambda: pl.lit(False))
    origins: Origins = field(default_factory=Origins)
    in_domain: pl.Series | None = None
    # A measure calls this with a message for the user, such as why its rule is skipped.
    tell: Callable[[str], object] = say
    # The sentence encoder runs on this device.
    device: DeviceName = "auto"
    # For a measure that scores each side separately, this is "src" or "tgt".
    side: str = ""

    def without_pairs(self) -> "Context":
        """Return a copy without any text, which is small enough to send to every worker."""
        empty = PAIR_SCHEMA.to_frame()
        return replace(self, sample=empty, held_out=empty, trusted=empty, in_domain=None, tell=say)

    @property
    def language(self) -> str:
        """Return the language code of the side that is being measured."""
        return getattr(self.languages, self.side)

    @property
    def other_side(self) -> str:
        """Return the name of the side that is not being measured."""
        return "tgt" if self.side == "src" else "src"


@dataclass(frozen=True, eq=False)
class Measure:
    """A measure gives a score to each pair or, with `by_side`, to each of a pair's two sides.

    `learn` runs once for each column of scores. `compute` is then called with each batch of pairs
    and the result of `learn`. If `learn` returned None, the measure is skipped and its scores are
    null. A batch has the table's columns, and the columns that `shared_columns.py` adds.
    """

    name: str
    compute: Callable[[pl.DataFrame, Any], pl.Expr | pl.Series]
    learn: Callable[[Context], Any] = lambda context: context.without_pairs()
    by_side: bool = False
    # If this is set, `compute` returns a hash, and the score is this aggregate over all pairs of
    # the corpus with the same hash. The aggregate may read the columns `key` (that hash), `row`
    # (the pair's row number) and `copy` (a hash that is equal for exact copies).
    over_group: pl.Expr | None = None

    @property
    def columns(self) -> dict[str, str]:
        """Map "src" and "tgt" to the measure's columns in the score table.

        A measure that scores whole pairs has one column, under the key "".
        """
        if self.by_side:
            return {side: f"{side}_{self.name}" for side in SIDES}
        return {"": self.name}


@dataclass(frozen=True)
class Filtering:
    """A filtering holds a preset's thresholds, and the other settings that give rules limits."""

    preset: str
    thresholds: Mapping[str, Any]
    max_bytes: int
    keep_shifted: bool = False
    # This maps an origin (a corpus or one of its files) to its filtering, if its corpus names its
    # own preset.
    by_origin: Mapping[str, "Filtering"] = field(default_factory=dict)

    @property
    def presets(self) -> list["Filtering"]:
        """Return one filtering for each preset in use, starting with the main preset."""
        by_name = {filtering.preset: filtering for filtering in (self, *self.by_origin.values())}
        return list(by_name.values())

    def preset_numbers(self) -> pl.Expr:
        """Return an expression for the index in `presets` of the preset that judges each pair."""
        names = [filtering.preset for filtering in self.presets]
        numbers = {
            origin: names.index(filtering.preset) for origin, filtering in self.by_origin.items()
        }
        return pl.col("origin").replace_strict(numbers, default=0, return_dtype=pl.UInt8)


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule drops the pairs whose score under one measure is past a limit.

    If a pair breaks several rules, the one with the lowest `rank` gives its `reason`.
    """

    reason: str
    rank: int
    measure: Measure
    # This is the name of the rule's threshold in each filter preset. A `min_…` threshold drops the
    # pairs that score below it, and any other threshold drops the pairs that score above it.
    setting: str = ""
    # This is the type of that threshold, which may always be null or left out too.
    kind: object = Share
    # The user is told this when the rule drops many pairs.
    advice: str = ""
    # If this function is set, the rule's limit comes from it instead of from the threshold.
    limit_from: Callable[[Filtering], float | None] | None = None
    # A pair that is drawn for valid or test must be within this limit, under any preset.
    held_out: float | None = None
    # If this is true, the measure's value identifies a group of copies, and the limit is the number
    # of pairs that each group may keep.
    counts_copies: bool = False
    # A firm rule drops a pair even if the user has marked it to be kept.
    is_firm: bool = False
    # The filter warns if the rule drops more than this share of a corpus.
    usual_share: float = 0.05
    # The filter raises an error if the rule drops more than this share of the pairs that no other
    # rule drops.
    max_share: float = 1.0

    @property
    def is_minimum(self) -> bool:
        """Say whether the rule drops the scores below its limit, rather than those above."""
        return self.setting.startswith("min_")

    def limit(self, filtering: Filtering) -> float | None:
        """Return the rule's limit under these settings, or None if the rule is off."""
        if self.limit_from:
            return self.limit_from(filtering)
        return filtering.thresholds.get(self.setting)

    def breaches(self, limit: float | None) -> list[pl.Expr]:
        """Return an expression for each score column, which is true where it is past the limit.

        A null score or a null limit is no breach.
        """
        bound = pl.lit(limit, pl.Float32)
        breaches = []
        for column in self.measure.columns.values():
            score = pl.col(column).cast(pl.Float32)
            is_past = score < bound if self.is_minimum else score > bound
            breaches.append(is_past.fill_null(False))
        return breaches

    def remedy(self, preset: str) -> str:
        """Return advice on how to make this rule drop fewer pairs under the named preset."""
        remedies = [self.advice] if self.advice else []
        if not self.limit_from:
            change = "lower" if self.is_minimum else "raise"
            remedies.append(f"{change} filter.{preset}.{self.setting}")
        return ", or ".join(remedies)
