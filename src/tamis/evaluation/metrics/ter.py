"""TER by sacreBLEU: the edits that turn a translation into its reference (Snover et al. 2006)."""

import sacrebleu

from tamis.evaluation.metric import Outputs
from tamis.evaluation.metrics.bleu import bleu_tokenizer, from_sacrebleu


def _ter(outputs: Outputs) -> sacrebleu.TER:
    is_unspaced = bleu_tokenizer(outputs.language, outputs.references) != "13a"
    return sacrebleu.TER(normalized=is_unspaced, asian_support=is_unspaced)


TER = from_sacrebleu(
    "ter", "TER", 25, _ter, higher_is_better=False, standing="on request", usual_spread=0.5
)
