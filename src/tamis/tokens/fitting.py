"""Fit one BPE model for both languages."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceTrainer

from tamis.common.progress import Progress
from tamis.corpus.tables import count_rows, read_sample
from tamis.errors import UserError
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import BOS, EOS, PAD, UNK, Tokenizer, domain_piece, escape

RESERVED_PIECES = 256 + len((PAD, UNK, BOS, EOS))
# SentencePiece skips longer sentences and stores its thread count, so both are fixed here.
FITTED_CHARACTERS = 1000
THREADS = 8


def fit_on_table(
    table: Path,
    settings: TokenizerSettings,
    seed: int,
    domains: Sequence[str] = (),
    most_merges: float = math.inf,
) -> Tokenizer:
    sample = read_sample(table, settings.sample_pairs, seed)
    sentences = [*sample["src"], *sample["tgt"]]
    share = sample.height / count_rows(table)
    return fit_tokenizer(sentences, settings, domains, share, most_merges)


def fit_tokenizer(
    sentences: list[str],
    settings: TokenizerSettings,
    domains: Sequence[str] = (),
    sampled_share: float = 1.0,
    most_merges: float = math.inf,
) -> Tokenizer:
    sentences = [escape(sentence[:FITTED_CHARACTERS]) for sentence in sentences]
    characters: Counter[str] = Counter()
    with Progress("Counting characters", len(sentences)) as progress:
        for start in range(0, len(sentences), 10_000):
            chunk = sentences[start : start + 10_000]
            characters.update(" ".join(chunk))
            progress.advance(len(chunk))
    alphabet = alphabet_size(characters, settings.character_coverage)
    size = settings.vocab_size
    if size == "auto":
        sample_bytes = sum(len(letter.encode()) * count for letter, count in characters.items())
        merges = min(settings.merges_for(sample_bytes / sampled_share), most_merges)
        size = auto_size(merges, alphabet, settings)
    try:
        with Progress(f"Fitting {size:,} pieces", total=None):
            model = train_pieces(
                sentences,
                model_type="bpe",
                vocab_size=size,
                character_coverage=settings.character_coverage,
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
    """A SentencePiece model that loses no text, with the same bytes on every run."""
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
    wanted = RESERVED_PIECES + alphabet + merges
    # Rounded, so that a small edit of the corpus keeps the size. Multiples of 128 suit GPUs.
    return min(settings.max_auto_size, 128 * math.ceil(wanted / 128))


def alphabet_size(characters: Counter[str], coverage: float) -> int:
    running_totals = accumulate(count for _, count in characters.most_common())
    needed = coverage * characters.total()
    return 1 + sum(total < needed for total in running_totals)
