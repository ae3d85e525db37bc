"""chrF by sacreBLEU: the F-score of character n-grams (Popović 2015)."""

import sacrebleu

from tamis.evaluation.metrics.bleu import from_sacrebleu

CHRF = from_sacrebleu("chrf", "chrF", 20, lambda _: sacrebleu.CHRF())
