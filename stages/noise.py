"""Corrupt a share of the training pairs, to measure a filter on known noise."""

from pathlib import Path

import polars as pl

from tamis.bounds import Seed
from tamis.cleaning.noise import NOISE_SCHEMA, make_noise
from tamis.cleaning.settings import NoiseSettings
from tamis.corpus.tables import read_batches, write_table
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage


def main(params: Params) -> None:
    settings = params.get("noise", NoiseSettings)
    pairs = read_batches(Path("data/raw/train.parquet"))
    changes = make_noise(pairs, settings, params.get("corpus.seed", Seed))
    nothing = [pl.DataFrame(schema=NOISE_SCHEMA)]
    write_table(Path("data/noise.parquet"), changes if settings.rate else nothing)


if __name__ == "__main__":
    run_stage(main)
