"""Repair HTML entities, mojibake and soft hyphens. The raw table keeps the original text.

Some text only looks damaged: “AMANHÃ” has the bytes of a misread Ô, and a sentence may be about
`&amp;`. So a repair needs evidence, either from the pair itself or from the other pairs of the same
file and shard.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from html.entities import name2codepoint
from typing import NamedTuple

import polars as pl
from ftfy import fix_encoding

from tamis.cleaning.measure import SIDES
from tamis.corpus.shards import Shard
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.text.keys import null_if_ascii
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.spans import ENTITY, has_markup
from tamis.text.tidying import GAPS, tidy

# A repaired pair keeps its two sides from before the repairs in these columns.
ORIGINALS = ("src_original", "tgt_original")
# This column has the names of a pair's repairs, with spaces between them.
REPAIRED = "repairs"
REPAIR_SCHEMA = pl.Schema(
    {"row": pl.Int64, "origin": pl.String, "line": pl.Int64}
    | dict.fromkeys((*SIDES, *ORIGINALS, REPAIRED), pl.String)
)

# Only text that matches `MOJIBAKE_HINT` is given to ftfy. The pattern shows how a UTF-8 lead byte
# and the next byte look when read as Latin-1, Windows-1252, Windows-1251 or Mac Roman.
FOLLOWER = r"[^\x00-\x7f\xc0-\xff]"
MOJIBAKE_HINT = rf"[\xc2-\xdfâ]{FOLLOWER}|[\xe0-\xef]{FOLLOWER}{{2}}|[ÃÂ](?: |$)|"
MOJIBAKE_HINT += r"вЂ|[РС][\xa0-\xbf]|√[^\x00-\x7f]|‚Ä"
# The forms below may be either mojibake or correct text: a word's last letter with the sign after
# it, or a square root such as √2.
_SIGN_AFTER = r"[ \xa0’”“‘»«›‹…–—™®°¹²³·•†]"
_DOUBTFUL_FORMS = (
    rf"(?<=[A-Z]{{2}})[\xc2-\xde]{_SIGN_AFTER}",
    # Such a form is not doubtful if more letters follow, as in "Ã–sterreich". It is then the start
    # of a misread word.
    rf"(?<![a-z])(?!(?<!\w)Ã\xa0)[\xc2-\xdeРС](?:{_SIGN_AFTER}|$)(?!(?<! )[a-zà-ÿ]{{2}})",
    rf"ß{_SIGN_AFTER}|[\xe0-\xef]{_SIGN_AFTER}{{2}}",
    r"(?<!\w)√\w(?!\w)",
)
DOUBTFUL_MOJIBAKE = re.compile("|".join(_DOUBTFUL_FORMS))
_LETTER = rf"[^\W{UNSPACED_LETTERS}]"
ENTITY_IN_A_WORD = re.compile(f"{_LETTER}{ENTITY}|{ENTITY}{_LETTER}")
NOT_ASCII = r"[^\x00-\x7f]"
# This matches an ampersand that starts no entity.
BARE_AMPERSAND = r"&(?:[^#a-zA-Z]|[a-zA-Z0-9]*(?:[^a-zA-Z0-9;#]|$))"
# This matches a tag that is written with entities, such as &lt;b&gt;.
ESCAPED_TAG = re.compile(r"&(?:amp;)?(?:lt|#0*60);/?[a-zA-Z][^<>]{0,300}?&(?:amp;)?(?:gt|#0*62);")
# In a gettext catalogue a source is a program's key, so an entity in it is meant to be there.
CATALOGUE = re.compile(r"\.[pm]o(?:\.\w+)?$", re.IGNORECASE)
# Some corpora, such as Europarl, have a soft hyphen where a visible dash or hyphen belongs.
VISIBLE_SOFT_HYPHEN = re.compile(
    r"(?<=\s)\xad(?=[\s,])|(?<=[^\W\dA-ZÀ-Þ])\xad(?=[A-ZÀ-Þ])|(?<=\w)\xad(?=\d)"
)
XML_NAMES = ("amp", "apos", "gt", "lt", "quot")
# Text may have been escaped up to this many times over, as in &amp;amp;.
MAX_ESCAPINGS = 3
# A file can count as damaged only if it has one sure case, or this many doubtful cases.
MIN_DOUBTFUL_CASES = 5

Sides = Sequence[str]


class Evidence(Enum):
    """This is how strongly a pair's own text shows that a proposed repair is right."""

    AGAINST = auto()
    DOUBTFUL = auto()
    SURE = auto()


def _unescaped(text: str) -> str:
    """Return the text with its HTML entities replaced by their characters."""

    def character(entity: re.Match[str]) -> str:
        # Programs do not escape characters with the names that only HTML 5 has, such as &num;, so
        # those entities are left as they are.
        name = entity[0].strip("&;")
        is_escape = name.startswith("#") or name in name2codepoint or name.lower() in XML_NAMES
        return re.sub(GAPS, " ", html.unescape(entity[0])) if is_escape else entity[0]

    for _ in range(MAX_ESCAPINGS):
        text = re.sub(ENTITY, character, text)
    return text


def _entity_evidence(sides: Sides, origin: str) -> Evidence:
    """Judge whether a pair's HTML entities are damage that should be unescaped.

    They are not damage in markup, where they are the right way to write a character, nor in a
    sentence about entities. They surely are damage inside a word, or if the two sides have
    different entities.
    """
    src_entities, tgt_entities = (set(re.findall(ENTITY, text)) for text in sides)
    is_markup = has_markup(*sides) or any(ESCAPED_TAG.search(text) for text in sides)
    if is_markup or any(_has_both_forms(text) for text in sides):
        return Evidence.AGAINST
    if src_entities & tgt_entities and CATALOGUE.search(origin):
        return Evidence.AGAINST
    is_in_a_word = any(ENTITY_IN_A_WORD.search(text) for text in sides)
    return Evidence.SURE if is_in_a_word or src_entities != tgt_entities else Evidence.DOUBTFUL


def _has_both_forms(text: str) -> bool:
    """Say whether the text has both a sign and its entity, such as "<" and "&lt;".

    Such a text is probably about the entity. A text that was escaped would have only the entity.
    """
    rest = re.sub(ENTITY, "", text)
    alone = re.findall(ENTITY, ENTITY_IN_A_WORD.sub(" ", text))
    signs = [sign for sign in map(_unescaped, alone) if not (sign.isalpha() or sign.isspace())]
    return any(sign in rest for sign in signs)


def _decoded(text: str) -> str:
    """Return the text with its mojibake undone by ftfy."""
    # The second half of a misread à is a no-break space, which is lost at a sentence's end.
    padded = re.sub(r"(?<=[a-z ]Ã)$", "\xa0", text)
    whole = fix_encoding(padded, decode_inconsistent_utf8=False)
    if whole != padded:
        return fix_encoding(whole)
    # The text is not mojibake as a whole. Some of it was decoded correctly, so the doubtful places
    # may be correct too.
    pieces = re.split(f"({DOUBTFUL_MOJIBAKE.pattern})", padded)
    # The doubtful places are the pieces at odd indices, which stay as they are.
    pieces[::2] = [fix_encoding(piece) for piece in pieces[::2]]
    partly_fixed = "".join(pieces)
    return text if partly_fixed == padded else partly_fixed


def without_doubtful_mojibake(text: str) -> str:
    """Return the text with plain letters in each place that looks misread but may be right."""
    return DOUBTFUL_MOJIBAKE.sub("x ", text)


def _mojibake_evidence(sides: Sides, _: str) -> Evidence:
    """Judge a pair's mojibake, which is sure if some of it lies outside the doubtful places."""
    is_sure = any(_decoded(text) != text for text in map(without_doubtful_mojibake, sides))
    return Evidence.SURE if is_sure else Evidence.DOUBTFUL


def _without_soft_hyphens(text: str) -> str:
    """Return the text without soft hyphens. One that should be visible becomes a hyphen."""
    # A soft hyphen after Ã stays, since it is the second half of a misread í.
    return re.sub("(?<!Ã)\xad", "", VISIBLE_SOFT_HYPHEN.sub("-", text))


@dataclass(frozen=True)
class Repair:
    """A repair finds and mends one kind of damage."""

    # Every text that needs the repair matches this pattern.
    hint: str
    mend: Callable[[str], str]
    # This judges a pair that the repair would change, given its sides and its origin.
    evidence: Callable[[Sides, str], Evidence] = lambda *_: Evidence.SURE
    # A pair that matches this pattern and needs no repair is evidence that its file is undamaged.
    sound: str = NOT_ASCII
    # This says whether text that is all ASCII can need the repair.
    is_in_ascii: bool = False

    def __call__(self, text: str) -> str:
        """Return the mended text, without asking for evidence."""
        return self.mend(text) if re.search(self.hint, text) else text

    def may_apply(self) -> pl.Expr:
        """Return an expression that is true for the pairs in which either side matches `hint`."""
        texts = (
            pl.col(side) if self.is_in_ascii else null_if_ascii(pl.col(side)) for side in SIDES
        )
        return pl.any_horizontal(text.str.contains(self.hint) for text in texts)


# The keys are the params' names. Entities are repaired first, since an entity may stand for half of
# a misread letter, or for a soft hyphen.
REPAIRS = {
    "entities": Repair(ENTITY, _unescaped, _entity_evidence, BARE_AMPERSAND, is_in_ascii=True),
    "mojibake": Repair(MOJIBAKE_HINT, _decoded, _mojibake_evidence),
    "soft_hyphens": Repair(r"\xad", _without_soft_hyphens),
}


def mended(text: str, names: Iterable[str]) -> str:
    """Apply the named repairs to a text in order, without asking for evidence.

    This gives a record in the user's file the same repairs that its pair got.
    """
    for name in names:
        text = REPAIRS[name](text)
    return text


def find_repairs(shard: Shard, names: Collection[str]) -> pl.DataFrame:
    """Return the pairs of a shard that the named repairs change, in the form of `REPAIR_SCHEMA`.

    Only the changed pairs are stored, so a corpus that needs no repair is not copied.
    """
    changes = _changes(shard.read(list(PAIR_SCHEMA)), names, wants_evidence=True)
    return changes.with_columns(pl.col("row") + shard.start)


def repaired(
    pairs: pl.DataFrame, names: Collection[str] = REPAIRS, wants_evidence: bool = True
) -> pl.DataFrame:
    """Return all the pairs, with the named repairs made.

    Without `wants_evidence`, a repair is made wherever it changes anything.
    """
    changes = _changes(pairs, names, wants_evidence)
    return pairs.with_columns(
        pairs[side].clone().scatter(changes["row"], changes[side]) for side in SIDES
    )


class _Proposal(NamedTuple):
    """A proposal has the sides that one pair would have after a repair, and the evidence for it."""

    row: int
    origin: str
    sides: Sides
    evidence: Evidence


def _changes(pairs: pl.DataFrame, names: Collection[str], wants_evidence: bool) -> pl.DataFrame:
    """Make the named repairs in turn, and return the changed pairs in `REPAIR_SCHEMA`'s form."""
    originals = pairs.select(
        *SIDES,
        origin=pl.col("origin") if "origin" in pairs else pl.lit(""),
        line=pl.col("line") if "line" in pairs else pl.lit(0, pl.Int64),
    )
    pairs = originals
    repairs_by_row = defaultdict[int, list[str]](list)
    for name, repair in REPAIRS.items():
        if name not in names:
            continue
        proposals = list(_proposals(pairs, repair))
        if wants_evidence:
            proposals = _supported(pairs, repair, proposals)
        pairs = _with_proposals(pairs, proposals)
        for proposal in proposals:
            repairs_by_row[proposal.row].append(name)

    rows = sorted(repairs_by_row)
    changes = pairs[rows].with_columns(
        pl.Series("row", rows, pl.Int64),
        pl.Series(REPAIRED, [" ".join(repairs_by_row[row]) for row in rows], pl.String),
        *originals[rows].select(SIDES).rename(dict(zip(SIDES, ORIGINALS, strict=True))),
    )
    return changes.select(REPAIR_SCHEMA.names())


def _proposals(pairs: pl.DataFrame, repair: Repair) -> Iterator[_Proposal]:
    """Yield a proposal for each pair that the repair would change."""

    def mend_and_tidy(text: str) -> str:
        new_text = repair(text)
        return text if new_text == text else tidy(new_text)

    hinted = pairs.select("origin", *SIDES).with_row_index().filter(repair.may_apply())
    for row, origin, *sides in hinted.rows():
        new_sides = [mend_and_tidy(text) for text in sides]
        if new_sides != sides:
            yield _Proposal(row, origin, new_sides, repair.evidence(sides, origin))


def _supported(pairs: pl.DataFrame, repair: Repair, proposals: list[_Proposal]) -> list[_Proposal]:
    """Return the sure proposals, and the doubtful ones from files that show the same damage."""
    damaged = _damaged_files(pairs, repair, proposals)
    return [
        proposal
        for proposal in proposals
        if proposal.evidence is Evidence.SURE
        or (proposal.evidence is Evidence.DOUBTFUL and proposal.origin in damaged)
    ]


def _damaged_files(pairs: pl.DataFrame, repair: Repair, proposals: list[_Proposal]) -> set[str]:
    """Return the origins (files) that are damaged enough to repair their doubtful pairs too.

    Such a file has one sure case or `MIN_DOUBTFUL_CASES` doubtful ones. Its cases also outnumber
    its pairs that match `repair.sound` and need no repair.
    """

    def count_by_origin(evidence: Evidence) -> Counter[str]:
        return Counter(proposal.origin for proposal in proposals if proposal.evidence is evidence)

    sure = count_by_origin(Evidence.SURE)
    doubtful = count_by_origin(Evidence.DOUBTFUL)
    if not doubtful:
        return set()
    is_proposed = pl.int_range(pl.len()).is_in([proposal.row for proposal in proposals])
    is_sound = pl.any_horizontal(pl.col(SIDES).str.contains(repair.sound)) & ~is_proposed
    sound = Counter(dict(pairs.filter(is_sound)["origin"].value_counts().rows()))
    return {
        origin
        for origin, count in doubtful.items()
        if (sure[origin] or count >= MIN_DOUBTFUL_CASES) and sure[origin] + count > sound[origin]
    }


def _with_proposals(pairs: pl.DataFrame, proposals: list[_Proposal]) -> pl.DataFrame:
    """Return the pairs with each proposal's sides in its row."""
    if not proposals:
        return pairs
    rows = [proposal.row for proposal in proposals]
    for index, side in enumerate(SIDES):
        texts = [proposal.sides[index] for proposal in proposals]
        pairs = pairs.with_columns(pairs[side].clone().scatter(rows, texts))
    return pairs
