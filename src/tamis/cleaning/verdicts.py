"""Apply the rules to the scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.measures.copies import COPY, NEAR_COPY
from tamis.cleaning.overrides import DROP, KEEP, UNMARKED, Marks
from tamis.cleaning.rules import OVERRIDE, remedies
from tamis.corpus.partitions import answered, ask, partitions_for
from tamis.corpus.shards import Shard, shards_of
from tamis.executor.steps import Step, run_step

CLAIMS, COPIES = "claims", "copies"
# A pair's claim is the number of the first rule that drops it, or one past the last, or this.
OVERRIDDEN = -1


@dataclass(frozen=True)
class Verdicts:
    scores: Sequence[Shard]
    _step: Step[None]
    # Each gives a shard's reasons anew, from its verdicts so far.
    selections: tuple[Callable[[Shard, pl.DataFrame], pl.Series], ...] = ()

    def of(self, number: int) -> pl.DataFrame:
        """For a shard's pairs: the `reason`, null if kept, the `mark`, and the `preset`'s number.

        In each `copy_column`: which copy the pair is, or 0 if it was dropped before.
        """
        verdicts = pl.read_ipc(self._step.file(number, CLAIMS).read_bytes())
        for select in self.selections:
            verdicts = verdicts.with_columns(reason=select(self.scores[number], verdicts))
        return verdicts

    def with_scores(self, shard: Shard) -> pl.DataFrame:
        return shard.read().hstack(self.of(shard.number))

    def count_kept(self) -> int:
        def count(shard: Shard, _: object) -> int:
            return self.of(shard.number)["reason"].null_count()

        return sum(run_step("Counting pairs", count, self.scores))


def apply_rules(
    scores: Path,
    rules: list[Rule],
    filtering: Filtering,
    uses_user_score: bool = False,
    marks: Marks | None = None,
) -> Verdicts:
    """Copies are counted among the pairs that no earlier rule drops.

    Those with the best of the user's scores stay, or else the first.
    """
    shards = shards_of(scores)
    partitions, kept = partitions_for(shards), len(rules)
    claim = _first_claim(rules, filtering, lambda rule: not rule.counts_copies)
    firm_claim = _first_claim(rules, filtering, lambda rule: rule.is_firm)
    claim = (
        pl.when(mark=UNMARKED)
        .then(claim)
        .when(pl.col("mark") == DROP, firm_claim == kept)
        .then(pl.lit(OVERRIDDEN, pl.Int16))
        .otherwise(firm_claim)
    )
    worth = pl.col("score").fill_null(-float("inf")) if uses_user_score else pl.lit(0, pl.Int8)

    def first_claims(shard: Shard, own: Path) -> None:
        mark = marks.of(shard.number) if marks else pl.lit(UNMARKED, pl.Int8)
        claims = (
            shard.read()
            .with_columns(preset=filtering.preset_numbers(), mark=mark)
            # Exact copies are near copies too, so one partition has all that both rules need.
            .select("preset", "mark", claim=claim, worth=worth, copy=COPY.name, key=NEAR_COPY.name)
        )
        claims.select("preset", "mark", "claim").write_ipc(own / CLAIMS)
        ask(claims, shard.start, partitions, own / COPIES)

    claimed = run_step("Applying the rules", first_claims, shards)
    counted = answered(
        "Counting copies", claimed, COPIES, partitions, partial(_count_copies, rules, filtering)
    )
    reasons = pl.Enum(list(remedies(rules, filtering.preset)))
    names = pl.Series("reason", [*(rule.reason for rule in rules), None, OVERRIDE], reasons)

    def last_claims(shard: Shard, own: Path) -> None:
        claims = pl.read_ipc(claimed.file(shard.number, CLAIMS).read_bytes())
        claims = claims.hstack(counted.of(shard.number))
        for number, rule in _counting(rules):
            place = pl.col(copy_column(rule))
            if rule.measure.name == COPY.name:
                place += pl.col("repeat")
            claims = _with_places(claims, place, number, rule, filtering)
        verdicts = claims.drop("claim", "repeat").with_columns(names.gather(claims["claim"]))
        verdicts.write_ipc(own / CLAIMS, compression="lz4")

    return Verdicts(shards, run_step("Counting copies", last_claims, shards))


def copy_column(rule: Rule) -> str:
    return f"copy_{rule.reason}"


def _counting(rules: list[Rule]) -> list[tuple[int, Rule]]:
    return [(number, rule) for number, rule in enumerate(rules) if rule.counts_copies]


def _count_copies(rules: list[Rule], filtering: Filtering, rows: pl.DataFrame) -> pl.DataFrame:
    """Under each of those rules, which copy the first pair of each row is."""
    rows = rows.with_row_index("place")
    is_alone = rows["key"].is_unique()
    several = rows.filter(~is_alone).sort("worth", descending=True, maintain_order=True)
    for number, rule in _counting(rules):
        is_judged = pl.col("claim") > number
        if rule.measure.name == COPY.name:
            pairs = pl.col("count") * is_judged
            place = pairs.cum_sum().over("copy") - pairs + 1
        else:
            # Exact copies have a rule of their own, and here count as one pair.
            is_first = is_judged & pl.struct("copy", is_judged).is_first_distinct()
            several = several.with_columns(is_first=is_first)
            several = several.with_columns(
                near=pl.col("is_first").cum_sum().over("key") * pl.col("is_first")
            )
            place = pl.col("near").max().over("copy")
        several = _with_places(several, place, number, rule, filtering)
    ones = pl.ones(rows.height, pl.UInt32, eager=True)
    names = (copy_column(rule) for _, rule in _counting(rules))
    return pl.DataFrame({n: ones.clone().scatter(several["place"], several[n]) for n in names})


def _with_places(
    claims: pl.DataFrame, place: pl.Expr, number: int, rule: Rule, filtering: Filtering
) -> pl.DataFrame:
    """With each pair's place among its copies, and the rule's claim on those past the limit."""
    is_judged = pl.col("claim") > number
    if rule.measure.name != COPY.name:
        is_judged &= pl.col("mark") != KEEP
    limits = pl.Series(
        [rule.limit(each) or float("inf") for each in filtering.presets], dtype=pl.Float64
    )
    claims = claims.with_columns((place * is_judged).cast(pl.UInt32).alias(copy_column(rule)))
    is_past = claims[copy_column(rule)] > limits.gather(claims["preset"])
    return claims.with_columns(
        claim=pl.when(is_past).then(pl.lit(number, pl.Int16)).otherwise("claim")
    )


def _first_claim(
    rules: list[Rule], filtering: Filtering, counts: Callable[[Rule], bool]
) -> pl.Expr:
    """The number of the first rule that drops each pair, under the preset of its corpus."""
    claims = (
        pl.when(pl.col("preset") == place, pl.any_horizontal(rule.breaches(limit))).then(
            pl.lit(number, pl.Int16)
        )
        for number, rule in enumerate(rules)
        for place, preset in enumerate(filtering.presets)
        if counts(rule) and (limit := rule.limit(preset)) is not None
    )
    return pl.coalesce(*claims, pl.lit(len(rules), pl.Int16))
