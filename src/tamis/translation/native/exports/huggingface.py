"""Export a translator for the Hugging Face Hub, if possible in the format of `transformers`."""

from pathlib import Path

from tamis.common.files import write_json
from tamis.decoding.decoder import PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.models.folder import CONFIG, TAMIS_KEY
from tamis.models.weights import write_weights
from tamis.tokens import tokenizer_json
from tamis.tokens.tokenizer import BOS, EOS, PAD
from tamis.translation.native.folder import TrainedModel, save_beside_weights, save_model
from tamis.translation.native.marian import to_marian

# This is the size of the table of positions that `transformers` makes for the model.
MARIAN_POSITIONS = 2048
SPECIAL_TOKENS = {"pad_token_id": PAD, "eos_token_id": EOS, "decoder_start_token_id": BOS}


def write_translator(model: TrainedModel, search: SearchSettings, folder: Path) -> None:
    """Write the model as a `MarianMTModel` if its architecture allows, else in Tamis's format."""
    if model.config.shape.design.in_transformers:
        _write_marian(model, search, folder)
    else:
        save_model(model, folder)


def _write_marian(model: TrainedModel, search: SearchSettings, folder: Path) -> None:
    """Write the files that `transformers` loads. Tamis's own config goes under `TAMIS_KEY`."""
    weights = to_marian(model.network.state_dict(), model.config.shape)
    write_weights(folder, weights, for_transformers=True)
    our_config = save_beside_weights(model, folder)
    write_json(folder / CONFIG, _marian_config(model) | {TAMIS_KEY: our_config})
    write_json(folder / "generation_config.json", _generation_config(model, search))
    tokenizer_json.write_for_sentences(model.tokenizer.serialized, folder)


def _marian_config(model: TrainedModel) -> dict[str, object]:
    shape = model.config.shape
    return {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "vocab_size": model.config.vocab_size,
        "d_model": shape.width,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        "encoder_attention_heads": shape.heads,
        "decoder_attention_heads": shape.heads,
        "encoder_ffn_dim": shape.feed_forward,
        "decoder_ffn_dim": shape.feed_forward,
        "dropout": shape.dropout,
        "activation_function": "relu",
        "scale_embedding": True,
        "max_position_embeddings": MARIAN_POSITIONS,
        "forced_eos_token_id": None,
        **SPECIAL_TOKENS,
    }


def _generation_config(model: TrainedModel, search: SearchSettings) -> dict[str, object]:
    """Return the settings with which `generate` in `transformers` searches as Tamis does."""
    config: dict[str, object] = {**SPECIAL_TOKENS, "num_beams": search.beam}
    if search.beam > 1:
        config["length_penalty"] = search.length_penalty
    config["max_length"] = MARIAN_POSITIONS // 4
    config["suppress_tokens"] = PieceRules.of(model.tokenizer).banned
    config["begin_suppress_tokens"] = [EOS]
    return config
