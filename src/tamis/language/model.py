"""A language model, from text to text."""

from dataclasses import dataclass

from tamis.language.predictors import Predictor
from tamis.tokens.arrays import Indices
from tamis.tokens.text import TextTokenizer


@dataclass(frozen=True)
class LanguageModel:
    predictor: Predictor
    tokenizer: TextTokenizer
    lowercase: bool

    def as_read(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def encode(self, text: str) -> Indices:
        return self.tokenizer.encode(self.as_read(text))
