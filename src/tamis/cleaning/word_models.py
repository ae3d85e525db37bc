"""Scores from n-gram models of words: fluency, and nearness to a domain.

A model that has counted a sentence finds it likely, however garbled it is. So the sentences are
split in two by a hash, and each half is judged by the model of the other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from tamis.cleaning.noise import misorder
from tamis.cleaning.settings import ScoreSettings
from tamis.corpus.archives import texts_in
from tamis.corpus.matching import checksums, sentence_key
from tamis.corpus.text_splits import UNSPACED
from tamis.errors import UserError
from tamis.models.ngram import Floats, NGram, Stream
from tamis.models.smoothing import Counts
from tamis.progress import say
from tamis.text import tidy

# Signs are words of their own, since where a full stop stands says much about the order.
WORD = rf"[{UNSPACED}]|[\w--{UNSPACED}]+|\S"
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
        ids = words.explode(empty_as_null=False).replace_strict(
            self.words, numbers, default=UNKNOWN
        )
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
class Contest:
    """Two models for each half of the sentences: how much likelier the first finds them."""

    vocabulary: Vocabulary
    models: list[tuple[NGram, NGram]]

    def log_ratios(self, sentences: pl.Series) -> tuple[Floats, Floats]:
        """For each sentence, summed over its words and its end; and how many those are."""
        ratios, lengths, halves = (
            np.zeros(len(sentences)),
            np.ones(len(sentences)),
            _halves(sentences),
        )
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


def learn_fluency(sample: pl.Series, order: int, seed: int) -> Contest:
    """The sentences' own model, against one of the same sentences with their words shuffled."""
    vocabulary, random = Vocabulary.of(sample, lowercase=False), np.random.default_rng(seed)

    models = []
    for learned in _other_halves(sample):
        garbled = pl.Series([misorder(own, random) for own in learned], dtype=pl.String)
        models.append((vocabulary.model(learned, order), vocabulary.model(garbled, order)))
    return Contest(vocabulary, models)


def fluency(contest: Contest, sentences: pl.Series) -> pl.Series:
    """0 is shuffled words, 0.5 no telling, 1 the language's own order."""
    return pl.Series(expit(contest.log_ratios(sentences)[0]), dtype=pl.Float32)


def learn_domain(in_domain: pl.Series, sample: pl.Series, order: int, seed: int) -> Contest:
    """Moore and Lewis (2010): the domain's model, against one of as much of the corpus."""
    vocabulary = Vocabulary.of(in_domain, lowercase=True)
    own = vocabulary.model(in_domain, order)
    wanted, general = in_domain.str.len_chars().sum(), []
    for half in _other_halves(sample):
        drawn = half.sample(fraction=1.0, shuffle=True, seed=seed)
        general.append(
            vocabulary.model(drawn.filter(drawn.str.len_chars().cum_sum() <= wanted), order)
        )
    return Contest(vocabulary, [(own, model) for model in general])


def nearness(contest: Contest, sentences: pl.Series) -> pl.Series:
    """In nats a word: over 0 is more like the domain than like the corpus."""
    ratios, lengths = contest.log_ratios(sentences)
    return pl.Series(ratios / (lengths + PRIOR_WORDS), dtype=pl.Float32)


@dataclass(frozen=True)
class WordScores:
    """Those that are turned on."""

    fluency: dict[str, Contest]  # by side
    domain: dict[str, Contest]

    @classmethod
    def learn(
        cls,
        sample: pl.DataFrame,
        in_domain: pl.Series | None,
        settings: ScoreSettings,
        seed: int,
        tell: Callable[[str], object] = say,
    ) -> Self:
        order, sides = settings.ngram_order, ("src", "tgt") if settings.fluency else ()
        if sides and sample["src"].n_unique() < settings.min_pairs:
            tell("The fluency rule is skipped: there are fewer pairs than score.min_pairs.")
            sides = ()
        side = settings.in_domain_side
        return cls(
            {side: learn_fluency(sample[side], order, seed) for side in sides},
            {} if in_domain is None else {side: learn_domain(in_domain, sample[side], order, seed)},
        )

    def of(self, pairs: pl.DataFrame) -> dict[str, pl.Series | pl.Expr]:
        scores: dict[str, pl.Series | pl.Expr]
        scores = dict.fromkeys(("src_fluency", "tgt_fluency", "nearness"), pl.lit(None, pl.Float32))
        for side, contest in self.fluency.items():
            scores[f"{side}_fluency"] = fluency(contest, pairs[side])
        for side, contest in self.domain.items():
            scores["nearness"] = nearness(contest, pairs[side])
        return scores


def read_in_domain(path: Path, most: int, seed: int) -> pl.Series:
    lines = [tidy(line) for file in texts_in(path) for line in file.lines()]
    sentences = pl.Series(list(filter(None, lines)), dtype=pl.String)
    if len(sentences) < MIN_DOMAIN_SENTENCES:
        raise UserError(
            f"{path} has {len(sentences)} lines of text, and a domain is learned from at least "
            f"{MIN_DOMAIN_SENTENCES}. Give score.in_domain more, with one sentence a line."
        )
    return sentences.sample(most, seed=seed) if len(sentences) > most else sentences
