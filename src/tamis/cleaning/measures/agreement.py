"""What both sides must have alike: numbers, placeholders, tags and addresses."""

from typing import Annotated

import polars as pl

from tamis.cleaning.measure import Measure, Rule
from tamis.common.settings import Bounds

Occurrences = Annotated[int, Bounds(ge=0)]


def _of(name: str, score: pl.Expr) -> Measure:
    return Measure(name, lambda *_: score)


# Of the side with fewer numbers, so that one which is spelled out is no mismatch.
_LONE_NUMBERS = pl.min_horizontal("src_lone_numbers", "tgt_lone_numbers")
NUMBER_MISMATCH = _of(
    "number_mismatch", (_LONE_NUMBERS / pl.col("fewer_numbers").clip(1)).clip(0, 1)
)
MARKUP_SHARE = _of("markup_share", pl.col("lone_tag_share"))
PLACEHOLDER_MISMATCH = _of("placeholder_mismatch", pl.col("lone_placeholders"))
ADDRESS_MISMATCH = _of("address_mismatch", pl.col("lone_addresses"))

TAGS = Rule("markup", 90, MARKUP_SHARE, "max_markup_share", held_out=0)
NUMBERS = Rule("numbers", 160, NUMBER_MISMATCH, "max_number_mismatch", held_out=0)
PLACEHOLDERS = Rule(
    "placeholders", 170, PLACEHOLDER_MISMATCH, "max_placeholder_mismatch", Occurrences, held_out=0
)
ADDRESSES = Rule(
    "addresses", 172, ADDRESS_MISMATCH, "max_address_mismatch", Occurrences, held_out=0
)
