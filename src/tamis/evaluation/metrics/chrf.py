"""chrF is the F-score of character n-grams (Popović 2015). It is computed by sacreBLEU."""

import sacrebleu

from tamis.evaluation.sacrebleu_adapter import from_sacrebleu

CHRF = from_sacrebleu(
    key="chrf",
    label="chrF",
    rank=20,
    make_scorer=lambda _: sacrebleu.CHRF(),
    usual_spread=0.35,
)
CHRF_WITH_WORDS = from_sacrebleu(
    key="chrf++",
    label="chrF++",
    rank=21,
    make_scorer=lambda _: sacrebleu.CHRF(word_order=2),
    usual_spread=0.35,
    standing="on request",
)
