"""Divide a scored table into kept and rejected pairs, and count what went where."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.measures.word_models import NEARNESS
from tamis.cleaning.overrides import KEEP, Marks
from tamis.cleaning.repairs import ORIGINALS, REPAIRED, REPAIRS
from tamis.cleaning.rules import Verdicts, apply_rules, remedies, select
from tamis.cleaning.settings import Selection
from tamis.common.progress import Progress
from tamis.common.text import tidy
from tamis.corpus.origins import Origins
from tamis.corpus.tables import TableWriter, read_batches, read_column
from tamis.errors import UserError

# A clean pair that is dropped for one of these is no loss.
REDUNDANT = ("leak", "duplicate", "near_duplicate")


def decide(
    scores: Path,
    rules: list[Rule],
    filtering: Filtering,
    selection: Selection,
    seed: int,
    marks: Marks | None = None,
) -> Verdicts:
    user_scores = read_column(scores, "score") if selection.uses_user_score else None
    if user_scores is not None and user_scores.null_count() == len(user_scores):
        raise UserError("No pair has a score of its own. Check corpus.files.score_column.")
    nearness = None if selection.nearest_share is None else read_column(scores, NEARNESS.name)
    verdicts = apply_rules(read_batches(scores), rules, filtering, user_scores, marks)
    reasons = select(verdicts.reasons, user_scores, selection, seed, nearness)
    if marks is not None:
        reasons = verdicts.reasons.zip_with(pl.Series(marks == KEEP), reasons)
    _refuse_emptying(reasons, rules, filtering.preset)
    return replace(verdicts, reasons=reasons)


def _refuse_emptying(reasons: pl.Series, rules: list[Rule], preset: str) -> None:
    counts = dict(reasons.value_counts().sort("count", "reason", descending=True).rows())
    kept, most = counts.pop(None, 0), {rule.reason: rule.most_share for rule in rules}
    for reason, count in counts.items():
        if not kept or count > most.get(reason, 1) * (count + kept):
            raise UserError(
                f"The filter keeps {f'only {kept:,}' if kept else 'none'} of the {len(reasons):,} "
                f"pairs. The rule '{reason}' drops {count:,} of them: "
                f"{remedies(rules, preset)[reason]}."
            )


@dataclass
class Tally:
    reasons: list[str]
    # Pairs by origin, kind of injected noise and reason. None is no noise, or kept.
    counts: Counter[tuple[str, str | None, str | None]] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)

    def add(self, pairs: pl.DataFrame) -> None:
        noise = pl.col("noise") if "noise" in pairs.columns else pl.lit(None).alias("noise")
        groups = pairs.select("origin", noise, "reason").group_by(pl.all()).len()
        self.counts.update({(origin, kind, reason): n for origin, kind, reason, n in groups.rows()})
        if REPAIRED in pairs.columns:
            self.repairs.update(" ".join(pairs[REPAIRED].drop_nulls()).split())

    def by_corpus(self, origins: Origins) -> dict[str, Counter[str | None]]:
        found: dict[str, Counter[str | None]] = {}
        for (origin, _, reason), count in self.counts.items():
            found.setdefault(origins.corpus_of(origin), Counter())[reason] += count
        return dict(sorted(found.items()))

    def metrics(self, origins: Origins | None = None) -> dict[str, Any]:
        origins = origins or Origins()
        by_reason: Counter[str | None] = Counter()
        by_noise: dict[str | None, Counter[str | None]] = {}
        for (_, kind, reason), count in self.counts.items():
            by_reason[reason] += count
            by_noise.setdefault(kind, Counter())[reason] += count
        metrics: dict[str, Any] = {
            "pairs": {"raw": by_reason.total(), "kept": by_reason[None]},
            "dropped": {reason: by_reason[reason] for reason in self.reasons},
            "repaired": {name: self.repairs[name] for name in REPAIRS},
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
                for origin, reasons in self.by_corpus(origins).items()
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
            pairs = pairs.drop(*ORIGINALS, REPAIRED, strict=False)
            rejected.write(pairs.drop_nulls("reason"))
            kept.write(pairs.filter(pl.col("reason").is_null()).drop("reason"))
            start += pairs.height
            progress.advance(pairs.height)
    return tally


EXAMPLES, EXAMPLE_WIDTH = 3, 90
MIN_UNUSUAL_DROPS = 10


def examples_by_reason(
    rejected: Path, origins: Collection[str] | None = None
) -> dict[str, list[dict[str, Any]]]:
    examples: dict[str, list[dict[str, Any]]] = {}
    for batch in read_batches(rejected):
        batch = batch if origins is None else batch.filter(pl.col("origin").is_in(origins))
        for pair in batch.filter(pl.int_range(pl.len()).over("reason") < EXAMPLES).to_dicts():
            if len(shown := examples.setdefault(pair.pop("reason"), [])) < EXAMPLES:
                shown.append(pair)
    return examples


def example_lines(pairs: Iterable[dict[str, Any]], with_origins: bool) -> Iterator[str]:
    def shortened(text: str) -> str:
        return text if len(text) <= EXAMPLE_WIDTH else text[: EXAMPLE_WIDTH - 1] + "…"

    for pair in pairs:
        yield from [f"  {tidy(pair['origin'])}"] if with_origins else []
        yield f"  {pair['line']:>8}  {shortened(pair['src'])}"
        yield " " * 12 + shortened(pair["tgt"])


def unusual_drops(
    tally: Tally, rejected: Path, rules: list[Rule], filtering: Filtering, origins: Origins
) -> Iterator[str]:
    """A note for each rule that drops more of a corpus than is usual."""
    for corpus, counts in tally.by_corpus(origins).items():
        unusual = {
            rule.reason: rule
            for rule in rules
            if counts[rule.reason] > max(MIN_UNUSUAL_DROPS, rule.usual_share * counts.total())
        }
        files = origins.files_of(corpus)
        examples = examples_by_reason(rejected, files) if unusual else {}
        for reason, rule in unusual.items():
            remedy = rule.remedy(filtering.by_origin.get(files[0], filtering).preset)
            note = (
                f"Note: the rule '{reason}' drops an unusual share of {corpus}: "
                f"{counts[reason]:,} pairs, or {counts[reason] / counts.total():.0%}. "
                f"If pairs like these are good, {remedy}."
            )
            yield "\n".join([note, *example_lines(examples[reason], len(files) > 1)])
