"""chrF by sacreBLEU: the F-score of character n-grams (Popović 2015)."""

import sacrebleu

from tamis.evaluation.metrics.bleu import from_sacrebleu

CHRF = from_sacrebleu("chrf", "chrF", 20, lambda _: sacrebleu.CHRF(), usual_spread=0.35)
CHRF_WITH_WORDS = from_sacrebleu(
    "chrf++",
    "chrF++",
    21,
    lambda _: sacrebleu.CHRF(word_order=2),
    standing="on request",
    usual_spread=0.35,
)
