"""A translator for the Hugging Face Hub, which `transformers` loads too if it fits a class."""

from pathlib import Path

from tamis.common.files import write_json
from tamis.decoding.beam import PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.models.folder import CONFIG, TAMIS_KEY
from tamis.models.weights import write_weights
from tamis.tokens import tokenizer_json
from tamis.tokens.tokenizer import BOS, EOS, PAD, TOKENIZER
from tamis.translation.native.folder import TrainedModel, save_model, stored_config
from tamis.translation.native.marian import to_marian

MARIAN_POSITIONS = 2048


def write_translator(model: TrainedModel, search: SearchSettings, folder: Path) -> None:
    if model.config.shape.design.in_transformers:
        _write_marian(model, search, folder)
    else:
        save_model(model, folder)


def _write_marian(model: TrainedModel, search: SearchSettings, folder: Path) -> None:
    shape = model.config.shape
    tokens = {"pad_token_id": PAD, "eos_token_id": EOS, "decoder_start_token_id": BOS}
    config = {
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
        **tokens,
    }
    write_weights(folder, to_marian(model.network.state_dict(), shape), for_transformers=True)
    (folder / TOKENIZER).write_bytes(model.tokenizer.serialized)
    write_json(folder / CONFIG, config | {TAMIS_KEY: stored_config(model.config, folder)})
    generation = {
        **tokens,
        "num_beams": search.beam,
        **({"length_penalty": search.length_penalty} if search.beam > 1 else {}),
        "max_length": MARIAN_POSITIONS // 4,
        "suppress_tokens": PieceRules.of(model.tokenizer).banned,
        "begin_suppress_tokens": [EOS],
    }
    write_json(folder / "generation_config.json", generation)
    tokenizer_json.write_for_sentences(model.tokenizer.serialized, folder)
