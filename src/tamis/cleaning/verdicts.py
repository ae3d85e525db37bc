"""Apply the rules to a score table, and give each pair a verdict.

A pair's *claim* is the index of the first rule that drops it. A kept pair's claim is the number of
rules. A pair's *mark* is the user's override from the review page: keep, drop or unmarked.

The rules on duplicates need the whole corpus, so the work has three steps. First, each shard
applies the other rules. Then the pairs are partitioned by hash, and each partition numbers the
copies among its pairs. Last, each shard drops the copies whose numbers are too high.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.measures.copies import COPY, NEAR_COPY
from tamis.cleaning.overrides import DROP, KEEP, UNMARKED, Marks
from tamis.cleaning.rules import OVERRIDE, remedies
from tamis.corpus.partitions import answer_partitions, ask, partitions_for
from tamis.corpus.shards import Shard, shards_of
from tamis.executor.steps import Step, run_step

# The tasks write files of these names.
CLAIMS, COPIES = "claims", "copies"
# This is the claim on a pair that the user marked to be dropped.
OVERRIDDEN = -1


@dataclass(frozen=True)
class Verdicts:
    """Verdicts say of each pair of a score table whether it is kept, and else why it is dropped."""

    scores: Sequence[Shard]
    _step: Step[None]
    # Each of these takes a shard and its verdicts so far, and returns its new column of reasons.
    selections: tuple[Callable[[Shard, pl.DataFrame], pl.Series], ...] = ()

    def of(self, number: int) -> pl.DataFrame:
        """Return the verdicts of the shard with this number, with a row for each pair.

        `reason` is null for a kept pair, `mark` is the user's override, and `preset` is the index
        of the preset that judged the pair. Each rule on duplicates has a column too, named by
        `copy_column`. It has 1 for a first copy, 2 for a second and so on, or 0 if the rule did not
        judge the pair.
        """
        verdicts = pl.read_ipc(self._step.file(number, CLAIMS).read_bytes())
        for select in self.selections:
            verdicts = verdicts.with_columns(reason=select(self.scores[number], verdicts))
        return verdicts

    def with_scores(self, shard: Shard) -> pl.DataFrame:
        """Return a shard of the score table with its verdicts as further columns."""
        return shard.read().hstack(self.of(shard.number))

    def count_kept(self) -> int:
        """Return the number of pairs that are kept."""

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
    """Return the verdicts that the rules and the user's marks give to a score table.

    Copies are counted among the pairs that no earlier rule drops. The first copies are kept. With
    `uses_user_score`, the copies with the highest value in the user's score column are kept.
    """
    shards = shards_of(scores)
    partitions = partitions_for(shards)
    claim = _claim_before_copies(rules, filtering)
    # Among copies, those with the highest worth stay.
    worth = pl.col("score").fill_null(-float("inf")) if uses_user_score else pl.lit(0, pl.Int8)

    def claim_alone(shard: Shard, task_folder: Path) -> None:
        mark = marks.of(shard.number) if marks else pl.lit(UNMARKED, pl.Int8)
        claims = (
            shard.read()
            .with_columns(preset=filtering.preset_numbers(), mark=mark)
            # The pairs are partitioned by their group of near copies. Exact copies are near copies
            # too, so one partition has all the pairs that either rule compares.
            .select("preset", "mark", claim=claim, worth=worth, copy=COPY.name, key=NEAR_COPY.name)
        )
        claims.select("preset", "mark", "claim").write_ipc(task_folder / CLAIMS)
        ask(claims, shard.start, partitions, task_folder / COPIES)

    claimed = run_step("Applying the rules", claim_alone, shards)
    counted = answer_partitions(
        "Counting copies", claimed, COPIES, partitions, partial(_count_copies, rules, filtering)
    )
    # A claim is an index into this series. The rules' reasons come first, then None for a kept
    # pair, and last (at index -1) the reason for a pair that the user marked to be dropped.
    reason_by_claim = pl.Series(
        "reason",
        [*(rule.reason for rule in rules), None, OVERRIDE],
        pl.Enum(list(remedies(rules, filtering.preset))),
    )

    def claim_copies(shard: Shard, task_folder: Path) -> None:
        claims = pl.read_ipc(claimed.file(shard.number, CLAIMS).read_bytes())
        claims = claims.hstack(counted.of(shard.number))
        for number, rule in _copy_rules(rules):
            place = pl.col(copy_column(rule))
            if rule.measure.name == COPY.name:
                # Identical rows of a shard were sent as one row, and all got the number of the
                # first copy. `repeat` counts them from 0, so adding it gives each its own number.
                place += pl.col("repeat")
            claims = _apply_copy_rule(claims, place, number, rule, filtering)
        reasons = reason_by_claim.gather(claims["claim"])
        verdicts = claims.drop("claim", "repeat").with_columns(reasons)
        verdicts.write_ipc(task_folder / CLAIMS, compression="lz4")

    return Verdicts(shards, run_step("Counting copies", claim_copies, shards))


def copy_column(rule: Rule) -> str:
    """Return the name of the verdicts' column that numbers the copies under this rule."""
    return f"copy_{rule.reason}"


def _claim_before_copies(rules: list[Rule], filtering: Filtering) -> pl.Expr:
    """Return each pair's claim under the user's marks and the rules that count no copies.

    Of these rules, only the firm ones, such as `empty` and `leak`, judge a pair that the user has
    marked. If a firm rule drops the pair, that rule wins over the mark.
    """
    unmarked_claim = _first_claim(rules, filtering, lambda rule: not rule.counts_copies)
    firm_claim = _first_claim(rules, filtering, lambda rule: rule.is_firm)
    passes_firm_rules = firm_claim == len(rules)
    return (
        pl.when(mark=UNMARKED)
        .then(unmarked_claim)
        .when(pl.col("mark") == DROP, passes_firm_rules)
        .then(pl.lit(OVERRIDDEN, pl.Int16))
        .otherwise(firm_claim)
    )


def _first_claim(
    rules: list[Rule], filtering: Filtering, is_applied: Callable[[Rule], bool]
) -> pl.Expr:
    """Return the index of the first rule that drops each pair, under the preset of its corpus.

    Only the rules for which `is_applied` is true are tried. A pair that none of them drops gets
    `len(rules)`.
    """
    claims = []
    for number, rule in enumerate(rules):
        if not is_applied(rule):
            continue
        for preset_number, preset in enumerate(filtering.presets):
            limit = rule.limit(preset)
            if limit is not None:
                has_preset = pl.col("preset") == preset_number
                is_past = pl.any_horizontal(rule.breaches(limit))
                claims.append(pl.when(has_preset, is_past).then(pl.lit(number, pl.Int16)))
    return pl.coalesce(*claims, pl.lit(len(rules), pl.Int16))


def _copy_rules(rules: list[Rule]) -> list[tuple[int, Rule]]:
    """Return the rules that count copies, each with its index among all rules."""
    return [(number, rule) for number, rule in enumerate(rules) if rule.counts_copies]


def _count_copies(rules: list[Rule], filtering: Filtering, rows: pl.DataFrame) -> pl.DataFrame:
    """Number each row among its copies, from 1. Return a column for each rule on duplicates.

    `rows` is one partition. A row stands for `count` identical pairs of one shard, and gets the
    number of the first of them. The column `key` identifies a row's group of near copies, and
    `copy` identifies its group of exact copies.
    """
    rows = rows.with_row_index("position")
    is_alone = rows["key"].is_unique()
    copies = rows.filter(~is_alone).sort("worth", descending=True, maintain_order=True)
    for number, rule in _copy_rules(rules):
        is_judged = pl.col("claim") > number
        if rule.measure.name == COPY.name:
            pairs = pl.col("count") * is_judged
            place = pairs.cum_sum().over("copy") - pairs + 1
        else:
            # Exact copies have a rule of their own, and here count as one pair.
            is_first = is_judged & pl.struct("copy", is_judged).is_first_distinct()
            copies = copies.with_columns(is_first=is_first)
            copies = copies.with_columns(
                near=pl.col("is_first").cum_sum().over("key") * pl.col("is_first")
            )
            place = pl.col("near").max().over("copy")
        copies = _apply_copy_rule(copies, place, number, rule, filtering)

    # A row that is alone with its key is a first copy.
    places = {}
    for _, rule in _copy_rules(rules):
        column = copy_column(rule)
        ones = pl.ones(rows.height, pl.UInt32, eager=True)
        places[column] = ones.scatter(copies["position"], copies[column])
    return pl.DataFrame(places)


def _apply_copy_rule(
    claims: pl.DataFrame, place: pl.Expr, number: int, rule: Rule, filtering: Filtering
) -> pl.DataFrame:
    """Return `claims` with one rule on duplicates applied, and with that rule's `copy_column`.

    `place` numbers each pair among its copies, from 1. The rule claims the pairs whose place is
    above its limit. `number` is the rule's index. A pair that an earlier rule dropped gets the
    place 0.
    """
    is_judged = pl.col("claim") > number
    if rule.measure.name != COPY.name:
        # A pair that is marked to be kept is never dropped as a near copy. The rule on exact copies
        # still applies to it.
        is_judged &= pl.col("mark") != KEEP
    limits = pl.Series(
        [rule.limit(preset) or float("inf") for preset in filtering.presets], dtype=pl.Float64
    )
    claims = claims.with_columns((place * is_judged).cast(pl.UInt32).alias(copy_column(rule)))
    is_past = claims[copy_column(rule)] > limits.gather(claims["preset"])
    return claims.with_columns(
        claim=pl.when(is_past).then(pl.lit(number, pl.Int16)).otherwise("claim")
    )
