"""Divide a scored table into kept and rejected pairs."""

from pathlib import Path

import polars as pl

from tamis.cleaning.rules import Rule, first_reason
from tamis.corpus.tables import PAIR_SCHEMA, TableWriter, read_batches
from tamis.errors import UserError
from tamis.progress import Progress

REJECTED_SCHEMA = pl.Schema({**PAIR_SCHEMA, "reason": pl.String()})


def filter_table(
    raw: Path, scores: Path, rules: list[Rule], kept_path: Path, rejected_path: Path
) -> dict[str, int]:
    """Write both tables, and return how many pairs each rule dropped."""
    reasons = pl.concat(first_reason(batch, rules) for batch in read_batches(scores))
    dropped = {rule.reason: int((reasons == rule.reason).sum()) for rule in rules}
    if not reasons.has_nulls():
        worst = max(rules, key=lambda rule: dropped[rule.reason])
        raise UserError(
            f"The filter keeps none of the {len(reasons):,} pairs. The rule '{worst.reason}' "
            f"drops {dropped[worst.reason]:,} of them: {worst.remedy}."
        )
    with (
        TableWriter(kept_path) as kept,
        TableWriter(rejected_path, REJECTED_SCHEMA) as rejected,
        Progress("Filtering pairs", len(reasons)) as progress,
    ):
        start = 0
        for pairs in read_batches(raw):
            reason = reasons.slice(start, pairs.height).cast(pl.String)
            kept.write(pairs.filter(reason.is_null()))
            rejected.write(pairs.with_columns(reason).drop_nulls("reason"))
            start += pairs.height
            progress.advance(pairs.height)
    return dropped
