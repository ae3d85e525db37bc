"""Write one of Tamis's SentencePiece models as the tokenizer.json that `transformers` reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import tokenizers
from tokenizers import decoders, models, normalizers, processors

from tamis.common.files import write_json
from tamis.tokens.tokenizer import (
    BOS,
    EOS,
    ESCAPED_MARK,
    PAD,
    SPACE_MARK,
    TOKENIZER_JSON,
    UNK,
    Tokenizer,
)


def write_for_sentences(serialized: bytes, folder: Path) -> None:
    """Write a translator's tokenizer, which puts a space before each sentence and EOS after it."""
    _write(
        serialized,
        folder,
        first_normalizers=[normalizers.Replace(SPACE_MARK, ESCAPED_MARK), normalizers.Prepend(" ")],
        last_decoders=[decoders.Strip(" ", 1, 0), decoders.Replace(ESCAPED_MARK, SPACE_MARK)],
        template="$A {end}",
    )


def write_for_text(serialized: bytes, folder: Path, lowercase: bool) -> None:
    """Write a language model's tokenizer, which puts EOS before the text."""
    first_normalizers = [normalizers.Lowercase()] if lowercase else []
    _write(serialized, folder, first_normalizers, last_decoders=[], template="{end} $A")


def _write(
    serialized: bytes,
    folder: Path,
    first_normalizers: Sequence[object],
    last_decoders: Sequence[object],
    template: str,
) -> None:
    """Write tokenizer.json and its config. In `template`, $A is the text and {end} is EOS."""
    original = Tokenizer(serialized)
    pieces = [original.piece(number) for number in range(len(original))]
    special_pieces = [piece for number, piece in enumerate(pieces) if not original.is_text(number)]
    ordinary_pieces = [
        piece
        for number, piece in enumerate(pieces)
        if original.is_text(number) and not original.is_byte(number)
    ]
    ids = {piece: number for number, piece in enumerate(pieces)}
    bpe = models.BPE(ids, list(_merges(ordinary_pieces)), unk_token=pieces[UNK], byte_fallback=True)

    tokenizer = tokenizers.Tokenizer(bpe)
    tokenizer.add_special_tokens(special_pieces)
    tokenizer.normalizer = normalizers.Sequence(
        [*first_normalizers, normalizers.Replace(" ", SPACE_MARK)]
    )
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace(SPACE_MARK, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            *last_decoders,
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single=template.format(end=pieces[EOS]), special_tokens=[(pieces[EOS], EOS)]
    )
    tokenizer.save(str(folder / TOKENIZER_JSON))
    write_json(
        folder / "tokenizer_config.json",
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
            "split_special_tokens": True,  # Otherwise a text could spell out its own EOS.
            "pad_token": pieces[PAD],
            "unk_token": pieces[UNK],
            "bos_token": pieces[BOS],
            "eos_token": pieces[EOS],
        },
    )


def _merges(pieces: list[str]) -> Iterator[tuple[str, str]]:
    """Yield BPE merges, by priority, that segment a text as SentencePiece does.

    SentencePiece stores no merges. It joins any two neighbours that together make a piece of the
    vocabulary, and prefers the piece with the lowest id.
    """
    known = set(pieces)
    for piece in pieces:
        for cut in range(1, len(piece)):
            if piece[:cut] in known and piece[cut:] in known:
                yield piece[:cut], piece[cut:]
