"""Write the review page, with each rule's scores for the whole corpus and a sample of pairs."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.cleaning import overrides
from tamis.cleaning.measure import SIDES, Filtering, Rule
from tamis.cleaning.repairs import ORIGINALS
from tamis.cleaning.review.histograms import Histogram, judged_values, survey
from tamis.cleaning.verdicts import Verdicts
from tamis.common.pages import write_page
from tamis.corpus.shards import Shard
from tamis.executor.steps import run_step
from tamis.text.language_labels import is_right_to_left
from tamis.text.languages import Languages

TEMPLATE = Path(__file__).parent / "templates/review.html"
# A side with more characters than this is cut, and its pair cannot be marked to keep or drop.
SHOWN_CHARACTERS = 3000
# The page shows up to this many repaired pairs, besides the pairs that are drawn at random.
SHOWN_REPAIRS = 2000


class Review:
    """A review is the page for one run of the filter.

    The constructor draws the row numbers to show, and stores them in `rows`. The caller collects
    the text of those rows while it writes the kept and rejected pairs, and passes that text to
    `write`.
    """

    def __init__(
        self, rules: list[Rule], filtering: Filtering, verdicts: Verdicts, seed: int, repairs: Path
    ) -> None:
        self._filtering = filtering
        self._verdicts = verdicts
        self._firm_reasons = [rule.reason for rule in rules if rule.is_firm]
        self._histograms, drawn = survey(verdicts, rules, filtering, seed)
        repaired = pl.read_parquet(repairs, columns=["row"], glob=False)["row"]
        self._repaired_count = len(repaired)
        self.rows = np.union1d(drawn, repaired.gather_every(1 + len(repaired) // SHOWN_REPAIRS))

    def write(
        self,
        path: Path,
        pairs: pl.DataFrame,
        languages: Languages,
        counts: dict[str, Any],
        marked: overrides.Overrides,
        command: tuple[str, str],
    ) -> None:
        """Write the page to `path`. `pairs` has the sampled rows, with their reasons.

        `marked` has the user's overrides so far. `command` has the command that filters again, and
        that command's option for the file of overrides. The page shows both.
        """
        scores = self._sample_scores()
        codes = languages.src, languages.tgt
        content = {
            "languages": [
                {"code": code, "isRightToLeft": is_right_to_left(code)} for code in codes
            ],
            "dropped": {reason: count for reason, count in counts["dropped"].items() if count},
            "total": counts["pairs"]["raw"],
            "repaired": self._repaired_count,
            "rules": [self._rule_content(histogram, scores) for histogram in self._histograms],
            "pairs": [_pair_content(pair) for pair in pairs.iter_rows(named=True)],
            "marks": [[*pair, action] for pair, action in marked.actions.items()],
            "marksVersion": overrides.FORMAT_VERSION,
            "firm": self._firm_reasons,
        }
        title = f"{languages.src} to {languages.tgt}: what the filter kept and dropped"
        write_page(
            path,
            TEMPLATE,
            title=title,
            content=content,
            counts=counts,
            shown=len(self.rows),
            command=command,
        )

    def _sample_scores(self) -> pl.DataFrame:
        """Return the scores and verdicts of the sampled rows."""
        verdicts, rows = self._verdicts, self.rows

        def scores_in(shard: Shard, _: object) -> pl.DataFrame:
            return verdicts.with_scores(shard).drop("origin", "reason")[shard.among(rows)]

        sampled_shards = [shard for shard in verdicts.scores if len(shard.among(rows))]
        return pl.concat(run_step("Sampling scores", scores_in, sampled_shards))

    def _rule_content(self, histogram: Histogram, scores: pl.DataFrame) -> dict[str, object]:
        """Return what the page's script needs of a histogram, with each sampled pair's value."""
        rule, preset = histogram.rule, histogram.preset
        has_preset = scores["preset"].to_numpy() == self._filtering.presets.index(preset)
        values = np.where(has_preset, judged_values(rule, scores), np.nan).astype(np.float32)
        key = f"filter.{preset.preset}.{rule.setting}"
        if rule.setting not in preset.thresholds:
            # DVC wants a plus before a param that the file lacks.
            key = f"+{key}"
        return {
            "reason": rule.reason,
            "setting": rule.setting,
            "preset": preset.preset,
            "key": shlex.quote(key),
            "isMinimum": rule.is_minimum,
            "limit": rule.limit(preset),
            "stops": histogram.stops,
            "pairs": histogram.pairs,
            "kept": histogram.kept,
            "dropped": histogram.dropped,
            # Converting through `str` keeps a float32 0.1 from becoming 0.10000000149.
            "values": [float(str(value)) if np.isfinite(value) else None for value in values],
        }


def _pair_content(pair: dict[str, Any]) -> dict[str, object]:
    """Return what the page's script needs of one pair, with its text before any repairs."""
    content: dict[str, object] = {key: pair[key] for key in ("origin", "line", "reason")}
    content["sides"] = [pair[side][:SHOWN_CHARACTERS] for side in SIDES]
    if any(len(pair.get(name) or "") > SHOWN_CHARACTERS for name in (*SIDES, *ORIGINALS)):
        content["isCut"] = True
    elif pair.get(ORIGINALS[0]) is not None:
        content["originals"] = [pair[name] for name in ORIGINALS]
    return content
