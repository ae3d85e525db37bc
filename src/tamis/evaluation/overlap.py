"""BLEU and chrF by sacreBLEU, on detokenized text."""

from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu import BLEU, CHRF

from tamis.text import CHINESE, UNSPACED, base_language


@dataclass(frozen=True)
class Score:
    value: float
    signature: str


def bleu_tokenizer(language: str) -> str:
    """sacreBLEU's default splits at spaces, which says nothing of a language without them."""
    base = base_language(language)
    if base in CHINESE:
        return "zh"
    return "char" if base in UNSPACED else "13a"


def bleu(translations: Sequence[str], references: Sequence[str], language: str) -> Score:
    return _score(BLEU(tokenize=bleu_tokenizer(language)), translations, references)


def chrf(translations: Sequence[str], references: Sequence[str]) -> Score:
    return _score(CHRF(), translations, references)


def _score(metric: BLEU | CHRF, translations: Sequence[str], references: Sequence[str]) -> Score:
    # sacreBLEU would score the shorter list and say nothing.
    if len(translations) != len(references):
        raise ValueError(f"{len(translations)} translations for {len(references)} references")
    return Score(metric.corpus_score(translations, [references]).score, str(metric.get_signature()))
