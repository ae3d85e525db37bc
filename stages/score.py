"""Measure every training pair."""

from pathlib import Path

import polars as pl

from tamis.cleaning.scores import score_pairs
from tamis.corpus.settings import Languages
from tamis.corpus.tables import count_rows, read_batches, read_table, write_table
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage


def main(params: Params) -> None:
    languages = params.get("corpus", Languages)
    train = Path("data/raw/train.parquet")
    held_out = pl.concat(
        read_table(Path(f"data/raw/{split}.parquet")) for split in ("valid", "test")
    )
    scores = score_pairs(read_batches(train), count_rows(train), held_out, languages)
    write_table(Path("data/scores.parquet"), [scores], scores.schema)


if __name__ == "__main__":
    run_stage(main)
