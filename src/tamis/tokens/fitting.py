"""Fit one BPE model for both languages."""

import io
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sentencepiece import SentencePieceTrainer

from tamis.common.progress import Progress
from tamis.corpus.shards import read_sample
from tamis.corpus.tables import count_rows
from tamis.errors import UserError
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import BOS, EOS, PAD, STAND_INS, UNK, Tokenizer, domain_piece, escape

# Every vocabulary has the 256 bytes, the special pieces, and the stand-ins, which are the reserved
# characters that replace placeholders and tags.
RESERVED_PIECES = 256 + len((PAD, UNK, BOS, EOS)) + sum(map(len, STAND_INS.values()))
# Sentences are cut to `FITTED_CHARACTERS`, since SentencePiece would skip very long ones. The
# thread count is fixed because SentencePiece stores it in the model, whose bytes must not depend on
# the machine.
FITTED_CHARACTERS = 1000
THREADS = 8
# From each of these code points on, a character takes one more byte in UTF-8.
FIRST_OF_EACH_UTF8_SIZE = (0, 0x80, 0x800, 0x10000)
# An automatic vocabulary size is rounded up to a multiple of this, so that a small edit of the
# corpus does not change the size. Multiples of 128 also suit GPUs.
SIZE_MULTIPLE = 128
# Characters are counted in this many texts at a time, which bounds the memory.
COUNTED_TEXTS = 10_000


def fit_on_table(
    table: Path,
    settings: TokenizerSettings,
    seed: int,
    domains: Sequence[str] = (),
    most_merges: float = math.inf,
    prepare: Callable[[pl.DataFrame], pl.DataFrame] = lambda pairs: pairs,
) -> Tokenizer:
    """Fit a tokenizer on both sides of a seeded sample of a table of pairs.

    `prepare` may change the sampled pairs first.
    """
    sample = prepare(read_sample(table, settings.sample_pairs, seed))
    sentences = sample["src"].to_list() + sample["tgt"].to_list()
    sampled_share = sample.height / count_rows(table)
    return fit_tokenizer(sentences, settings, domains, sampled_share, most_merges)


def fit_tokenizer(
    sentences: list[str],
    settings: TokenizerSettings,
    domains: Sequence[str] = (),
    sampled_share: float = 1.0,
    most_merges: float = math.inf,
) -> Tokenizer:
    """Fit a BPE tokenizer on these sentences, with a control piece for each domain.

    If `vocab_size` is `auto`, the number of merges grows with the size of the whole corpus, up to
    about `most_merges`. The sentences may be a sample of that corpus, and `sampled_share` says what
    fraction of it they are.
    """
    sentences = [escape(sentence[:FITTED_CHARACTERS]) for sentence in sentences]
    characters = count_characters(sentences)
    characters[ord(" ")] += len(sentences)  # SentencePiece puts a space before each sentence.
    alphabet = alphabet_size(characters, settings.character_coverage)
    size = settings.vocab_size
    if size == "auto":
        sample_bytes = sum(characters[first:].sum() for first in FIRST_OF_EACH_UTF8_SIZE)
        merges = min(settings.merges_for(sample_bytes / sampled_share), most_merges)
        size = auto_size(merges, alphabet, settings)
    try:
        with Progress(f"Fitting {size:,} pieces", total=None):
            model = train_pieces(
                sentences,
                model_type="bpe",
                vocab_size=size,
                character_coverage=settings.character_coverage,
                user_defined_symbols=list("".join(STAND_INS.values())),
                control_symbols=[domain_piece(domain) for domain in domains],
            )
    except RuntimeError as error:
        if "smaller than required_chars" not in str(error):
            raise
        raise UserError(
            f"{size:,} pieces cannot hold this corpus's {alphabet:,} characters and the "
            f"{RESERVED_PIECES} reserved pieces. Raise tokenizer.vocab_size, or set it to auto."
        ) from None
    return Tokenizer(model)


def train_pieces(sentences: list[str], **options: Any) -> bytes:
    """Return a serialized SentencePiece model that loses no text, and is the same on every run."""
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        hard_vocab_limit=False,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=4 * FITTED_CHARACTERS,
        pad_id=PAD,
        unk_id=UNK,
        bos_id=BOS,
        eos_id=EOS,
        num_threads=THREADS,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def auto_size(merges: float, alphabet: int, settings: TokenizerSettings) -> int:
    """Return a vocabulary size that has room for the reserved pieces, the alphabet and merges."""
    wanted = RESERVED_PIECES + alphabet + merges
    return min(settings.max_auto_size, SIZE_MULTIPLE * math.ceil(wanted / SIZE_MULTIPLE))


def count_characters(texts: Sequence[str]) -> NDArray[np.int64]:
    """Return how often each character occurs in the texts, in an array indexed by code point."""
    totals = np.zeros(sys.maxunicode + 1, np.int64)
    for start in range(0, len(texts), COUNTED_TEXTS):
        joined = "".join(texts[start : start + COUNTED_TEXTS])
        counts = np.bincount(np.frombuffer(joined.encode("utf-32-le"), "<u4"))
        totals[: len(counts)] += counts
    return totals


def alphabet_size(counts: NDArray[np.int64], coverage: float) -> int:
    """Return how many of the most frequent characters make up the share `coverage` of the text."""
    running_totals = np.sort(counts[counts > 0])[::-1].cumsum()
    return 1 + int((running_totals < coverage * counts.sum()).sum())
