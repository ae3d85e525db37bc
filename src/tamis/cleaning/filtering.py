"""Divide a scored table into kept and rejected pairs, and count what went where."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import polars as pl

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.measures.word_models import NEARNESS
from tamis.cleaning.rules import first_reasons, remedies, select
from tamis.cleaning.settings import Selection
from tamis.common.progress import Progress
from tamis.corpus.origins import Origins
from tamis.corpus.tables import TableWriter, read_batches, read_column
from tamis.errors import UserError

# A clean pair that is dropped for one of these is no loss.
REDUNDANT = ("leak", "duplicate", "near_duplicate")


def decide(
    scores: Path, rules: list[Rule], filtering: Filtering, selection: Selection, seed: int
) -> pl.Series:
    """Why each pair is dropped, or null if it is kept."""
    user_scores = read_column(scores, "score") if selection.uses_user_score else None
    if user_scores is not None and user_scores.null_count() == len(user_scores):
        raise UserError("No pair has a score of its own. Check corpus.files.score_column.")
    nearness = None if selection.nearest_share is None else read_column(scores, NEARNESS.name)
    reasons = first_reasons(read_batches(scores), rules, filtering, user_scores)
    reasons = select(reasons, user_scores, selection, seed, nearness)
    if not reasons.has_nulls():
        worst, count = reasons.value_counts().sort("count", "reason").row(-1)
        raise UserError(
            f"The filter keeps none of the {len(reasons):,} pairs. The rule '{worst}' "
            f"drops {count:,} of them: {remedies(rules, filtering.preset)[worst]}."
        )
    return reasons


@dataclass
class Tally:
    reasons: list[str]
    # Pairs by origin, kind of injected noise and reason. None is no noise, or kept.
    counts: Counter[tuple[str, str | None, str | None]] = field(default_factory=Counter)

    def add(self, pairs: pl.DataFrame) -> None:
        noise = pl.col("noise") if "noise" in pairs.columns else pl.lit(None).alias("noise")
        groups = pairs.select("origin", noise, "reason").group_by(pl.all()).len()
        self.counts.update({(origin, kind, reason): n for origin, kind, reason, n in groups.rows()})

    def metrics(self, origins: Origins | None = None) -> dict[str, Any]:
        origins = origins or Origins()
        by_reason: Counter[str | None] = Counter()
        by_origin: dict[str, Counter[str | None]] = {}
        by_noise: dict[str | None, Counter[str | None]] = {}
        for (origin, kind, reason), count in self.counts.items():
            by_reason[reason] += count
            by_origin.setdefault(origins.corpus_of(origin), Counter())[reason] += count
            by_noise.setdefault(kind, Counter())[reason] += count
        metrics: dict[str, Any] = {
            "pairs": {"raw": by_reason.total(), "kept": by_reason[None]},
            "dropped": {reason: by_reason[reason] for reason in self.reasons},
        }
        if "train" in origins.several:
            metrics["origins"] = {
                origin: {
                    "raw": reasons.total(),
                    "kept": reasons[None],
                    "dropped": {
                        reason: reasons[reason] for reason in self.reasons if reasons[reason]
                    },
                }
                for origin, reasons in sorted(by_origin.items())
            }
        clean = by_noise.pop(None, Counter())
        if by_noise:
            for reason in REDUNDANT:
                del clean[reason]
            metrics["noise"] = {
                "pairs": sum(reasons.total() for reasons in by_noise.values()),
                "recall": {
                    kind: _dropped_share(by_noise[kind]) for kind in sorted(filter(None, by_noise))
                },
                "clean_loss": _dropped_share(clean),
            }
        return metrics


def _dropped_share(by_reason: Counter[str | None]) -> float:
    return round((by_reason.total() - by_reason[None]) / max(1, by_reason.total()), 4)


def divide(
    batches: Iterable[pl.DataFrame], reasons: pl.Series, kept_path: Path, rejected_path: Path
) -> Tally:
    tally = Tally(cast(pl.Enum, reasons.dtype).categories.to_list())
    with (
        TableWriter(kept_path) as kept,
        TableWriter(rejected_path) as rejected,
        Progress("Filtering pairs", len(reasons)) as progress,
    ):
        start = 0
        for pairs in batches:
            pairs = pairs.with_columns(reasons.slice(start, pairs.height).cast(pl.String))
            tally.add(pairs)
            rejected.write(pairs.drop_nulls("reason"))
            kept.write(pairs.filter(pl.col("reason").is_null()).drop("reason"))
            start += pairs.height
            progress.advance(pairs.height)
    return tally


EXAMPLES = 3


def examples_by_reason(rejected: Path) -> dict[str, list[dict[str, Any]]]:
    examples: dict[str, list[dict[str, Any]]] = {}
    for batch in read_batches(rejected):
        for pair in batch.filter(pl.int_range(pl.len()).over("reason") < EXAMPLES).to_dicts():
            if len(shown := examples.setdefault(pair.pop("reason"), [])) < EXAMPLES:
                shown.append(pair)
    return examples
