"""When two sentences count as the same one."""

import hashlib

import polars as pl

# {name}, {{name}}, {0:.2f}, %s, %1$d and %(name)s.
PLACEHOLDER = r"\{+\s?[\w.]*(?::[^{}\s]*)?\s?\}+|\B%(?:\d+\$|\(\w+\))?(?:\.\d+)?l{0,2}[sdif]\b"


def sentence_key(side: str) -> pl.Expr:
    """The sentence without case, spacing and punctuation, unless that is all it has."""
    text = pl.col(side)
    # Normalising is slow, and changes no letter of Western Europe.
    unusual = pl.when(text.str.contains(r"[\p{L}\p{M}\p{N}--\x00-\x7f\xc0-\xffŒœ]")).then(text)
    normal = unusual.str.normalize("NFKC").fill_null(text)
    # Capitals lose the difference between ß and ss, and Turkish ones between ı and i.
    folded = normal.str.to_lowercase().str.replace_many(["ß", "ı", "\u0307"], ["ss", "i", ""])
    bare = folded.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "")
    return pl.when(bare == "").then(text).otherwise(bare)


def template_key(side: str) -> pl.Expr:
    """The sentence's letters alone, so that "Page 2" and "page 3." are one template."""
    return (
        pl.col(side)
        .str.to_lowercase()
        .str.replace_all(PLACEHOLDER, "")
        .str.replace_all(r"[^\p{L}\p{M}]+", "")
    )


def is_among(others: pl.DataFrame, *keys: pl.Expr) -> pl.Expr:
    """Whether any of these sentence keys is on either side of a pair in `others`."""
    sides = pl.concat(others.select(sentence_key(side)).to_series() for side in ("src", "tgt"))
    known = sides.filter(sides != "").unique().implode()
    return pl.any_horizontal(key.is_in(known) for key in keys)


def lottery_number(text: str, seed: int) -> int:
    """A seeded hash that, unlike Polars' own, is the same in every release."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest())
