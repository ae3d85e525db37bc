"""Read a public Marian model in the format of `transformers`, such as one of OPUS-MT."""

from pathlib import Path
from typing import Any

from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.models.folder import (
    CONFIG,
    LEXICON,
    MODEL_FILES,
    PICKLED_WEIGHTS,
    TOKENIZER_CONFIG,
    WEIGHTS,
    has_lexicon,
    is_imported,
    reading,
)
from tamis.models.settings import ARCHITECTURES
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.tokens import imported as tokens

# A public model does not say how long its training pairs were, so these two are assumed.
MAX_SOURCE_TOKENS = 256
TARGET_TOKENS_PER_SOURCE_TOKEN = 1.5


def files_of(folder: Path) -> tuple[str, ...]:
    """Return the names of all files that the translator in this folder is loaded from."""
    if not is_imported(folder):
        return (*MODEL_FILES, LEXICON) if has_lexicon(folder) else MODEL_FILES
    return CONFIG, weights_name(folder), *tokens.FILES


def weights_name(folder: Path) -> str:
    """Return the name of a public model's weights file. Safetensors is preferred to a pickle."""
    if (folder / PICKLED_WEIGHTS).is_file() and not (folder / WEIGHTS).is_file():
        return PICKLED_WEIGHTS
    return WEIGHTS


def read_imported_tokenizer(folder: Path, tgt: str) -> tokens.ImportedTokenizer:
    """Return a public model's tokenizer, set to translate into `tgt` if it has several targets."""
    missing = [name for name in tokens.FILES if not (folder / name).is_file()]
    if missing:
        raise UserError(f"{folder} has no {missing[0]}. Save the model's tokenizer into it too.")
    with reading(folder / tokens.VOCABULARY):
        return tokens.ImportedTokenizer(tokens.bundled(folder, tgt))


def imported_fields(folder: Path, wanted_tgt: str | None) -> dict[str, Any]:
    """Return the fields of a `ModelConfig` for the public model in this folder.

    If the model names a group of languages, such as `roa`, that language is given as unknown. For a
    model with several target languages, `tgt` is `wanted_tgt` if the model has a piece for that
    language.
    """
    from tamis.text.language_labels import closest_label, single_language

    theirs = read_json(folder / CONFIG)
    tokenizer_config = {}
    if (folder / TOKENIZER_CONFIG).is_file():
        tokenizer_config = read_json(folder / TOKENIZER_CONFIG)
    src = single_language(tokenizer_config.get("source_lang") or "") or UNKNOWN_LANGUAGE
    tgt = single_language(tokenizer_config.get("target_lang") or "") or UNKNOWN_LANGUAGE
    tokenizer = read_imported_tokenizer(folder, tgt)
    if wanted_tgt and closest_label(wanted_tgt, tokenizer.domains):
        tgt = wanted_tgt
    architecture = "imported-" + theirs["activation_function"].replace("swish", "silu")
    if feature := _unsupported_feature(theirs, architecture):
        raise UserError(
            f"{folder} has {feature}, which Tamis cannot run. Use it with `transformers`."
        )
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


def _unsupported_feature(config: dict[str, Any], architecture: str) -> str | None:
    """Return the first thing in a Marian config that Tamis's layers cannot do, if there is any."""
    if not config.get("share_encoder_decoder_embeddings", True):
        return "two vocabularies"
    if not config.get("tie_word_embeddings", True):
        return "an output layer of its own"
    if architecture not in ARCHITECTURES:
        return f"the activation {config['activation_function']}"
    for size in ("attention_heads", "ffn_dim"):
        if config[f"encoder_{size}"] != config[f"decoder_{size}"]:
            return "layers of two sizes"
    return None
