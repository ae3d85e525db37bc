"""BLEU is computed by sacreBLEU, on detokenized text."""

import re
from collections.abc import Sequence

import sacrebleu

from tamis.errors import UserError
from tamis.evaluation.metric import Outputs
from tamis.evaluation.sacrebleu_adapter import from_sacrebleu
from tamis.text.languages import CHINESE, UNSPACED, base_language

HAN = re.compile("[\\u3400-\\u9fff]")
# These are Thai, Lao, Tibetan, Myanmar, Khmer and kana.
OTHER_UNSPACED = re.compile("[\\u0e00-\\u109f\\u1780-\\u17ff\\u3040-\\u30ff]")


def bleu_tokenizer(language: str, references: Sequence[str] = ()) -> str:
    """Return the name of the sacreBLEU tokenizer that suits this language and its references.

    The default, 13a, splits at spaces, which is of no use in a language without spaces.
    """
    base = base_language(language)
    if base in UNSPACED:
        return "zh" if base in CHINESE else "char"
    # The code may be a nonstandard one, such as cn, jp or en-zh, so the references' script decides.
    text = "".join(references)
    han_letters = len(HAN.findall(text))
    other_letters = len(OTHER_UNSPACED.findall(text))
    is_mostly_unspaced = 2 * (han_letters + other_letters) > len(text)
    if not is_mostly_unspaced:
        return "13a"
    return "zh" if other_letters < han_letters / 10 else "char"


def bleu_metric(
    language: str, references: Sequence[str], tokenizer: str = "auto"
) -> sacrebleu.BLEU:
    """Return sacreBLEU's scorer with this tokenizer. Raise a `UserError` if it cannot load."""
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
        if tokenizer.endswith("-mecab"):
            remedy = f"Run: pip install 'sacrebleu[{tokenizer.removesuffix('-mecab')}]'"
        else:
            remedy = "It is downloaded on first use: check the network."
        raise UserError(f"sacreBLEU cannot load its tokenizer {tokenizer}. {remedy}") from None


def _bleu_scorer(outputs: Outputs) -> sacrebleu.BLEU:
    return bleu_metric(outputs.language, outputs.references, outputs.bleu_tokenizer)


BLEU = from_sacrebleu(
    key="bleu", label="BLEU", rank=10, make_scorer=_bleu_scorer, usual_spread=0.45
)
