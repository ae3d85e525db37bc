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
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.tokens import imported as tokens

MAX_SOURCE_TOKENS, TARGET_TOKENS_PER_SOURCE_TOKEN = 256, 1.5


def files_of(folder: Path) -> tuple[str, ...]:
    """All that a translator is loaded from."""
    if not is_imported(folder):
        return MODEL_FILES
    has_pickle = (folder / PICKLED_WEIGHTS).is_file() and not (folder / WEIGHTS).is_file()
    return CONFIG, PICKLED_WEIGHTS if has_pickle else WEIGHTS, *tokens.FILES


def read_imported_tokenizer(folder: Path, tgt: str) -> tokens.ImportedTokenizer:
    for name in (name for name in tokens.FILES if not (folder / name).is_file()):
        raise UserError(f"{folder} has no {name}. Save the model's tokenizer into it too.")
    with reading(folder / tokens.VOCABULARY):
        return tokens.ImportedTokenizer(tokens.bundled(folder, tgt))


def imported_fields(folder: Path, wanted_tgt: str | None) -> dict[str, Any]:
    """Return the model's facts as our own config has them.

    A group of languages, such as `roa`, becomes the unknown language. A model of several target
    languages becomes one that translates into `wanted_tgt`, if it has a piece for that.
    """
    from tamis.text.language_labels import closest_label, single_language

    theirs = read_json(folder / CONFIG)
    named = read_json(path) if (path := folder / TOKENIZER_CONFIG).is_file() else {}
    src, tgt = (
        single_language(named.get(key) or "") or UNKNOWN_LANGUAGE
        for key in ("source_lang", "target_lang")
    )
    tokenizer = read_imported_tokenizer(folder, tgt)
    if wanted_tgt and closest_label(wanted_tgt, tokenizer.domains):
        tgt = wanted_tgt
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
        "src": src,
        "tgt": tgt,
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
