"""Apply the preset's thresholds to the scores."""

from pathlib import Path

from tamis.bounds import Count
from tamis.cleaning.filtering import filter_table
from tamis.cleaning.rules import rules_for
from tamis.cleaning.settings import Thresholds
from tamis.corpus.tables import count_rows
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.progress import say
from tamis.storage import write_json


def main(params: Params) -> None:
    preset = params.preset_name("filter")
    max_bytes = params.get("model.max_bytes", Count)
    rules = rules_for(params.preset("filter", Thresholds), preset, max_bytes)
    raw, kept = Path("data/raw/train.parquet"), Path("data/clean/train.parquet")
    rejected = Path("data/clean/rejected.parquet")
    dropped = filter_table(raw, Path("data/scores.parquet"), rules, kept, rejected)
    pairs = {"raw": count_rows(raw), "kept": count_rows(kept)}
    write_json(Path("metrics/filter.json"), {"pairs": pairs, "dropped": dropped})
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
    say(f"Kept {pairs['kept']:,} of {pairs['raw']:,} pairs. Dropped: {reasons or 'none'}.")


if __name__ == "__main__":
    run_stage(main)
