"""When two sentences count as the same one."""

import hashlib
from collections.abc import Callable

import polars as pl

# {name}, {{name}}, {0:.2f}, %s, %1$d and %(name)s. ASCII word boundaries are far quicker.
PLACEHOLDER = (
    r"\{+\s?[\w.]*(?::[^{}\s]*)?\s?\}+|(?-u:\B)%(?:\d+\$|\(\w+\))?(?:\.\d+)?l{0,2}[sdif](?-u:\b)"
)


def sentence_key(side: str) -> pl.Expr:
    """The sentence without case, spacing and punctuation, unless that is all it has."""
    text = pl.col(side)
    # Normalising is slow, and changes nothing that counts in Western European text.
    unusual = text.str.contains(r"[^\x00-\x7f\xa0«»\xc0-\xffŒœ–—‘-”]")
    normal = apply_where(unusual, text, lambda some: some.str.normalize("NFKC"))
    # Capitals lose the difference between ß and ss, and Turkish ones between ı and i.
    folded = normal.str.to_lowercase().str.replace_many(["ß", "ı", "\u0307"], ["ss", "i", ""])
    bare = _without(folded, r"[^\p{L}\p{M}\p{N}]+")
    return pl.when(bare == "").then(text).otherwise(bare)


def template_key(side: str) -> pl.Expr:
    """The sentence's letters alone, so that "Page 2" and "page 3." are one template."""
    return _without(
        pl.col(side).str.to_lowercase().str.replace_all(PLACEHOLDER, ""), r"[^\p{L}\p{M}]+"
    )


def apply_where(condition: pl.Expr, text: pl.Expr, change: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Polars works out both branches for every row, so the other rows give `change` no text."""
    changed = change(pl.when(condition).then(text).otherwise(pl.lit("")))
    return pl.when(condition).then(changed).otherwise(text)


def _without(text: pl.Expr, pattern: str) -> pl.Expr:
    # Most matches are spaces, and those go twice as fast without a regular expression.
    return text.str.replace_all(" ", "", literal=True).str.replace_all(pattern, "")


def is_among(others: pl.DataFrame, *keys: pl.Expr) -> pl.Expr:
    """Whether any of these sentence keys is on either side of a pair in `others`."""
    sides = pl.concat(others.select(sentence_key(side)).to_series() for side in ("src", "tgt"))
    known = sides.filter(sides != "").unique().implode()
    return pl.any_horizontal(key.is_in(known) for key in keys)


def lottery_number(text: str, seed: int) -> int:
    """A seeded hash that, unlike Polars' own, is the same in every release."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest())
