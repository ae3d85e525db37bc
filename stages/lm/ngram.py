"""Count and smooth the n-grams."""

from tamis.language.counting import NGramSettings, fit_ngram
from tamis.language.model import LanguageModel
from tamis.language.predictors import NGramPredictor
from tamis.pipeline.language import EncodedText
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage


def main(params: Params) -> None:
    text, settings = EncodedText.open(), params.get("lm.ngram", NGramSettings)
    tokenizer, splits = text.tokenizer, text.splits
    size = len(tokenizer.token_bytes)
    table = fit_ngram(splits["train"], splits["valid"], size, tokenizer.end, settings)
    lowercase = params.get("lm.lowercase", bool)
    text.publish("ngram", LanguageModel(NGramPredictor(table), tokenizer, lowercase))


if __name__ == "__main__":
    run_stage(main)
