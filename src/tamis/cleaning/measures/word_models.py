"""Scores from n-gram models of words: fluency, and nearness to a domain.

A model that has counted a sentence finds it likely, however garbled it is. So the sentences are
split in two by a hash, and each half is judged by the model of the other.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import polars as pl
from scipy.special import expit

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.noise import misorder
from tamis.common.settings import Share, only_if
from tamis.corpus.archives import texts_in
from tamis.errors import UserError
from tamis.models.ngram import Floats, NGram, Stream
from tamis.models.smoothing import Counts
from tamis.text.characters import checksums
from tamis.text.keys import sentence_key
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.tidying import tidy

# Signs are words of their own, since where a full stop stands says much about the order.
WORD = rf"[{UNSPACED_LETTERS}]|[\w--{UNSPACED_LETTERS}]+|\S"
UNKNOWN, END = 0, 1
MIN_DOMAIN_SENTENCES = 20
# Without some neutral words added, short sentences would fill both ends of the ranking by chance.
PRIOR_WORDS = 10


@dataclass(frozen=True)
class Vocabulary:
    words: pl.Series
    lowercase: bool

    @classmethod
    def of(cls, sentences: pl.Series, lowercase: bool) -> Self:
        """Words that occur once stand for the unknown ones."""
        counts = _words(sentences, lowercase).explode(empty_as_null=False).value_counts(name="n")
        return cls(counts.filter(pl.col("n") > 1).to_series().sort(), lowercase)

    @property
    def size(self) -> int:
        return END + 1 + len(self.words)

    def stream(self, sentences: pl.Series) -> Stream:
        words = _words(sentences, self.lowercase)
        lengths = words.list.len().to_numpy().astype(np.int64)
        numbers = pl.int_range(END + 1, self.size, eager=True)
        every_word = words.explode(empty_as_null=False)
        ids = every_word.replace_strict(self.words, numbers, default=UNKNOWN)
        ended = np.insert(ids.to_numpy().astype(np.int64), np.cumsum(lengths), END)
        return Stream.joined(ended, lengths + 1, marker=self.size)

    def model(self, sentences: pl.Series, order: int) -> NGram:
        return Counts(self.stream(sentences), self.size, order).kneser_ney()


def _words(sentences: pl.Series, lowercase: bool) -> pl.Series:
    return (sentences.str.to_lowercase() if lowercase else sentences).str.extract_all(WORD)


def _halves(sentences: pl.Series) -> np.ndarray:
    keys = sentences.alias("text").to_frame().select(sentence_key("text"))
    return checksums(keys.to_series()) % 2


@dataclass(frozen=True)
class ModelPair:
    """Two models for each half of the sentences: how much likelier the first finds them."""

    side: str
    vocabulary: Vocabulary
    models: list[tuple[NGram, NGram]]

    def log_ratios(self, pairs: pl.DataFrame) -> tuple[Floats, Floats]:
        """For each sentence, summed over its words and its end; and how many those are."""
        sentences = pairs[self.side]
        ratios, lengths, halves = np.zeros(pairs.height), np.ones(pairs.height), _halves(sentences)
        for half, (first, second) in enumerate(self.models):
            if (rows := halves == half).any():
                stream = self.vocabulary.stream(sentences.filter(rows))
                owners = (np.cumsum(stream.depth == 0) - 1)[stream.is_scored]
                ratios[rows] = np.bincount(owners, first.score(stream) - second.score(stream))
                lengths[rows] = np.bincount(owners)
        return ratios, lengths


def _other_halves(sample: pl.Series) -> list[pl.Series]:
    sample = sample.unique(maintain_order=True)
    return [sample.filter(_halves(sample) != half) for half in (0, 1)]


def learn_fluency(context: Context) -> ModelPair | None:
    """The sentences' own model, against one of the same sentences with their words shuffled."""
    sample, order = context.sample[context.side], context.settings.ngram_order
    if not context.settings.fluency:
        return None
    if context.sample["src"].n_unique() < context.settings.min_pairs:
        context.tell("The fluency rule is skipped: there are fewer pairs than score.min_pairs.")
        return None
    vocabulary, random = Vocabulary.of(sample, lowercase=False), np.random.default_rng(context.seed)
    models = []
    for learned in _other_halves(sample):
        garbled = pl.Series([misorder(text, random) for text in learned], dtype=pl.String)
        models.append((vocabulary.model(learned, order), vocabulary.model(garbled, order)))
    return ModelPair(context.side, vocabulary, models)


def fluency(pairs: pl.DataFrame, models: ModelPair) -> pl.Series:
    """0 is shuffled words, 0.5 no telling, 1 the language's own order."""
    return pl.Series(expit(models.log_ratios(pairs)[0]), dtype=pl.Float32)


def learn_domain(context: Context) -> ModelPair | None:
    """Moore and Lewis (2010): the domain's model, against one of as much of the corpus."""
    if (in_domain := context.in_domain) is None:
        return None
    side, order = context.settings.in_domain_side, context.settings.ngram_order
    vocabulary = Vocabulary.of(in_domain, lowercase=True)
    domain = vocabulary.model(in_domain, order)
    wanted, models = in_domain.str.len_chars().sum(), []
    for half in _other_halves(context.sample[side]):
        drawn = half.sample(fraction=1.0, shuffle=True, seed=context.seed)
        general = vocabulary.model(drawn.filter(drawn.str.len_chars().cum_sum() <= wanted), order)
        models.append((domain, general))
    return ModelPair(side, vocabulary, models)


def nearness(pairs: pl.DataFrame, models: ModelPair) -> pl.Series:
    """In nats a word: over 0 is more like the domain than like the corpus."""
    ratios, lengths = models.log_ratios(pairs)
    return pl.Series(ratios / (lengths + PRIOR_WORDS), dtype=pl.Float32)


NEARNESS = Measure("nearness", nearness, learn_domain)
WORD_ORDER = Measure("fluency", fluency, learn_fluency, by_side=True)
MinFluency = Annotated[Share, only_if("score.fluency")]
FLUENCY = Rule("fluency", 190, WORD_ORDER, "min_fluency", MinFluency, held_out=0.05)


def read_in_domain(path: Path, most: int, seed: int) -> pl.Series:
    lines = [tidy(line) for file in texts_in(path) for line in file.lines()]
    sentences = pl.Series(list(filter(None, lines)), dtype=pl.String)
    if len(sentences) < MIN_DOMAIN_SENTENCES:
        raise UserError(
            f"{path} has {len(sentences)} lines of text, and a domain is learned from at least "
            f"{MIN_DOMAIN_SENTENCES}. Give score.in_domain more, with one sentence a line."
        )
    return sentences.sample(most, seed=seed) if len(sentences) > most else sentences
