"""The user's Parquet files are read with flat or with nested columns."""

import polars as pl

from tests.corpus.samples import (
    PAIRS,
)
from tests.support.toy import texts


def test_the_sides_may_be_columns_or_fields_of_one_called_translation(read, tmp_path):
    flat = pl.DataFrame(PAIRS, ["EN", "fr"], orient="row")
    flat.write_parquet(tmp_path / "flat.parquet")
    flat.select(translation=pl.struct(pl.all())).write_parquet(tmp_path / "nested.parquet")
    for name in ("flat.parquet", "nested.parquet"):
        assert texts(read(name)) == PAIRS
