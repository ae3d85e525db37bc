"""Export a language model as a folder for the Hugging Face Hub."""

from pathlib import Path

from tamis.common.files import write_json
from tamis.lm.folder import load_language_model, save_language_model, save_mixture
from tamis.lm.gpt2 import gpt2_config, to_gpt2
from tamis.lm.model import FORMAT_VERSION, LanguageModel
from tamis.lm.neural import GptPredictor
from tamis.lm.predictors import Mixture
from tamis.lm.tokenizer import Pieces, write_tokenizer
from tamis.models.folder import CONFIG, TAMIS_KEY, WEIGHTS
from tamis.models.weights import checksums_of, write_weights
from tamis.tokens import tokenizer_json


def write_language_model(source: Path, folder: Path) -> None:
    """Export the model in `source` to `folder`.

    A GPT with GPT-2's architecture is written so that `transformers` loads it too. Any other model
    keeps our own format.
    """
    model = load_language_model(source, "cpu")
    predictor = model.predictor
    if isinstance(predictor, Mixture):
        parts = {name: source / name for name in predictor.parts}
        save_mixture(parts, predictor.weights, folder)
    elif isinstance(predictor, GptPredictor) and predictor.network.shape.fits_gpt2:
        _write_gpt2(model, predictor, folder)
    else:
        save_language_model(model, folder)


def _write_gpt2(model: LanguageModel, predictor: GptPredictor, folder: Path) -> None:
    """Write a GPT in the format of `transformers`, with our own settings under one key."""
    write_weights(folder, to_gpt2(predictor.network.state_dict()), for_transformers=True)
    write_tokenizer(model.tokenizer, folder)
    our_fields = {
        "format_version": FORMAT_VERSION,
        "kind": "gpt",
        **checksums_of(folder, WEIGHTS, model.tokenizer.FILE),
        "lowercase": model.lowercase,
        "stride": predictor.stride,
    }
    config = {
        **gpt2_config(predictor.network),
        "bos_token_id": model.tokenizer.end,
        "eos_token_id": model.tokenizer.end,
        TAMIS_KEY: our_fields,
    }
    write_json(folder / CONFIG, config)
    if isinstance(model.tokenizer, Pieces):
        tokenizer_json.write_for_text(model.tokenizer.serialized, folder, model.lowercase)
