"""The review page: each rule's scores for the whole corpus, and a sample of the pairs."""

import shlex
from collections.abc import Iterator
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
# A longer pair is cut, and cannot be marked.
SHOWN_CHARACTERS = 3000
SHOWN_REPAIRS = 2000


class Review:
    """Chooses its sample at once. The text of those `rows` is read while the corpus is divided."""

    def __init__(
        self, rules: list[Rule], filtering: Filtering, verdicts: Verdicts, seed: int, repairs: Path
    ) -> None:
        self._filtering, self._verdicts = filtering, verdicts
        self._firm = [rule.reason for rule in rules if rule.is_firm]
        self._histograms, drawn = survey(verdicts, rules, filtering, seed)
        repaired = pl.read_parquet(repairs, columns=["row"], glob=False)["row"]
        self._repaired = len(repaired)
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
        """`command` has what runs the filter again, and its option that names the saved marks."""
        verdicts, rows = self._verdicts, self.rows

        def scores_of(shard: Shard, _: object) -> pl.DataFrame:
            return verdicts.with_scores(shard).drop("origin", "reason")[shard.among(rows)]

        having = [shard for shard in verdicts.scores if len(shard.among(rows))]
        scores = pl.concat(run_step("Sampling scores", scores_of, having))
        codes = languages.src, languages.tgt
        content = {
            "languages": [
                {"code": code, "isRightToLeft": is_right_to_left(code)} for code in codes
            ],
            "dropped": {reason: count for reason, count in counts["dropped"].items() if count},
            "total": counts["pairs"]["raw"],
            "repaired": self._repaired,
            "rules": [self._described(histogram, scores) for histogram in self._histograms],
            "pairs": list(_shown(pairs)),
            "marks": [[*pair, action] for pair, action in marked.actions.items()],
            "marksVersion": overrides.FORMAT_VERSION,
            "firm": self._firm,
        }
        title = f"{languages.src} to {languages.tgt}: what the filter kept and dropped"
        shown = len(rows)
        write_page(
            path,
            TEMPLATE,
            title=title,
            content=content,
            counts=counts,
            shown=shown,
            command=command,
        )

    def _described(self, histogram: Histogram, scores: pl.DataFrame) -> dict[str, object]:
        rule, preset = histogram.rule, histogram.preset
        is_its = scores["preset"].to_numpy() == self._filtering.presets.index(preset)
        values = np.where(is_its, judged_values(rule, scores), np.nan).astype(np.float32)
        # DVC wants a plus before a param that the file lacks.
        key = (
            "+" * (rule.setting not in preset.thresholds) + f"filter.{preset.preset}.{rule.setting}"
        )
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
            "values": [float(str(value)) if np.isfinite(value) else None for value in values],
        }


def _shown(pairs: pl.DataFrame) -> Iterator[dict[str, object]]:
    for pair in pairs.iter_rows(named=True):
        shown: dict[str, object] = {key: pair[key] for key in ("origin", "line", "reason")}
        shown["sides"] = [pair[side][:SHOWN_CHARACTERS] for side in SIDES]
        if any(len(pair.get(name) or "") > SHOWN_CHARACTERS for name in (*SIDES, *ORIGINALS)):
            shown["isCut"] = True
        elif pair.get(ORIGINALS[0]) is not None:
            shown["originals"] = [pair[name] for name in ORIGINALS]
        yield shown
