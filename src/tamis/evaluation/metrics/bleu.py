"""BLEU by sacreBLEU, on detokenized text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sacrebleu

from tamis.errors import UserError
from tamis.evaluation.metric import Floats, Metric, Outputs
from tamis.text.languages import CHINESE, UNSPACED, base_language

HAN = re.compile("[\\u3400-\\u9fff]")
# Thai, Lao, Tibetan, Myanmar, Khmer and kana.
OTHER_UNSPACED = re.compile("[\\u0e00-\\u109f\\u1780-\\u17ff\\u3040-\\u30ff]")


def bleu_tokenizer(language: str, references: Sequence[str] = ()) -> str:
    """sacreBLEU's default splits at spaces, which says nothing of a language without them."""
    base = base_language(language)
    if base in UNSPACED:
        return "zh" if base in CHINESE else "char"
    # People also write cn, jp or en-zh, so the text has the last word.
    text = "".join(references)
    han, others = len(HAN.findall(text)), len(OTHER_UNSPACED.findall(text))
    if 2 * (han + others) <= len(text):
        return "13a"
    return "zh" if others < han / 10 else "char"


def bleu_metric(
    language: str, references: Sequence[str], tokenizer: str = "auto"
) -> sacrebleu.BLEU:
    if tokenizer == "auto":
        tokenizer = bleu_tokenizer(language, references)
    if tokenizer not in sacrebleu.BLEU.TOKENIZERS:
        raise UserError(
            f"sacreBLEU has no tokenizer {tokenizer}. Set evaluate.bleu_tokenizer (--tokenize) to "
            f"auto or one of {', '.join(sacrebleu.BLEU.TOKENIZERS)}."
        )
    try:
        # `force` only silences a warning about translations that end in " ."
        return sacrebleu.BLEU(tokenize=tokenizer, force=True)
    except (RuntimeError, OSError, ImportError, SystemExit):
        extra = tokenizer.removesuffix("-mecab")
        remedy = f"Run: pip install 'sacrebleu[{extra}]'"
        if extra == tokenizer:
            remedy = "It is downloaded on first use: check the network."
        raise UserError(f"sacreBLEU cannot load its tokenizer {tokenizer}. {remedy}") from None


def from_sacrebleu(
    key: str, label: str, rank: int, make: Callable[[Outputs], Any], **fields: Any
) -> Metric:
    """sacreBLEU's own significance tests use the same two private methods."""

    def count(outputs: Outputs) -> Floats:
        statistics = make(outputs)._extract_corpus_statistics
        return np.array(
            statistics(outputs.translations, [outputs.references, *outputs.more_references]), float
        )

    def signature(outputs: Outputs) -> str:
        metric = make(outputs)
        metric.num_refs = 1 + len(outputs.more_references)
        return str(metric.get_signature())

    plain = make(Outputs((), (), (), "en"))

    def of_totals(totals: list[float]) -> float:
        return plain._compute_score_from_stats(totals).score

    return replace(Metric(key, label, rank, 2, True, count, of_totals, signature), **fields)


BLEU = from_sacrebleu(
    "bleu",
    "BLEU",
    10,
    lambda of: bleu_metric(of.language, of.references, of.bleu_tokenizer),
    usual_spread=0.45,
)
