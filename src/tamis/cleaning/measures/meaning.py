"""Whether two sides mean the same: from 0 (unrelated) to 1."""

from tamis.cleaning.meaning.scorer import learn_meaning
from tamis.cleaning.measure import Measure, Rule

MEANING = Rule(
    "meaning",
    180,
    Measure("meaning", lambda pairs, scorer: scorer.score(pairs), learn_meaning),
    "min_meaning",
    advice="check that the sides line up",
    held_out=0.2,
)
