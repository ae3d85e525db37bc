"""Divide a scored table into kept and rejected pairs, and count what went where."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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
from tamis.corpus.shards import NO_ROWS, Rows, Shard, copy_rows, join_parts, shards_of
from tamis.corpus.tables import PAIR_SCHEMA, write_table
from tamis.errors import UserError
from tamis.executor.steps import run_step
from tamis.text.tidying import tidy

# A clean pair that is dropped for one of these reasons is not counted as a loss.
REDUNDANT = ("leak", "duplicate", "near_duplicate")
# This many dropped pairs are shown for each reason.
EXAMPLES = 3
# An example's sides are cut to this many characters.
EXAMPLE_WIDTH = 90
# A rule that drops no more pairs than this gets no warning, whatever share they are.
MIN_UNUSUAL_DROPS = 10
# A task writes its shard's pairs to files of these names.
KEPT, REJECTED = "kept", "rejected"

# These are numbers of pairs by the reason for dropping them. The kept pairs are under None.
ReasonCounts = Counter[str | None]


@dataclass
class Tally:
    """A tally counts the kept, dropped and repaired pairs, and holds examples of dropped ones."""

    # These are all possible reasons, in the order in which they apply.
    reasons: list[str]
    # A key is an origin, a kind of injected noise (or None), and a reason (or None if kept).
    counts: Counter[tuple[str, str | None, str | None]] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    # This counts only the pairs that the user has marked to be kept.
    marked_to_keep: ReasonCounts = field(default_factory=Counter)
    # These are the first pairs that were dropped, by corpus and reason.
    examples: dict[tuple[str, str], list[dict[str, Any]]] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: pl.DataFrame, verdicts: pl.DataFrame, origins: Origins) -> Self:
        """Count one shard. `pairs` must have the column `reason` already."""
        tally = cls(cast(pl.Enum, verdicts["reason"].dtype).categories.to_list())
        noise = pl.col("noise") if "noise" in pairs.columns else pl.lit(None).alias("noise")
        groups = pairs.select("origin", noise, "reason").group_by(pl.all()).len()
        for origin, kind, reason, count in groups.rows():
            tally.counts[origin, kind, reason] = count
        if REPAIRED in pairs.columns:
            tally.repairs.update(" ".join(pairs[REPAIRED].drop_nulls()).split())
        tally.marked_to_keep.update(verdicts.filter(mark=KEEP)["reason"])

        dropped = pairs.select(*PAIR_SCHEMA, "reason").drop_nulls("reason")
        firsts = dropped.filter(pl.int_range(pl.len()).over("origin", "reason") < EXAMPLES)
        for pair in firsts.to_dicts():
            reason = pair.pop("reason")
            tally._add_examples((origins.corpus_of(pair["origin"]), reason), [pair])
        return tally

    def _add_examples(self, key: tuple[str, str], pairs: list[dict[str, Any]]) -> None:
        self.examples[key] = [*self.examples.get(key, ()), *pairs][:EXAMPLES]

    def add(self, later: Self) -> None:
        """Add the tally of a later shard to this one."""
        self.counts.update(later.counts)
        self.repairs.update(later.repairs)
        self.marked_to_keep.update(later.marked_to_keep)
        for key, pairs in later.examples.items():
            self._add_examples(key, pairs)

    def by_reason(self) -> ReasonCounts:
        """Return the number of pairs for each reason, over all corpora."""
        counts: ReasonCounts = Counter()
        for (_, _, reason), count in self.counts.items():
            counts[reason] += count
        return counts

    def by_corpus(self, origins: Origins) -> dict[str, ReasonCounts]:
        """Return each corpus's number of pairs for each reason, sorted by the corpus's name."""
        corpora: dict[str, ReasonCounts] = {}
        for (origin, _, reason), count in self.counts.items():
            corpora.setdefault(origins.corpus_of(origin), Counter())[reason] += count
        return dict(sorted(corpora.items()))

    def metrics(self, origins: Origins | None = None) -> dict[str, Any]:
        """Return the counts in the form of metrics/filter.json.

        If the project has several training corpora, each corpus's own counts are included. If noise
        was injected, the share of it that the filter dropped is included too.
        """
        counts = self.by_reason()
        metrics: dict[str, Any] = {
            "pairs": {"raw": counts.total(), "kept": counts[None]},
            "dropped": {reason: counts[reason] for reason in self.reasons},
            "repaired": {name: self.repairs[name] for name in REPAIRS},
        }
        if origins and "train" in origins.several:
            metrics["origins"] = {
                corpus: self._corpus_metrics(corpus_counts)
                for corpus, corpus_counts in self.by_corpus(origins).items()
            }
        if noise := self._noise_metrics():
            metrics["noise"] = noise
        return metrics

    def _corpus_metrics(self, counts: ReasonCounts) -> dict[str, Any]:
        """Return one corpus's entry in the metrics, without the reasons that drop nothing."""
        dropped = {reason: counts[reason] for reason in self.reasons if counts[reason]}
        return {"raw": counts.total(), "kept": counts[None], "dropped": dropped}

    def _noise_metrics(self) -> dict[str, Any] | None:
        """Return the dropped share of each kind of injected noise, and of the uncorrupted pairs.

        Return None if no noise was injected.
        """
        clean: ReasonCounts = Counter()
        by_kind: dict[str, ReasonCounts] = {}
        for (_, kind, reason), count in self.counts.items():
            if kind is not None:
                by_kind.setdefault(kind, Counter())[reason] += count
            elif reason not in REDUNDANT:
                clean[reason] += count
        if not by_kind:
            return None
        return {
            "pairs": sum(counts.total() for counts in by_kind.values()),
            "recall": {kind: _dropped_share(by_kind[kind]) for kind in sorted(by_kind)},
            "clean_loss": _dropped_share(clean),
        }


def _dropped_share(counts: ReasonCounts) -> float:
    return round((counts.total() - counts[None]) / max(1, counts.total()), 4)


def decide(
    scores: Path,
    rules: list[Rule],
    filtering: Filtering,
    selection: Selection,
    seed: int,
    marks: Marks | None = None,
) -> Verdicts:
    """Return the verdicts on a score table, after the rules, the user's marks and the selection."""
    if selection.uses_user_score:
        refuse_missing_scores(shards_of(scores))
    verdicts = apply_rules(scores, rules, filtering, selection.uses_user_score, marks)
    return select(verdicts, selection, seed)


def divide(
    shards: Sequence[Shard],
    verdicts: Verdicts,
    paths: tuple[Path, Path],
    origins: Origins | None = None,
    shown: Rows = NO_ROWS,
) -> tuple[Tally, pl.DataFrame]:
    """Write the kept pairs to the first path, and the rejected ones to the second.

    Return their tally, and a frame of pairs with their reasons for the review page. `shown` has the
    row numbers of the pairs in that frame.
    """

    def divide_shard(shard: Shard, task_folder: Path) -> tuple[Tally, pl.DataFrame]:
        shard_verdicts = verdicts.of(shard.number)
        pairs = shard.read().with_columns(shard_verdicts["reason"].cast(pl.String))
        written = pairs.drop(*ORIGINALS, REPAIRED, strict=False)
        write_table(task_folder / REJECTED, [written.drop_nulls("reason")])
        write_table(task_folder / KEPT, [written.filter(pl.col("reason").is_null()).drop("reason")])
        tally = Tally.of(pairs, shard_verdicts, origins or Origins())
        return tally, copy_rows(pairs, shard.among(shown))

    step = run_step("Filtering pairs", divide_shard, shards)
    for name, path in zip((KEPT, REJECTED), paths, strict=True):
        join_parts(step.files(name), path)
    results = iter(step)
    total, first_shown = next(results)
    shown_parts = [first_shown]
    for tally, shown_part in results:
        total.add(tally)
        shown_parts.append(shown_part)
    return total, pl.concat(shown_parts)


def refuse_emptying(tally: Tally, rules: list[Rule], preset: str) -> None:
    """Raise if the filter keeps no pair, or if a rule drops more than its `max_share`."""
    counts = tally.by_reason()
    kept = counts[None]
    most_shares = {rule.reason: rule.max_share for rule in rules}
    for reason in sorted(tally.reasons, key=lambda reason: -counts[reason]):
        dropped = counts[reason]
        if not kept or dropped > most_shares.get(reason, 1) * (dropped + kept):
            amount = f"only {kept:,}" if kept else "none"
            raise UserError(
                f"The filter keeps {amount} of the {counts.total():,} pairs. The rule '{reason}' "
                f"drops {dropped:,} of them: {remedies(rules, preset)[reason]}."
            )


def example_lines(pairs: Iterable[dict[str, Any]], with_origins: bool) -> Iterator[str]:
    """Yield indented lines that show each pair's line number and both of its sides."""

    def shortened(text: str) -> str:
        return text if len(text) <= EXAMPLE_WIDTH else text[: EXAMPLE_WIDTH - 1] + "…"

    for pair in pairs:
        if with_origins:
            yield f"  {tidy(pair['origin'])}"
        yield f"  {pair['line']:>8}  {shortened(pair['src'])}"
        yield " " * 12 + shortened(pair["tgt"])


def report_unusual_drops(
    tally: Tally, rules: list[Rule], filtering: Filtering, origins: Origins
) -> None:
    """Warn of each rule that drops more of a corpus than is usual, and show examples."""
    if "train" not in origins.several:
        parts = tally.by_corpus(origins)
        if len(parts) > 1:
            # A single corpus may consist of hundreds of files, as the demo's does. Its files are
            # counted together.
            origins = Origins(corpora=dict.fromkeys(parts, "the corpus"))
    for corpus, counts in tally.by_corpus(origins).items():
        # A plug-in has two rules with one reason, which gets one warning.
        unusual = {
            rule.reason: rule
            for rule in rules
            if counts[rule.reason] > max(MIN_UNUSUAL_DROPS, rule.usual_share * counts.total())
        }
        files = origins.files_of(corpus)
        preset = filtering.by_origin.get(files[0], filtering).preset
        for reason, rule in unusual.items():
            amount = f"{counts[reason]:,} pairs, or {counts[reason] / counts.total():.0%}"
            say(
                f"Note: the rule '{reason}' drops an unusual share of {corpus}: {amount}. "
                f"If pairs like these are good, {rule.remedy(preset)}."
            )
            examples = _examples_of(tally, corpus, reason, origins)
            say("\n".join(example_lines(examples, with_origins=len(files) > 1)))
            name = PurePath(corpus).name
            note_finding(
                f"unusual drops by {reason}",
                f"The rule '{reason}' drops an unusual share of {name}: {amount}.",
            )


def _examples_of(tally: Tally, corpus: str, reason: str, origins: Origins) -> list[dict[str, Any]]:
    """Return the first few pairs of one corpus that were dropped for one reason."""
    examples = []
    for (name, example_reason), pairs in tally.examples.items():
        if example_reason == reason and origins.corpus_of(name) == corpus:
            examples += pairs
    return examples[:EXAMPLES]
