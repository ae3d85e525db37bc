"""Which letters a language is written in."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from babel.localedata import locale_identifiers
from langcodes.data_dicts import LIKELY_SUBTAGS

from tamis.cleaning.identifiers import identifiable_text, identify, plain_code
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.shared_columns import prose
from tamis.text.characters import counts_of
from tamis.text.keys import beyond_ascii
from tamis.text.language_labels import parse_language

# ISO 15924 codes that stand for a style or a mix of Unicode's scripts.
UNICODE_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani", "Bopo"),
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang", "Hani"),
}
# Unicode has one script for both, but each has its own national character set.
CHINESE_SETS = {"Hans": "gb2312", "Hant": "big5"}
# If the code names no script, another of the language's counts from this share of the corpus on,
# or if most of a file is in it. A sentence is in it with this many times as many letters.
MAJORITY = 4
MIN_SHARE_OF_A_SCRIPT, MIN_PAIRS_APART, SURVEYED_PAIRS = 0.1, 20, 5000
NAME = r"^\S*\p{Lu}\S*( \S*\p{Lu}\S*)?$"


def letters_in(*scripts: str) -> str | None:
    """A regular expression class, or None if Unicode has no such script."""
    names = "".join(rf"\p{{scx={n}}}" for s in scripts for n in UNICODE_SCRIPTS.get(s, (s,)))
    letters = rf"[\p{{L}}&&[{names}]]"
    try:
        pl.Series([""]).str.contains(letters)
    except pl.exceptions.ComputeError:
        return None
    return letters


@cache
def _only_in(script: str) -> str:
    """A class of the Chinese characters that the other way of writing does not use."""
    every = "".join(map(chr, range(0x4E00, 0xA000)))
    sets = {s: set(every.encode(name, "ignore").decode(name)) for s, name in CHINESE_SETS.items()}
    return f"[{''.join(sorted(sets.pop(script).difference(*sets.values())))}]"


def scripts_of(context: Context) -> list[str]:
    """The one that the code names. Or else the usual one, and others that are common here."""
    tag = parse_language(context.language)
    if tag is None or not (tag.script or tag.language in LIKELY_SUBTAGS):
        return []
    usual = tag.maximize().script or ""
    codes = (
        code.replace("_", "-").split("-")
        for code in (*locale_identifiers(), *LIKELY_SUBTAGS.values())
    )
    others = {
        code[1] for code in codes if code[0] == tag.language and code[1:] and len(code[1]) == 4
    }
    if tag.script or (tag.territory and usual in CHINESE_SETS) or not context.sample.height:
        others.clear()
    return [
        usual,
        *(s for s in sorted(others - {usual}) if letters_in(s) and _is_common(s, usual, context)),
    ]


def _is_common(script: str, usual: str, context: Context) -> bool:
    pairs = context.sample.gather_every(1 + context.sample.height // SURVEYED_PAIRS)
    texts, both = pairs.select(prose(context.side)).to_series(), (script, usual)
    are_chinese = set(both) == set(CHINESE_SETS)
    counts = counts_of(
        texts, tuple(_only_in(s) if are_chinese else letters_in(s) or "" for s in both)
    )
    is_in_it = (counts[:, 0] > MAJORITY * counts[:, 1]) & (pairs["src"] != pairs["tgt"]).to_numpy()
    # English is not Hindi in Latin letters.
    other, rows = (
        plain_code(getattr(context.languages, context.other_side)),
        np.flatnonzero(is_in_it),
    )
    found = [identify(text) == other for text in identifiable_text(texts[rows], min_length=0)]
    if 2 * sum(found) > len(found):
        return False
    files = (
        pairs.select("origin", is_in_it=is_in_it)
        .group_by("origin")
        .agg(pl.len(), pl.mean("is_in_it"))
    )
    has_a_file = (files.filter(pl.col("len") >= MIN_PAIRS_APART)["is_in_it"] > 0.5).any()
    return has_a_file or is_in_it.mean() >= MIN_SHARE_OF_A_SCRIPT


@dataclass(frozen=True)
class SideScripts:
    side: str
    other_side: str
    letters: str
    has_latin: bool
    chinese: tuple[str, ...]  # the characters of the right way of writing it, and of the wrong one

    def shares(self, pairs: pl.DataFrame) -> pl.Series:
        """The share of each sentence's letters that are in its language's script.

        Names and acronyms are not counted, nor are words that the other side has too, unless
        the sentence is more than a name and has no letter of its own.
        """
        text, other = pl.col(f"{self.side}_prose"), pl.col(f"{self.other_side}_prose")
        foreign_word = rf"[\p{{L}}--{self.letters}--\p{{sc=Common}}]+"
        unclear = beyond_ascii(text) if self.has_latin else text
        mixed = pairs.select(unclear.str.contains(foreign_word)).to_series().arg_true()
        common_nouns = text.str.extract_all(foreign_word).list.filter(
            ~pl.element().str.contains(r"\p{Lu}")
        )
        lone = common_nouns.list.set_difference(
            other.str.to_lowercase().str.extract_all(foreign_word)
        )
        foreign, native = lone.list.join("").str.len_chars(), text.str.count_matches(self.letters)
        is_acronym = text.str.contains(r"^[\p{Lu}\d\W]{1,8}$")
        is_name = (
            text.str.contains(NAME)
            & (pl.col("src_template") == pl.col("tgt_template"))
            & ~text.str.contains(r"[.!?]$")
        )
        share = (
            pl.when(native == 0).then(is_acronym | is_name).otherwise(native / (native + foreign))
        )
        shares = np.ones(pairs.height, np.float32)
        shares[mixed] = (
            pairs.select("^.*_(prose|template)$")[mixed].select(share.cast(pl.Float32)).to_series()
        )
        if self.chinese:
            right, wrong = counts_of(pairs[self.side], self.chinese).T
            # A rare character may be missing from its own set.
            shares = np.where(wrong > right, shares * right / (right + wrong).clip(1), shares)
        return pl.Series(shares, dtype=pl.Float32)


def _learn(context: Context) -> SideScripts | None:
    scripts = scripts_of(context)
    if not (letters := scripts and letters_in(*scripts)):
        context.tell(f"The script rule does not know '{context.language}', and skips it.")
        return None
    if more := " and ".join(scripts[1:]):
        context.tell(
            f"Much of the '{context.language}' text is in the script {more}, which is kept too. "
            f"To keep one script only, name it, as in {context.language}-{scripts[1]}."
        )
    wrong = [script for script in CHINESE_SETS if script not in scripts]
    chinese = tuple(map(_only_in, (scripts[0], *wrong))) if len(wrong) == 1 else ()
    return SideScripts(context.side, context.other_side, letters, "Latn" in scripts, chinese)


SCRIPT = Rule(
    "script",
    140,
    Measure("script_share", lambda pairs, side: side.shares(pairs), _learn, by_side=True),
    "min_script_share",
    advice="check the languages' codes and name their scripts, as in sr-Latn or zh-Hant",
    held_out=0.5,
    most_share=0.9,
)
