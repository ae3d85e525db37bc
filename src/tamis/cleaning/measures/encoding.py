"""This rule drops text that was decoded wrongly, and that no repair has mended."""

import re
from typing import Annotated

import polars as pl
from ftfy.badness import badness

from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.cleaning.repairs import MOJIBAKE_HINT, without_doubtful_mojibake
from tamis.common.settings import Bounds
from tamis.text.keys import null_if_ascii
from tamis.text.languages import base_language

# If text in one of these code pages is read as Windows-1252, these letters become other plausible
# letters, so ftfy cannot detect the damage.
LETTERS_BY_CODE_PAGE = {
    "cp1250": {
        "cs": "čďěňřťů",
        "sk": "čďĺľňŕť",
        "pl": "ąćęłńśźż",
        "hu": "őű",
        "ro": "ăşţ",
        "sl": "č",
        "hr": "čćđ",
        "bs": "čćđ",
        "sr": "čćđ",
    },
    "cp1254": {"tr": "ğış"},
    "cp1257": {"lt": "ąčęėįšųūž", "lv": "āčēģīķļņšūž"},
}
# UTF-8 that is read in one of these old code pages is full of characters for drawing boxes.
PAGES_WITH_BOXES = ("koi8-r", "cp866", "cp437")
BOX_DRAWING = "[\u2500-\u259f]"
# Text with box-drawing characters is encoded back into each of those code pages. It counts as
# misread if more than this share of its non-ASCII bytes are then valid UTF-8.
MIN_DECODED_SHARE = 0.8


def _misread_places(text: str) -> int:
    """Count the places in a text where UTF-8 was read in a single-byte code page."""
    if not re.search(BOX_DRAWING, text):
        return badness(without_doubtful_mojibake(text))
    # Correct text hardly ever turns into valid UTF-8 when it is encoded in such a code page.
    for page in PAGES_WITH_BOXES:
        written = re.sub(r"[\x00-\x7f]", "", text).encode(page, "replace")
        letters = written.decode(errors="ignore").replace("?", "")
        if len(letters.encode()) > MIN_DECODED_SHARE * len(written):
            return len(letters)
    return 0


def _misread_words(pairs: pl.DataFrame, side: str, language: str) -> pl.Series | int:
    """Count each sentence's words that were read in the wrong code page, as "èovek" for "čovek".

    Capitalised words do not count, nor do words that the other side has. A sentence gets 0 if it
    has one of the letters at risk, such as "č", since it must have been read correctly. For a
    language with no such letters, the result is the integer 0 instead of a series.
    """
    for page, by_language in LETTERS_BY_CODE_PAGE.items():
        if letters := by_language.get(base_language(language)):
            misread = letters.encode(page).decode("cp1252", "ignore")
            pattern = rf"(?:^|[^\w{misread}])(\p{{Ll}}*[{misread}][\p{{Ll}}{misread}]*)"
            matches = pl.col(SIDES).str.extract_all(pattern)
            words = pairs.select(matches.list.eval(pl.element().str.extract(pattern)))
            lone = words[side].list.set_difference(words.drop(side).to_series())
            # Such a character outside a word is as likely to be a real sign, as in m³.
            lone = lone.list.filter(pl.element().str.contains(r"\p{L}.*\p{L}"))
            return lone.list.len() * ~pairs[side].str.contains(f"[{letters}]")
    return 0


def mojibake(pairs: pl.DataFrame, context: Context) -> pl.Series:
    """Count the places in each pair that were decoded wrongly, such as "Ã©" for "é"."""
    counts = pl.zeros(pairs.height, pl.UInt32, eager=True)
    for side in SIDES:
        is_hinted = null_if_ascii(pl.col(side)).str.contains(f"{MOJIBAKE_HINT}|{BOX_DRAWING}")
        rows = pairs.select(is_hinted)[side].arg_true()
        hinted = pairs[side].gather(rows)
        places = pl.Series([_misread_places(text) for text in hinted], dtype=pl.UInt32)
        counts += pl.zeros(pairs.height, pl.UInt32, eager=True).scatter(rows, places)
        counts += pairs[side].str.count_matches("\ufffd", literal=True)
        counts += _misread_words(pairs, side, getattr(context.languages, side))
    return counts


MOJIBAKE = Rule(
    "mojibake",
    rank=80,
    measure=Measure("mojibake", mojibake),
    setting="max_mojibake",
    kind=Annotated[int, Bounds(ge=0)],
    advice="mend the files' encoding",
    held_out=0,
)
