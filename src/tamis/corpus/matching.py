"""When two sentences count as the same one."""

import hashlib

import polars as pl


def sentence_key(side: str) -> pl.Expr:
    """The sentence without case, spacing and punctuation, unless that is all it has."""
    text = pl.col(side)
    bare = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "")
    return pl.when(bare == "").then(text).otherwise(bare)


def shares_a_sentence_with(others: pl.DataFrame) -> pl.Expr:
    """Whether a pair's source or target is on either side of a pair in `others`."""
    keys = pl.concat(others.select(sentence_key(side)).to_series() for side in ("src", "tgt"))
    known = keys.filter(keys != "").unique().implode()
    return sentence_key("src").is_in(known) | sentence_key("tgt").is_in(known)


def lottery_number(text: str, seed: int) -> int:
    """A seeded hash that, unlike Polars' own, is the same in every release."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest())
