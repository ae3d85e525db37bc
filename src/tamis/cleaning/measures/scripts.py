"""This rule drops the pairs with a side that is not written in its language's script."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from langcodes.data_dicts import LIKELY_SUBTAGS

from tamis.cleaning.identifiers import identifiable_text, identify, plain_code
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.shared_columns import prose
from tamis.text.characters import count_matching_characters
from tamis.text.keys import null_if_ascii
from tamis.text.language_labels import parse_language
from tamis.text.scripts import known_scripts, script_properties

# Unicode has one script for simplified and traditional Chinese, but each has its own national
# character set.
CHINESE_SETS = {"Hans": "gb2312", "Hant": "big5"}
# A sentence counts as written in a second script if it has over this many times as many letters of
# that script as of the language's usual script.
MAJORITY = 4
# If the language code names no script, a second script is allowed if at least this share of the
# sentences use it,
MIN_SHARE_OF_A_SCRIPT = 0.1
# or if most sentences of one file use it, and at least this many pairs of that file were surveyed.
MIN_PAIRS_APART = 20
# At most this many pairs are surveyed for a second script.
SURVEYED_PAIRS = 5000
# A name is one or two words that each have a capital.
NAME = r"^\S*\p{Lu}\S*( \S*\p{Lu}\S*)?$"
ACRONYM = r"^[\p{Lu}\d\W]{1,8}$"


def letters_in(*scripts: str) -> str | None:
    """Return a regular expression for one letter of these scripts, or None if one is unknown."""
    letters = rf"[\p{{L}}&&[{script_properties(*scripts)}]]"
    try:
        pl.Series([""]).str.contains(letters)
    except pl.exceptions.ComputeError:
        return None
    return letters


@cache
def _only_in(script: str) -> str:
    """Return a pattern for the characters that only `script` has, which is Hans or Hant."""
    ideographs = "".join(map(chr, range(0x4E00, 0xA000)))
    characters = {
        name: set(ideographs.encode(encoding, "ignore").decode(encoding))
        for name, encoding in CHINESE_SETS.items()
    }
    own_characters = characters.pop(script)
    return f"[{''.join(sorted(own_characters.difference(*characters.values())))}]"


def scripts_of(context: Context) -> list[str]:
    """Return the scripts that a side may be written in, or none if its language is unknown.

    If the language code names a script, as sr-Latn does, only that script is returned. Otherwise
    the language's usual script comes first, followed by any of its other scripts that are common in
    the corpus.
    """
    tag = parse_language(context.language)
    if tag is None or not (tag.script or tag.language in LIKELY_SUBTAGS):
        return []
    usual = tag.maximize().script or ""
    # For Chinese, a region such as zh-TW names the script too.
    is_named = tag.script or (tag.territory and usual in CHINESE_SETS)
    if is_named or not context.sample.height:
        return [usual]
    others = sorted(known_scripts(tag.language) - {usual})
    common = [other for other in others if letters_in(other) and _is_common(other, usual, context)]
    return [usual, *common]


def _is_common(script: str, usual: str, context: Context) -> bool:
    """Say whether many of this side's sampled sentences, or most of one file's, use `script`.

    `usual` is the script that the language is normally written in.
    """
    pairs = context.sample.gather_every(1 + context.sample.height // SURVEYED_PAIRS)
    texts = pairs.select(prose(context.side)).to_series()
    if {script, usual} == set(CHINESE_SETS):
        patterns = _only_in(script), _only_in(usual)
    else:
        patterns = letters_in(script) or "", letters_in(usual) or ""
    in_script, in_usual = count_matching_characters(texts, patterns).T
    is_in_script = (in_script > MAJORITY * in_usual) & (pairs["src"] != pairs["tgt"]).to_numpy()

    # Those sentences may just be in the other side's language: English is not romanised Hindi.
    other_language = plain_code(getattr(context.languages, context.other_side))
    candidates = identifiable_text(texts[np.flatnonzero(is_in_script)], min_length=0)
    in_other_language = sum(identify(text) == other_language for text in candidates)
    if 2 * in_other_language > len(candidates):
        return False

    files = (
        pairs.select("origin", is_in_script=is_in_script)
        .group_by("origin")
        .agg(pl.len(), share=pl.mean("is_in_script"))
    )
    has_a_file = (files.filter(pl.col("len") >= MIN_PAIRS_APART)["share"] > 0.5).any()
    return has_a_file or is_in_script.mean() >= MIN_SHARE_OF_A_SCRIPT


@dataclass(frozen=True)
class SideScripts:
    """An instance has the scripts that one side may use, and scores that side's sentences."""

    side: str
    other_side: str
    letters: str  # This pattern matches one letter of those scripts.
    has_latin: bool
    # If only one of simplified and traditional Chinese is allowed, this has two patterns: for the
    # characters that only the allowed one has, and for those that only the other one has.
    chinese: tuple[str, ...]

    def shares(self, pairs: pl.DataFrame) -> pl.Series:
        """Return the share of each sentence's letters that are in its language's script.

        A word in a foreign script is ignored if it has a capital, as names and acronyms do, or if
        the other side has it too. A sentence with only foreign letters gets 0. It gets 1 instead if
        it is just an acronym, or a name that is the same on both sides.
        """
        text = pl.col(f"{self.side}_prose")
        foreign_word = rf"[\p{{L}}--{self.letters}--\p{{sc=Common}}]+"
        # Where Latin letters are allowed, text that is all ASCII needs no search.
        searched = null_if_ascii(text) if self.has_latin else text
        mixed_rows = pairs.select(searched.str.contains(foreign_word)).to_series().arg_true()
        mixed = pairs.select("^.*_(prose|template)$")[mixed_rows]
        shares = np.ones(pairs.height, np.float32)
        shares[mixed_rows] = mixed.select(self._share_in_mixed_text(foreign_word)).to_series()
        if self.chinese:
            right, wrong = count_matching_characters(pairs[self.side], self.chinese).T
            # A rare character may be missing from its own national character set, so the score is
            # lowered only if the wrong characters are the majority.
            shares = np.where(wrong > right, shares * right / (right + wrong).clip(1), shares)
        return pl.Series(shares, dtype=pl.Float32)

    def _share_in_mixed_text(self, foreign_word: str) -> pl.Expr:
        """Return the expression for `shares` in a sentence that has a word of another script."""
        text = pl.col(f"{self.side}_prose")
        other = pl.col(f"{self.other_side}_prose")
        has_capital = pl.element().str.contains(r"\p{Lu}")
        common_words = text.str.extract_all(foreign_word).list.filter(~has_capital)
        of_other_side = other.str.to_lowercase().str.extract_all(foreign_word)
        foreign = common_words.list.set_difference(of_other_side).list.join("").str.len_chars()
        native = text.str.count_matches(self.letters)
        is_name = (
            text.str.contains(NAME)
            & (pl.col("src_template") == pl.col("tgt_template"))
            & ~text.str.contains(r"[.!?]$")
        )
        return (
            pl.when(native == 0)
            .then(text.str.contains(ACRONYM) | is_name)
            .otherwise(native / (native + foreign))
            .cast(pl.Float32)
        )


def _learn(context: Context) -> SideScripts | None:
    """Find the scripts that one side may use, or return None if they are not known."""
    scripts = scripts_of(context)
    letters = letters_in(*scripts) if scripts else None
    if not letters:
        context.tell(f"The script rule does not know '{context.language}', and skips it.")
        return None
    if more := " and ".join(scripts[1:]):
        context.tell(
            f"Much of the '{context.language}' text is in the script {more}, which is kept too. "
            f"To keep one script only, name it, as in {context.language}-{scripts[1]}."
        )
    chinese: tuple[str, ...] = ()
    unused_chinese = [script for script in CHINESE_SETS if script not in scripts]
    if len(unused_chinese) == 1:
        chinese = _only_in(scripts[0]), _only_in(unused_chinese[0])
    return SideScripts(context.side, context.other_side, letters, "Latn" in scripts, chinese)


SCRIPT = Rule(
    "script",
    rank=140,
    measure=Measure("script_share", lambda pairs, side: side.shares(pairs), _learn, by_side=True),
    setting="min_script_share",
    advice="check the languages' codes and name their scripts, as in sr-Latn or zh-Hant",
    held_out=0.5,
    max_share=0.9,
)
