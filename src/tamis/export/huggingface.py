"""A model folder for the Hugging Face Hub, which `transformers` loads too if the model fits it."""

from pathlib import Path

import safetensors.torch
import torch

from tamis.decoding.beam import PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.export import tokenizer_json
from tamis.language import folder as language_folder
from tamis.language.gpt2 import gpt2_config, to_gpt2
from tamis.language.model import LanguageModel
from tamis.language.neural import GptPredictor
from tamis.language.predictors import Mixture
from tamis.model_config import CONFIG, OWN_KEY, TOKENIZER, WEIGHTS, checksums_of
from tamis.model_folder import TrainedModel, save_model, stored_config
from tamis.models.marian import to_marian
from tamis.storage import write_json
from tamis.tokens.text import Pieces, write_tokenizer
from tamis.tokens.tokenizer import BOS, EOS, PAD

MARIAN_POSITIONS = 2048


def write_translator(model: TrainedModel, search: SearchSettings, folder: Path) -> None:
    if model.config.shape.is_marian:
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
    _write_weights(folder, to_marian(model.network.state_dict(), shape))
    (folder / TOKENIZER).write_bytes(model.tokenizer.serialized)
    write_json(folder / CONFIG, config | {OWN_KEY: stored_config(model.config, folder)})
    generation = {
        **tokens,
        "num_beams": search.beam,
        **({"length_penalty": search.length_penalty} if search.beam > 1 else {}),
        "max_length": MARIAN_POSITIONS // 4,
        "suppress_tokens": PieceRules.of(model.tokenizer, model.network.device).banned.tolist(),
        "begin_suppress_tokens": [EOS],
    }
    write_json(folder / "generation_config.json", generation)
    tokenizer_json.write_for_sentences(model.tokenizer.serialized, folder)


def write_language_model(source: Path, folder: Path) -> None:
    model = language_folder.load_language_model(source, "cpu")
    predictor = model.predictor
    if isinstance(predictor, Mixture):
        parts = {name: source / name for name in predictor.parts}
        language_folder.save_mixture(parts, predictor.weights, folder)
    elif isinstance(predictor, GptPredictor) and predictor.network.shape.fits_gpt2:
        _write_gpt2(model, predictor, folder)
    else:
        language_folder.save_language_model(model, folder)


def _write_gpt2(model: LanguageModel, predictor: GptPredictor, folder: Path) -> None:
    _write_weights(folder, to_gpt2(predictor.network.state_dict()))
    write_tokenizer(model.tokenizer, folder)
    own = {"format_version": language_folder.FORMAT_VERSION, "kind": "gpt"}
    own |= checksums_of(folder, WEIGHTS, model.tokenizer.FILE)
    config = {
        **gpt2_config(predictor.network),
        "bos_token_id": model.tokenizer.end,
        "eos_token_id": model.tokenizer.end,
        OWN_KEY: own | {"lowercase": model.lowercase, "stride": predictor.stride},
    }
    write_json(folder / CONFIG, config)
    if isinstance(model.tokenizer, Pieces):
        tokenizer_json.write_for_text(model.tokenizer.serialized, folder, model.lowercase)


def _write_weights(folder: Path, weights: dict[str, torch.Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(weights, {"format": "pt"}))
