"""Apply the preset's thresholds to the scores."""

from pathlib import Path

from tamis.bounds import Count, Seed
from tamis.cleaning.filtering import decide, divide
from tamis.cleaning.noise import with_noise
from tamis.cleaning.rules import rules_for
from tamis.cleaning.settings import AuditSettings, Selection, Thresholds
from tamis.corpus.origins import Origins
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.progress import say
from tamis.storage import write_json


def main(params: Params) -> None:
    rules = rules_for(
        params.preset("filter", Thresholds),
        params.preset_name("filter"),
        params.get("model.max_bytes", Count),
        keep_shifted=params.get("audit", AuditSettings).action == "keep",
    )
    selection, seed = params.get("filter", Selection), params.get("corpus.seed", Seed)
    tally = divide(
        with_noise(Path("data/raw/train.parquet"), Path("data/noise.parquet")),
        decide(Path("data/scores.parquet"), rules, selection, seed),
        Path("data/clean/train.parquet"),
        Path("data/clean/rejected.parquet"),
    )
    metrics = tally.metrics(Origins.read(Path("data/raw/origins.json")))
    write_json(Path("metrics/filter.json"), metrics)
    dropped = ", ".join(f"{n:,} {reason}" for reason, n in metrics["dropped"].items() if n)
    say(
        "Kept {kept:,} of {raw:,} pairs. Dropped: {}.".format(dropped or "none", **metrics["pairs"])
    )


if __name__ == "__main__":
    run_stage(main)
