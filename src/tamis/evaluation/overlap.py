"""BLEU and chrF by sacreBLEU, on detokenized text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu import BLEU, CHRF

from tamis.text import CHINESE, UNSPACED, base_language

HAN = re.compile("[\\u3400-\\u9fff]")
# Thai, Lao, Tibetan, Myanmar, Khmer and kana.
OTHER_UNSPACED = re.compile("[\\u0e00-\\u109f\\u1780-\\u17ff\\u3040-\\u30ff]")


@dataclass(frozen=True)
class Score:
    value: float
    signature: str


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


def bleu_metric(language: str, references: Sequence[str]) -> BLEU:
    # `force` only silences a warning about translations that end in " ."
    return BLEU(tokenize=bleu_tokenizer(language, references), force=True)


def bleu(translations: Sequence[str], references: Sequence[str], language: str) -> Score:
    return _score(bleu_metric(language, references), translations, references)


def chrf(translations: Sequence[str], references: Sequence[str]) -> Score:
    return _score(CHRF(), translations, references)


def _score(metric: BLEU | CHRF, translations: Sequence[str], references: Sequence[str]) -> Score:
    # sacreBLEU would score the shorter list and say nothing.
    if len(translations) != len(references):
        raise ValueError(f"{len(translations)} translations for {len(references)} references")
    return Score(metric.corpus_score(translations, [references]).score, str(metric.get_signature()))
