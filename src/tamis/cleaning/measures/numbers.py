"""This rule drops the pairs whose numbers differ.

No grammar can read every language's numbers: Swahili counts the hours from dawn, and Thai counts
the years from another era. So the rule learns from the corpus where the comparison fails. A *cue*
is a word next to a number, or the number's shape, such as 00:00. If the numbers disagree in many of
the pairs with some cue, but in few other pairs, the comparison must be misreading them. Pairs with
that cue are then not judged.
"""

from dataclasses import dataclass

import polars as pl
from scipy.special import bdtrc

from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.cleaning.shared_columns import is_multiplied, with_columns_of_sides, with_lone_numbers
from tamis.text.keys import has_digits
from tamis.text.languages import UNSPACED_LETTERS, Languages

# The cues are learned from at most this many pairs with numbers.
STUDIED_PAIRS = 10_000
# A cue is misread if at least this share and this number of its pairs disagree,
MISREAD_SHARE = 0.4
MIN_MISREAD_PAIRS = 3
# and if the probability that so many disagree by chance is below this.
MAX_CHANCE = 0.002
# If more than this share of the other pairs disagree too, the corpus is just noisy, and the cue
# excuses nothing.
MAX_USUAL_SHARE = 0.15
# A cue in more than this share of the pairs is no special way of writing numbers, and excuses
# nothing.
MAX_CUE_SHARE = 0.5
# The multiplier words, such as "million", are taken to be all known if at least this many pairs
# have one, and at most this share of those pairs match only by guessing at an unknown word.
MIN_MULTIPLIED_PAIRS = 20
MAX_GUESSED_SHARE = 0.03

# Only the few letters of a word that are next to the number are used, so that the word's inflected
# forms tend to give one cue.
_STEM = rf"[{UNSPACED_LETTERS}]|[\p{{L}}\p{{M}}]{{1,5}}"
_WORD_AFTER = rf"\d[\s-]?(?:{_STEM})"
_WORD_BEFORE = rf"(?:{_STEM})\.?\s?\d"
_SHAPE = r"\d+(?:[.,:/]\d+)*"

# A lone number has no match on the other side. It may just be spelled out there, so it counts as a
# mismatch only if the other side has a lone number too.
_LONE_NUMBERS = pl.min_horizontal("src_lone_numbers", "tgt_lone_numbers")


@dataclass(frozen=True)
class NumberHabits:
    """This holds what a corpus has shown about where its numbers can be compared reliably."""

    misread_cues: list[str]
    # If this is true, a match that needs an unknown multiplier word counts as a mismatch.
    knows_multipliers: bool

    def mismatch(self, pairs: pl.DataFrame) -> pl.Series:
        """Return each pair's count of differing numbers, as a share from 0 to 1.

        The count is divided by the count of all numbers on the side that has fewer.
        """
        differing = _LONE_NUMBERS
        if self.knows_multipliers:
            differing += pl.col("guessed_numbers")
        shares = pairs.select((differing / pl.col("fewer_numbers").clip(1)).clip(0, 1)).to_series()
        # A number that keeps its value but changes its unit was read correctly on both sides, so no
        # cue excuses that mismatch.
        rows = ((shares > 0) & (pairs["relabelled_numbers"] == 0)).arg_true()
        cues = pairs.select("src_prose", "tgt_prose")[rows].select(_cues()).to_series()
        is_misread = cues.list.eval(pl.element().is_in(self.misread_cues)).list.any()
        return shares.scatter(rows.filter(is_misread), 0)


def _cues() -> pl.Expr:
    """Return each pair's different cues, with a 0 for every digit."""
    cues = (
        pl.col(f"{side}_prose")
        .str.to_lowercase()
        .str.replace_all(r"\d", "0")
        .str.extract_all(pattern)
        .list.eval(f"{side} " + pl.element())
        for side in SIDES
        for pattern in (_WORD_AFTER, _WORD_BEFORE, _SHAPE)
    )
    return pl.concat_list(cues).list.unique().alias("cue")


def learn_habits(context: Context) -> NumberHabits:
    """Compare the numbers in the sample's pairs, and return where that comparison fails."""
    pairs = context.sample.select(SIDES)
    pairs = pairs.filter(pl.all_horizontal(has_digits(pl.col(side)) for side in SIDES))
    pairs = pairs.gather_every(1 + pairs.height // STUDIED_PAIRS)
    # Sentences that differ only in their numbers count once, so that one faulty sentence pattern
    # with a thousand instances is only one piece of evidence.
    pairs = with_columns_of_sides(pairs, "prose", "template")
    pairs = pairs.filter(pl.col("src_template").is_first_distinct())
    pairs = with_lone_numbers(pairs, context.languages).with_columns(differs=_LONE_NUMBERS > 0)
    return NumberHabits(_misread_cues(pairs), _knows_multipliers(pairs, context.languages))


def _misread_cues(pairs: pl.DataFrame) -> list[str]:
    """Return the cues whose pairs disagree far more often than the others, by a binomial test."""
    by_cue = (
        pairs.select(_cues(), "differs")
        .explode("cue", empty_as_null=False)
        .group_by("cue")
        .agg(pairs=pl.len(), differing=pl.col("differs").sum())
        .filter(pl.col("pairs") <= MAX_CUE_SHARE * pairs.height)
        .filter(pl.col("differing") >= MIN_MISREAD_PAIRS)
        .filter(pl.col("differing") >= MISREAD_SHARE * pl.col("pairs"))
    )
    with_cue = by_cue["pairs"].cast(pl.Int64).to_numpy()
    differing = by_cue["differing"].cast(pl.Int64).to_numpy()
    # Add-one smoothing keeps a handful of other pairs from looking faultless.
    usual_share = (pairs["differs"].sum() - differing + 1) / (pairs.height - with_cue + 2)
    chance = bdtrc(differing - 1, with_cue, usual_share)
    is_misread = (chance < MAX_CHANCE) & (usual_share <= MAX_USUAL_SHARE)
    return sorted(by_cue["cue"].filter(is_misread))


def _knows_multipliers(pairs: pl.DataFrame, languages: Languages) -> bool:
    """Say whether all multiplier words of the corpus, such as "million", seem to be known.

    That is so if enough pairs have a multiplier, and hardly any of those pairs match only by
    guessing at an unknown word.
    """
    has_multiplier = pl.any_horizontal(
        is_multiplied(f"{side}_prose", getattr(languages, side)) for side in SIDES
    )
    multiplied = pairs.filter(has_multiplier)
    guessed = (multiplied["guessed_numbers"] > 0).to_numpy().sum()
    return multiplied.height >= max(MIN_MULTIPLIED_PAIRS, guessed / MAX_GUESSED_SHARE)


NUMBERS = Rule(
    "numbers",
    rank=160,
    measure=Measure("number_mismatch", lambda pairs, habits: habits.mismatch(pairs), learn_habits),
    setting="max_number_mismatch",
    held_out=0,
)
