"""Read a public Marian model in the format of `transformers`, such as one of OPUS-MT."""

from pathlib import Path
from typing import Any

from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.models.folder import (
    CONFIG,
    MODEL_FILES,
    PICKLED_WEIGHTS,
    TOKENIZER_CONFIG,
    WEIGHTS,
    is_imported,
    reading,
)
from tamis.models.settings import ARCHITECTURES
from tamis.tokens import imported as tokens

UNKNOWN_LANGUAGE = "und"
MAX_SOURCE_TOKENS, TARGET_TOKENS_PER_SOURCE_TOKEN = 256, 1.5


def files_of(folder: Path) -> tuple[str, ...]:
    """All that a translator is loaded from."""
    if not is_imported(folder):
        return MODEL_FILES
    has_pickle = (folder / PICKLED_WEIGHTS).is_file() and not (folder / WEIGHTS).is_file()
    return CONFIG, PICKLED_WEIGHTS if has_pickle else WEIGHTS, *tokens.FILES


def read_imported_tokenizer(folder: Path) -> tokens.ImportedTokenizer:
    for name in (name for name in tokens.FILES if not (folder / name).is_file()):
        raise UserError(f"{folder} has no {name}. Save the model's tokenizer into it too.")
    with reading(folder / tokens.VOCABULARY):
        return tokens.ImportedTokenizer(tokens.bundled(folder))


def imported_fields(folder: Path) -> dict[str, Any]:
    """As our own config has them."""
    theirs, tokenizer = read_json(folder / CONFIG), read_imported_tokenizer(folder)
    named = read_json(path) if (path := folder / TOKENIZER_CONFIG).is_file() else {}
    architecture = "imported-" + theirs["activation_function"].replace("swish", "silu")
    unlike = {
        "two vocabularies": not theirs.get("share_encoder_decoder_embeddings", True),
        "an output layer of its own": not theirs.get("tie_word_embeddings", True),
        f"the activation {theirs['activation_function']}": architecture not in ARCHITECTURES,
        "layers of two sizes": any(
            theirs[f"encoder_{size}"] != theirs[f"decoder_{size}"]
            for size in ("attention_heads", "ffn_dim")
        ),
    }
    for what in filter(unlike.get, unlike):
        raise UserError(f"{folder} has {what}, which Tamis cannot run. Use it with `transformers`.")
    return {
        "src": named.get("source_lang") or UNKNOWN_LANGUAGE,
        "tgt": named.get("target_lang") or UNKNOWN_LANGUAGE,
        "vocab_size": len(tokenizer),
        "shape": {
            "width": theirs["d_model"],
            "heads": theirs["encoder_attention_heads"],
            "encoder_layers": theirs["encoder_layers"],
            "decoder_layers": theirs["decoder_layers"],
            "feed_forward": theirs["encoder_ffn_dim"],
            "dropout": theirs["dropout"],
            "architecture": architecture,
        },
        "max_source_tokens": min(MAX_SOURCE_TOKENS, theirs["max_position_embeddings"]),
        "target_tokens_per_source_token": TARGET_TOKENS_PER_SOURCE_TOKEN,
        "domains": tokenizer.domains,
    }
