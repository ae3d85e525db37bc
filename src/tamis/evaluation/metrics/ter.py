"""TER counts the edits that turn a translation into its reference (Snover et al. 2006).

It is computed by sacreBLEU.
"""

import sacrebleu

from tamis.evaluation.metric import Outputs
from tamis.evaluation.metrics.bleu import bleu_tokenizer
from tamis.evaluation.sacrebleu_adapter import from_sacrebleu


def _ter_scorer(outputs: Outputs) -> sacrebleu.TER:
    is_unspaced = bleu_tokenizer(outputs.language, outputs.references) != "13a"
    return sacrebleu.TER(normalized=is_unspaced, asian_support=is_unspaced)


TER = from_sacrebleu(
    key="ter",
    label="TER",
    rank=25,
    make_scorer=_ter_scorer,
    usual_spread=0.5,
    higher_is_better=False,
    standing="on request",
)
