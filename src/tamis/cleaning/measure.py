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
    """What a measure may learn from."""

    languages: Languages
    settings: ScoreSettings
    seed: int
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)  # of the training pairs
    held_out: pl.DataFrame = field(default_factory=PAIR_SCHEMA.to_frame)
    trusted: pl.DataFrame = field(default_factory=PAIR_SCHEMA.to_frame)  # a sample too
    shifted: pl.Expr = field(default_factory=lambda: pl.lit(False))
    origins: Origins = field(default_factory=Origins)
    in_domain: pl.Series | None = None
    tell: Callable[[str], object] = say  # hears why a rule is skipped
    device: DeviceName = "auto"  # of the sentence encoder
    side: str = ""  # for a measure of each side

    def without_pairs(self) -> "Context":
        """Small enough to send to every worker."""
        empty = PAIR_SCHEMA.to_frame()
        return replace(self, sample=empty, held_out=empty, trusted=empty, in_domain=None, tell=say)

    @property
    def language(self) -> str:
        return getattr(self.languages, self.side)

    @property
    def other_side(self) -> str:
        return "tgt" if self.side == "src" else "src"


@dataclass(frozen=True, eq=False)
class Measure:
    """`compute` gets a batch of pairs, and what `learn` returned. With None, the scores are null.

    The batch has the table's columns, and those of `shared_columns.py`.
    """

    name: str
    compute: Callable[[pl.DataFrame, Any], pl.Expr | pl.Series]
    learn: Callable[[Context], Any] = lambda context: context.without_pairs()
    by_side: bool = False
    # With this, the number is a hash, and the score comes from all pairs that share it. Their
    # columns are that `key`, their `row`, and the hash of their text in `copy`.
    over_group: pl.Expr | None = None

    @property
    def columns(self) -> dict[str, str]:
        """In the score table, by side."""
        return {side: f"{side}_{self.name}" for side in SIDES} if self.by_side else {"": self.name}


@dataclass(frozen=True)
class Filtering:
    """The settings that rules take their limits from."""

    preset: str
    thresholds: Mapping[str, Any]
    max_bytes: int
    keep_shifted: bool = False
    by_origin: Mapping[str, "Filtering"] = field(
        default_factory=dict
    )  # those with a preset of their own

    @property
    def presets(self) -> list["Filtering"]:
        """Each one in use, starting with this."""
        return list({each.preset: each for each in (self, *self.by_origin.values())}.values())

    def preset_numbers(self) -> pl.Expr:
        """For each pair, the place of its preset among those."""
        names = [each.preset for each in self.presets]
        numbers = {origin: names.index(each.preset) for origin, each in self.by_origin.items()}
        return pl.col("origin").replace_strict(numbers, default=0, return_dtype=pl.UInt8)


@dataclass(frozen=True, eq=False)
class Rule:
    """Of the rules that apply to a pair, the one with the lowest `rank` gives the reason."""

    reason: str
    rank: int
    measure: Measure
    setting: str = ""  # in each preset of `filter`. `min_…` drops below, and any other above.
    kind: object = Share  # of that setting, which may always be null or left out
    advice: str = ""  # for when it drops many pairs
    limit_from: Callable[[Filtering], float | None] | None = None  # if that is not the setting
    held_out: float | None = None  # the fixed limit for a pair that is drawn for valid or test
    counts_copies: bool = False  # the measure names groups, and the limit is on each one's pairs
    is_firm: bool = False  # the user cannot mark such a pair to be kept
    usual_share: float = 0.05  # of a corpus. If it drops more, the filter says so,
    most_share: float = 1.0  # and over this it stops

    @property
    def is_minimum(self) -> bool:
        return self.setting.startswith("min_")

    def limit(self, filtering: Filtering) -> float | None:
        find = self.limit_from
        return find(filtering) if find else filtering.thresholds.get(self.setting)

    def breaches(self, limit: float | None) -> list[pl.Expr]:
        """One for each column. A null score or limit is no breach."""
        scores = (pl.col(column).cast(pl.Float32) for column in self.measure.columns.values())
        bound = pl.lit(limit, pl.Float32)
        is_past = (score < bound if self.is_minimum else score > bound for score in scores)
        return [breach.fill_null(False) for breach in is_past]

    def remedy(self, preset: str) -> str:
        change = "lower" if self.is_minimum else "raise"
        setting = "" if self.limit_from else f"{change} filter.{preset}.{self.setting}"
        return ", or ".join(filter(None, [self.advice, setting]))
