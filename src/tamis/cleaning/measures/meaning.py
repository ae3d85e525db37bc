"""This rule drops the pairs whose sides do not mean the same.

The score runs from 0 (unrelated) to 1 (a sure translation). `cleaning/meaning/` computes it.
"""

from tamis.cleaning.meaning.scorer import learn_meaning
from tamis.cleaning.measure import Measure, Rule

MEANING = Rule(
    "meaning",
    rank=180,
    measure=Measure("meaning", lambda pairs, scorer: scorer.score(pairs), learn_meaning),
    setting="min_meaning",
    advice="check that the sides line up",
    held_out=0.2,
)
