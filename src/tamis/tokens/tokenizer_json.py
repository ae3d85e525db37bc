"""A SentencePiece model of ours, as the tokenizer.json that `transformers` reads."""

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
    """As a translator reads: with a space before each sentence, and EOS after it."""
    before = [normalizers.Replace(SPACE_MARK, ESCAPED_MARK), normalizers.Prepend(" ")]
    after = [decoders.Strip(" ", 1, 0), decoders.Replace(ESCAPED_MARK, SPACE_MARK)]
    _write(serialized, folder, before, after, "$A {end}")


def write_for_text(serialized: bytes, folder: Path, lowercase: bool) -> None:
    """As a language model reads: with EOS before the text."""
    _write(serialized, folder, [normalizers.Lowercase()] * lowercase, [], "{end} $A")


def _write(
    serialized: bytes,
    folder: Path,
    before: Sequence[object],
    after: Sequence[object],
    template: str,
) -> None:
    pieces = Tokenizer(serialized)
    names = [pieces.piece(number) for number in range(len(pieces))]
    special = [n for n in range(len(names)) if not pieces.is_text(n)]
    plain = [name for n, name in enumerate(names) if n not in special and not pieces.is_byte(n)]
    numbers = {name: number for number, name in enumerate(names)}
    bpe = models.BPE(numbers, list(_merges(plain)), unk_token=names[UNK], byte_fallback=True)
    tokenizer = tokenizers.Tokenizer(bpe)
    tokenizer.add_special_tokens([names[number] for number in special])
    tokenizer.normalizer = normalizers.Sequence([*before, normalizers.Replace(" ", SPACE_MARK)])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace(SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse(), *after]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single=template.format(end=names[EOS]), special_tokens=[(names[EOS], EOS)]
    )
    tokenizer.save(str(folder / TOKENIZER_JSON))
    roles = {"pad_token": PAD, "unk_token": UNK, "bos_token": BOS, "eos_token": EOS}
    write_json(
        folder / "tokenizer_config.json",
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
            "split_special_tokens": True,  # or a text could spell out its own end
            **{role: names[number] for role, number in roles.items()},
        },
    )


def _merges(pieces: list[str]) -> Iterator[tuple[str, str]]:
    """SentencePiece joins any two neighbours that make a piece, the earliest piece first."""
    known = set(pieces)
    for piece in pieces:
        for cut in range(1, len(piece)):
            if piece[:cut] in known and piece[cut:] in known:
                yield piece[:cut], piece[cut:]
