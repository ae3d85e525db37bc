"""Divide a scored table into kept and rejected pairs, and count what went where."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path, PurePath
from typing import Any, Self, cast

import polars as pl

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.overrides import KEEP, Marks
from tamis.cleaning.repairs import ORIGINALS, REPAIRED, REPAIRS
from tamis.cleaning.rules import remedies
from tamis.cleaning.selection import refuse_missing_scores, select
from tamis.cleaning.settings import Selection
from tamis.cleaning.verdicts import Verdicts, apply_rules
from tamis.common.findings import note_finding
from tamis.common.progress import say
from tamis.corpus.origins import Origins
from tamis.corpus.shards import NO_ROWS, Rows, Shard, join_parts, shards_of, taken
from tamis.corpus.tables import PAIR_SCHEMA, write_table
from tamis.errors import UserError
from tamis.executor.steps import run_step
from tamis.text.tidying import tidy

# A clean pair that is dropped for one of these is no loss.
REDUNDANT = ("leak", "duplicate", "near_duplicate")


EXAMPLES, EXAMPLE_WIDTH = 3, 90
MIN_UNUSUAL_DROPS = 10
KEPT, REJECTED = "kept", "rejected"


def decide(
    scores: Path,
    rules: list[Rule],
    filtering: Filtering,
    selection: Selection,
    seed: int,
    marks: Marks | None = None,
) -> Verdicts:
    if selection.uses_user_score:
        refuse_missing_scores(shards_of(scores))
    verdicts = apply_rules(scores, rules, filtering, selection.uses_user_score, marks)
    return select(verdicts, selection, seed)


def refuse_emptying(tally: "Tally", rules: list[Rule], preset: str) -> None:
    counts = sum(tally.by_corpus(Origins()).values(), Counter[str | None]())
    total, kept = counts.total(), counts.pop(None, 0)
    most = {rule.reason: rule.most_share for rule in rules}
    for reason in sorted(tally.reasons, key=lambda reason: -counts[reason]):
        if not kept or counts[reason] > most.get(reason, 1) * (counts[reason] + kept):
            raise UserError(
                f"The filter keeps {f'only {kept:,}' if kept else 'none'} of the {total:,} "
                f"pairs. The rule '{reason}' drops {counts[reason]:,} of them: "
                f"{remedies(rules, preset)[reason]}."
            )


@dataclass
class Tally:
    reasons: list[str]
    # Pairs by origin, kind of injected noise and reason. None is no noise, or kept.
    counts: Counter[tuple[str, str | None, str | None]] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    marked_to_keep: Counter[str | None] = field(default_factory=Counter)  # by reason
    # The first pairs that were dropped, by corpus and reason.
    examples: dict[tuple[str, str], list[dict[str, Any]]] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: pl.DataFrame, verdicts: pl.DataFrame, origins: Origins) -> Self:
        """`pairs` has their `reason`."""
        tally = cls(cast(pl.Enum, verdicts["reason"].dtype).categories.to_list())
        noise = pl.col("noise") if "noise" in pairs.columns else pl.lit(None).alias("noise")
        groups = pairs.select("origin", noise, "reason").group_by(pl.all()).len()
        tally.counts.update(
            {(origin, kind, reason): n for origin, kind, reason, n in groups.rows()}
        )
        if REPAIRED in pairs.columns:
            tally.repairs.update(" ".join(pairs[REPAIRED].drop_nulls()).split())
        tally.marked_to_keep.update(verdicts.filter(mark=KEEP)["reason"])
        dropped = pairs.select(*PAIR_SCHEMA, "reason").drop_nulls("reason")
        firsts = dropped.filter(pl.int_range(pl.len()).over("origin", "reason") < EXAMPLES)
        for pair in firsts.to_dicts():
            tally._add_examples((origins.corpus_of(pair["origin"]), pair.pop("reason")), [pair])
        return tally

    def _add_examples(self, key: tuple[str, str], pairs: list[dict[str, Any]]) -> None:
        self.examples[key] = [*self.examples.get(key, ()), *pairs][:EXAMPLES]

    def add(self, later: Self) -> Self:
        self.counts.update(later.counts)
        self.repairs.update(later.repairs)
        self.marked_to_keep.update(later.marked_to_keep)
        for key, pairs in later.examples.items():
            self._add_examples(key, pairs)
        return self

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
    shards: Sequence[Shard],
    verdicts: Verdicts,
    paths: tuple[Path, Path],
    origins: Origins | None = None,
    shown: Rows = NO_ROWS,
) -> tuple[Tally, pl.DataFrame]:
    """Write the kept and the rejected pairs. Also returns the rows `shown`, with their reasons."""

    def work(shard: Shard, own: Path) -> tuple[Tally, pl.DataFrame]:
        found = verdicts.of(shard.number)
        pairs = shard.read().with_columns(found["reason"].cast(pl.String))
        written = pairs.drop(*ORIGINALS, REPAIRED, strict=False)
        write_table(own / REJECTED, [written.drop_nulls("reason")])
        write_table(own / KEPT, [written.filter(pl.col("reason").is_null()).drop("reason")])
        return Tally.of(pairs, found, origins or Origins()), taken(pairs, shard.among(shown))

    step = run_step("Filtering pairs", work, shards)
    for name, path in zip((KEPT, REJECTED), paths, strict=True):
        join_parts(step.files(name), path)
    return reduce(Tally.add, (tally for tally, _ in step)), pl.concat(some for _, some in step)


def example_lines(pairs: Iterable[dict[str, Any]], with_origins: bool) -> Iterator[str]:
    def shortened(text: str) -> str:
        return text if len(text) <= EXAMPLE_WIDTH else text[: EXAMPLE_WIDTH - 1] + "…"

    for pair in pairs:
        yield from [f"  {tidy(pair['origin'])}"] if with_origins else []
        yield f"  {pair['line']:>8}  {shortened(pair['src'])}"
        yield " " * 12 + shortened(pair["tgt"])


def report_unusual_drops(
    tally: Tally, rules: list[Rule], filtering: Filtering, origins: Origins
) -> None:
    """Warn of each rule that drops more of a corpus than is usual."""
    if "train" not in origins.several and len(parts := tally.by_corpus(origins)) > 1:
        # One corpus may have hundreds of origins, as the demo has, and it is judged as a whole.
        origins = Origins(corpora=dict.fromkeys(parts, "the corpus"))
    for corpus, counts in tally.by_corpus(origins).items():
        unusual = {
            rule.reason: rule
            for rule in rules
            if counts[rule.reason] > max(MIN_UNUSUAL_DROPS, rule.usual_share * counts.total())
        }
        files = origins.files_of(corpus)
        for reason, rule in unusual.items():
            remedy = rule.remedy(filtering.by_origin.get(files[0], filtering).preset)
            amount = f"{counts[reason]:,} pairs, or {counts[reason] / counts.total():.0%}"
            say(
                f"Note: the rule '{reason}' drops an unusual share of {corpus}: {amount}. "
                f"If pairs like these are good, {remedy}."
            )
            examples = [
                pair
                for (name, its_reason), pairs in tally.examples.items()
                if its_reason == reason and origins.corpus_of(name) == corpus
                for pair in pairs
            ]
            say("\n".join(example_lines(examples[:EXAMPLES], len(files) > 1)))
            name = PurePath(corpus).name
            note_finding(
                f"unusual drops by {reason}",
                f"The rule '{reason}' drops an unusual share of {name}: {amount}.",
            )
