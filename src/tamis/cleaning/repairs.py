"""Mend what is wrong only in how a sentence was stored. The raw table keeps the original.

Some text only looks damaged: “AMANHÃ” has the bytes of a misread Ô, and a sentence may be about
`&amp;`. So a repair needs evidence, from the pair itself or from the rest of its file.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce
from html.entities import name2codepoint
from typing import NamedTuple

import polars as pl
from ftfy import fix_encoding

from tamis.cleaning.measure import SIDES
from tamis.corpus.shards import Shard
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.text.keys import beyond_ascii
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.spans import ENTITY, has_markup
from tamis.text.tidying import GAPS, tidy

ORIGINALS = ("src_original", "tgt_original")
# The names of a pair's repairs, with spaces between them.
REPAIRED = "repairs"
REPAIR_SCHEMA = pl.Schema(
    {"row": pl.Int64, "origin": pl.String, "line": pl.Int64}
    | dict.fromkeys((*SIDES, *ORIGINALS, REPAIRED), pl.String)
)

# Only text with one of these is given to ftfy: they are how a UTF-8 lead byte and the next one
# look when read as Latin-1, Windows-1252, Windows-1251 or Mac Roman.
FOLLOWER = r"[^\x00-\x7f\xc0-\xff]"
MOJIBAKE_HINT = rf"[\xc2-\xdfâ]{FOLLOWER}|[\xe0-\xef]{FOLLOWER}{{2}}|[ÃÂ](?: |$)|"
MOJIBAKE_HINT += r"вЂ|[РС][\xa0-\xbf]|√[^\x00-\x7f]|‚Ä"
# These may be either misread or right: a word's last letter and the sign after it, or a root.
_SIGN_AFTER = r"[ \xa0’”“‘»«›‹…–—™®°¹²³·•†]"
_DOUBTFUL_FORMS = (
    rf"(?<=[A-Z]{{2}})[\xc2-\xde]{_SIGN_AFTER}",
    # Before more letters, as in "Ã–sterreich", it is the start of a misread word.
    rf"(?<![a-z])(?!(?<!\w)Ã\xa0)[\xc2-\xdeРС](?:{_SIGN_AFTER}|$)(?!(?<! )[a-zà-ÿ]{{2}})",
    rf"ß{_SIGN_AFTER}|[\xe0-\xef]{_SIGN_AFTER}{{2}}",
    r"(?<!\w)√\w(?!\w)",
)
DOUBTFUL_MOJIBAKE = re.compile("|".join(_DOUBTFUL_FORMS))
_LETTER = rf"[^\W{UNSPACED_LETTERS}]"
ENTITY_IN_A_WORD = re.compile(f"{_LETTER}{ENTITY}|{ENTITY}{_LETTER}")
NOT_ASCII = r"[^\x00-\x7f]"
BARE_AMPERSAND = r"&(?:[^#a-zA-Z]|[a-zA-Z0-9]*(?:[^a-zA-Z0-9;#]|$))"
ESCAPED_TAG = re.compile(r"&(?:amp;)?(?:lt|#0*60);/?[a-zA-Z][^<>]{0,300}?&(?:amp;)?(?:gt|#0*62);")
# There a source is a key of a program, and an entity in it is one that the program wants.
CATALOGUE = re.compile(r"\.[pm]o(?:\.\w+)?$", re.IGNORECASE)
# Some corpora, such as Europarl, have it in the place of a dash or a hyphen that is to be seen.
VISIBLE_SOFT_HYPHEN = re.compile(
    r"(?<=\s)\xad(?=[\s,])|(?<=[^\W\dA-ZÀ-Þ])\xad(?=[A-ZÀ-Þ])|(?<=\w)\xad(?=\d)"
)
XML_NAMES = ("amp", "apos", "gt", "lt", "quot")
MAX_ESCAPINGS = 3
# A file shows that it has a fault by one sure case, or by this many doubtful ones.
MIN_DOUBTFUL_CASES = 5

Sides = Sequence[str]


class Evidence(Enum):
    """What a pair says about a repair that would change it."""

    AGAINST = auto()
    DOUBTFUL = auto()
    SURE = auto()


def _unescaped(text: str) -> str:
    def character(entity: re.Match[str]) -> str:
        # No program escapes a character by one of HTML 5's further names, such as &num;.
        name = entity[0].strip("&;")
        is_escape = name.startswith("#") or name in name2codepoint or name.lower() in XML_NAMES
        return re.sub(GAPS, " ", html.unescape(entity[0])) if is_escape else entity[0]

    for _ in range(MAX_ESCAPINGS):
        text = re.sub(ENTITY, character, text)
    return text


def _entity_evidence(sides: Sides, origin: str) -> Evidence:
    """In markup an entity is the right way to write a character. It may also be the subject."""
    entities = [set(re.findall(ENTITY, text)) for text in sides]
    shared = entities[0] & entities[1]
    is_markup = has_markup(*sides) or any(map(ESCAPED_TAG.search, sides))
    if is_markup or any(map(_has_both_forms, sides)) or (shared and CATALOGUE.search(origin)):
        return Evidence.AGAINST
    is_in_a_word = any(map(ENTITY_IN_A_WORD.search, sides))
    return Evidence.SURE if is_in_a_word or entities[0] != entities[1] else Evidence.DOUBTFUL


def _has_both_forms(text: str) -> bool:
    """Say whether the text has a sign and also its entity. An escaped text has only the entity."""
    rest = re.sub(ENTITY, "", text)
    alone = re.findall(ENTITY, ENTITY_IN_A_WORD.sub(" ", text))
    signs = [sign for sign in map(_unescaped, alone) if not (sign.isalpha() or sign.isspace())]
    return any(sign in rest for sign in signs)


def _decoded(text: str) -> str:
    # The second half of a misread à is a no-break space, which is lost at a sentence's end.
    padded = re.sub(r"(?<=[a-z ]Ã)$", "\xa0", text)
    if (whole := fix_encoding(padded, decode_inconsistent_utf8=False)) != padded:
        return fix_encoding(whole)
    # Some of the text was read rightly, so the doubtful places may have been too.
    pieces = re.split(f"({DOUBTFUL_MOJIBAKE.pattern})", padded)
    pieces[::2] = map(fix_encoding, pieces[::2])
    return text if "".join(pieces) == padded else "".join(pieces)


def without_doubtful_mojibake(text: str) -> str:
    return DOUBTFUL_MOJIBAKE.sub("x ", text)


def _mojibake_evidence(sides: Sides, _: str) -> Evidence:
    is_sure = any(_decoded(text) != text for text in map(without_doubtful_mojibake, sides))
    return Evidence.SURE if is_sure else Evidence.DOUBTFUL


def _without_soft_hyphens(text: str) -> str:
    # After Ã it is the second half of a misread í.
    return re.sub("(?<!Ã)\xad", "", VISIBLE_SOFT_HYPHEN.sub("-", text))


@dataclass(frozen=True)
class Repair:
    hint: str  # a pattern that all text in need of it has
    mend: Callable[[str], str]
    evidence: Callable[[Sides, str], Evidence] = lambda *_: Evidence.SURE
    # A pair that has this pattern, and needs no repair, shows that its file was stored rightly.
    sound: str = NOT_ASCII
    is_in_ascii: bool = False  # whether such text can need it

    def __call__(self, text: str) -> str:
        return self.mend(text) if re.search(self.hint, text) else text

    def may_apply(self) -> pl.Expr:
        texts = (pl.col(side) if self.is_in_ascii else beyond_ascii(pl.col(side)) for side in SIDES)
        return pl.any_horizontal(text.str.contains(self.hint) for text in texts)


# By their params' names, in order: an entity may stand for half a letter, or for a soft hyphen.
REPAIRS = {
    "entities": Repair(ENTITY, _unescaped, _entity_evidence, BARE_AMPERSAND, is_in_ascii=True),
    "mojibake": Repair(MOJIBAKE_HINT, _decoded, _mojibake_evidence),
    "soft_hyphens": Repair(r"\xad", _without_soft_hyphens),
}


def mended(text: str, names: Iterable[str]) -> str:
    """Give text as its file has it the repairs that its pair was given."""
    return reduce(lambda text, name: REPAIRS[name](text), names, text)


class _Proposal(NamedTuple):
    row: int
    origin: str
    sides: Sides
    evidence: Evidence


def _proposals(pairs: pl.DataFrame, repair: Repair) -> Iterator[_Proposal]:
    hinted = pairs.select("origin", *SIDES).with_row_index().filter(repair.may_apply())
    for row, origin, *sides in hinted.rows():
        new = [text if (made := repair(text)) == text else tidy(made) for text in sides]
        if new != sides:
            yield _Proposal(row, origin, new, repair.evidence(sides, origin))


def _damaged_files(pairs: pl.DataFrame, repair: Repair, proposals: list[_Proposal]) -> set[str]:
    """Return the origins that have this fault in more pairs than they have its sound form."""
    sure, doubtful = (
        Counter(each.origin for each in proposals if each.evidence is evidence)
        for evidence in (Evidence.SURE, Evidence.DOUBTFUL)
    )
    if not doubtful:
        return set()
    is_proposed = pl.int_range(pl.len()).is_in([each.row for each in proposals])
    is_sound = pl.any_horizontal(pl.col(SIDES).str.contains(repair.sound)) & ~is_proposed
    sound = Counter(dict(pairs.filter(is_sound)["origin"].value_counts().rows()))
    return {
        origin
        for origin, count in doubtful.items()
        if (sure[origin] or count >= MIN_DOUBTFUL_CASES) and sure[origin] + count > sound[origin]
    }


def _changes(pairs: pl.DataFrame, names: Collection[str], wants_evidence: bool) -> pl.DataFrame:
    """Return the changed pairs, in the form of `REPAIR_SCHEMA`."""
    unknown = {"origin": pl.lit(""), "line": pl.lit(0, pl.Int64)}
    originals = pairs.select(*SIDES, **{k: k if k in pairs else unknown[k] for k in unknown})
    pairs, made = originals, defaultdict[int, list[str]](list)
    for name, repair in REPAIRS.items():
        proposals = list(_proposals(pairs, repair)) if name in names else []
        if wants_evidence:
            damaged = _damaged_files(pairs, repair, proposals)
            proposals = [
                each
                for each in proposals
                if each.evidence is Evidence.SURE
                or (each.evidence is Evidence.DOUBTFUL and each.origin in damaged)
            ]
        rows = [each.row for each in proposals]
        for place, side in enumerate(SIDES) if rows else ():
            texts = [each.sides[place] for each in proposals]
            pairs = pairs.with_columns(pairs[side].clone().scatter(rows, texts))
        for row in rows:
            made[row].append(name)

    rows = sorted(made)
    changes = pairs[rows].with_columns(
        pl.Series("row", rows, pl.Int64),
        pl.Series(REPAIRED, [" ".join(made[row]) for row in rows], pl.String),
        *originals[rows].select(SIDES).rename(dict(zip(SIDES, ORIGINALS, strict=True))),
    )
    return changes.select(REPAIR_SCHEMA.names())


def find_repairs(shard: Shard, names: Collection[str]) -> pl.DataFrame:
    """Return only the changed pairs, so a corpus that needs no repair is not copied."""
    changes = _changes(shard.read(list(PAIR_SCHEMA)), names, wants_evidence=True)
    return changes.with_columns(pl.col("row") + shard.start)


def repaired(
    pairs: pl.DataFrame, names: Collection[str] = REPAIRS, wants_evidence: bool = True
) -> pl.DataFrame:
    changes = _changes(pairs, names, wants_evidence)
    return pairs.with_columns(
        pairs[side].clone().scatter(changes["row"], changes[side]) for side in SIDES
    )
