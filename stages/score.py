"""Measure every training pair."""

from pathlib import Path

import polars as pl

from tamis.bounds import Seed
from tamis.cleaning.audit import Findings
from tamis.cleaning.noise import with_noise
from tamis.cleaning.scores import score_table
from tamis.cleaning.settings import ScoreSettings
from tamis.cleaning.word_models import read_in_domain
from tamis.corpus.origins import Origins
from tamis.corpus.settings import Languages
from tamis.corpus.tables import count_rows, read_table
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.pipeline.translation_inputs import stamped


def main(params: Params) -> None:
    train = Path("data/raw/train.parquet")
    origins = Origins.read(Path("data/raw/origins.json"))
    held_out = [Path(f"data/raw/{name}.parquet") for name in ("valid", "test", "extra")]
    settings, seed = params.get("score", ScoreSettings), params.get("corpus.seed", Seed)
    path = stamped(params, "in-domain")
    in_domain = read_in_domain(path, settings.sample_pairs, seed) if path else None
    score_table(
        lambda: with_noise(train, Path("data/noise.parquet")),
        count_rows(train),
        pl.concat(read_table(path).select("src", "tgt") for path in held_out),
        Findings.read(Path("data/raw/audit.json")).in_shifted_run(),
        params.get("corpus", Languages),
        settings,
        seed,
        Path("data/scores.parquet"),
        apart=origins.kept_apart(),
        in_domain=in_domain,
    )


if __name__ == "__main__":
    run_stage(main)
