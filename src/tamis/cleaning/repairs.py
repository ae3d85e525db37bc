"""Mend what is wrong only in how a sentence was stored. The raw table keeps the original."""

import html
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import reduce

import polars as pl
from ftfy import fix_encoding
from ftfy.fixes import unescape_html

from tamis.cleaning.measure import SIDES
from tamis.common.text import GAPS, tidy
from tamis.corpus.matching import beyond_ascii
from tamis.corpus.shards import Shard
from tamis.corpus.spans import ENTITY, has_markup

ORIGINALS = ("src_original", "tgt_original")
# The names of a pair's repairs, with spaces between them.
REPAIRED = "repairs"
REPAIR_SCHEMA = pl.Schema(
    {"row": pl.Int64} | dict.fromkeys((*SIDES, *ORIGINALS, REPAIRED), pl.String)
)

# Only text with one of these is given to ftfy: they are how a UTF-8 lead byte and the next one
# look when read as Latin-1, Windows-1252, Windows-1251 or Mac Roman.
FOLLOWER = r"[^\x00-\x7f\xc0-\xff]"
MOJIBAKE_HINT = rf"[\xc2-\xdfâ]{FOLLOWER}|[\xe0-\xef]{FOLLOWER}{{2}}|[ÃÂ](?: |$)|"
MOJIBAKE_HINT += r"вЂ|[РС][\xa0-\xbf]|√[^\x00-\x7f]|‚Ä"
ESCAPED_TAG = re.compile(r"&(?:amp;)?(?:lt|#0*60);/?[a-zA-Z][^<>]{0,300}?&(?:amp;)?(?:gt|#0*62);")
# Some corpora, such as Europarl, have it in the place of a dash or a hyphen that is to be seen.
VISIBLE_SOFT_HYPHEN = re.compile(
    r"(?<=\s)\xad(?=[\s,])|(?<=[^\W\dA-ZÀ-Þ])\xad(?=[A-ZÀ-Þ])|(?<=\w)\xad(?=\d)"
)
MAX_ESCAPINGS = 3


def _unescaped(text: str) -> str:
    def character(entity: re.Match[str]) -> str:
        name = entity[0]
        return re.sub(GAPS, " ", html.unescape(name) if "#" in name else unescape_html(name))

    for _ in range(MAX_ESCAPINGS):
        text = re.sub(ENTITY, character, text)
    return text


def _is_markup(src: str, tgt: str) -> bool:
    """There an entity is the right way to write a character, or is what the text is about."""
    return has_markup(src, tgt) or any(map(ESCAPED_TAG.search, (src, tgt)))


def _decoded(text: str) -> str:
    # The second half of a misread à is a no-break space, which is lost at a sentence's end.
    return fix_encoding(re.sub(r"(?<=[a-z ]Ã)$", "\xa0", text))


def _without_soft_hyphens(text: str) -> str:
    # After Ã it is the second half of a misread í.
    return re.sub("(?<!Ã)\xad", "", VISIBLE_SOFT_HYPHEN.sub("-", text))


@dataclass(frozen=True)
class Repair:
    hint: str  # a pattern that all text in need of it has
    mend: Callable[[str], str]
    spares: Callable[[str, str], bool] = lambda *_: False
    is_in_ascii: bool = False  # whether such text can need it

    def __call__(self, text: str) -> str:
        return self.mend(text) if re.search(self.hint, text) else text


# By their params' names, in order: an entity may stand for half a letter, or for a soft hyphen.
REPAIRS = {
    "entities": Repair(ENTITY, _unescaped, _is_markup, is_in_ascii=True),
    "mojibake": Repair(MOJIBAKE_HINT, _decoded),
    "soft_hyphens": Repair(r"\xad", _without_soft_hyphens),
}


def mended(text: str, names: Iterable[str]) -> str:
    """For text as its file has it, with the repairs that its pair was given."""
    return reduce(lambda text, name: REPAIRS[name](text), names, text)


def _changes(pairs: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    chosen = {name: repair for name, repair in REPAIRS.items() if name in names}
    hinted = [
        (pl.col(side) if repair.is_in_ascii else beyond_ascii(pl.col(side))).str.contains(
            repair.hint
        )
        for repair in chosen.values()
        for side in SIDES
    ]
    changes = []
    for row, *original in (
        pairs.select(SIDES).with_row_index().filter(pl.any_horizontal(False, *hinted)).rows()
    ):
        sides, made = original, list[str]()
        for name, repair in chosen.items():
            new = [text if (made_of := repair(text)) == text else tidy(made_of) for text in sides]
            if new != sides and not repair.spares(*sides):
                sides, made = new, [*made, name]
        if made:
            changes.append((row, *sides, *original, " ".join(made)))
    return pl.DataFrame(changes, REPAIR_SCHEMA, orient="row")


def find_repairs(shard: Shard, names: Collection[str]) -> pl.DataFrame:
    """Only the changed pairs, so a corpus that needs no repair is not copied."""
    return _changes(shard.read(SIDES), names).with_columns(pl.col("row") + shard.start)


def repaired(pairs: pl.DataFrame, names: Collection[str] = REPAIRS) -> pl.DataFrame:
    changes = _changes(pairs, names)
    return pairs.with_columns(
        pairs[side].clone().scatter(changes["row"], changes[side]) for side in SIDES
    )
