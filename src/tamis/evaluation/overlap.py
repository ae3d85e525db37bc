"""BLEU and chrF by sacreBLEU, on detokenized text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu import BLEU, CHRF

from tamis.errors import UserError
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


def bleu_metric(language: str, references: Sequence[str], tokenizer: str = "auto") -> BLEU:
    if tokenizer == "auto":
        tokenizer = bleu_tokenizer(language, references)
    if tokenizer not in BLEU.TOKENIZERS:
        raise UserError(
            f"sacreBLEU has no tokenizer {tokenizer}. Set evaluate.bleu_tokenizer (--tokenize) to "
            f"auto or one of {', '.join(BLEU.TOKENIZERS)}."
        )
    try:
        # `force` only silences a warning about translations that end in " ."
        return BLEU(tokenize=tokenizer, force=True)
    except (RuntimeError, OSError, ImportError, SystemExit):
        extra = tokenizer.removesuffix("-mecab")
        remedy = f"Run: pip install 'sacrebleu[{extra}]'"
        if extra == tokenizer:
            remedy = "It is downloaded on first use: check the network."
        raise UserError(f"sacreBLEU cannot load its tokenizer {tokenizer}. {remedy}") from None


def bleu(
    translations: Sequence[str], references: Sequence[str], language: str, tokenizer: str = "auto"
) -> Score:
    return _score(bleu_metric(language, references, tokenizer), translations, references)


def chrf(translations: Sequence[str], references: Sequence[str]) -> Score:
    return _score(CHRF(), translations, references)


def _score(metric: BLEU | CHRF, translations: Sequence[str], references: Sequence[str]) -> Score:
    # sacreBLEU would score the shorter list and say nothing.
    if len(translations) != len(references):
        raise ValueError(f"{len(translations)} translations for {len(references)} references")
    return Score(metric.corpus_score(translations, [references]).score, str(metric.get_signature()))
