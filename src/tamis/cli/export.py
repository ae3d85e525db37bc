"""`tamis export`, which writes a model in the format of another program."""

import shlex
from pathlib import Path
from typing import Literal

from tamis.common.files import read_json, written_whole
from tamis.common.progress import say
from tamis.errors import UserError
from tamis.lm.arpa import arpa_lines, arpa_words
from tamis.lm.folder import ALIASES, NAMES, find_language_model, load_language_model
from tamis.lm.predictors import NGramPredictor
from tamis.models.folder import CONFIG, TAMIS_KEY, is_for_transformers, reading
from tamis.models.hub import find_folder
from tamis.translation.loading import default_search


def export_arpa(name: str, path: Path) -> None:
    """Write the n-gram model `name` to a new file in the ARPA format."""
    model = load_language_model(find_language_model(name, Path()))
    if not isinstance(model.predictor, NGramPredictor):
        raise UserError(f"Only an n-gram model can be written as ARPA, and {name} is none.")
    lines = arpa_lines(model.predictor.table, arpa_words(model.tokenizer))
    with written_whole(path) as file, file.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)
    say(f"Wrote {path}. Its words are the model's tokens, with ▁ for a space.")


def export_ctranslate2(name: str, path: Path, weights: Literal["float32", "int8"]) -> None:
    """Write the translation model `name` to a new folder for CTranslate2, with a README."""
    from tamis.common.devices import choose_device
    from tamis.experiments.reports.model_card import CTRANSLATE2_CARD
    from tamis.translation.native.exports.ctranslate2 import write_ctranslate2
    from tamis.translation.native.folder import load_model

    with written_whole(path) as place:
        write_ctranslate2(load_model(find_folder(name), choose_device("cpu")), place, weights)
        (place / "README.md").write_text(CTRANSLATE2_CARD, encoding="utf-8")
    say(f"Wrote {path}. Its README.md shows how to prepare text, without which spans are damaged.")


def export_huggingface(name: str, path: Path) -> None:
    """Write a translation or language model to a new folder for the Hub, with a model card."""
    from tamis.common.devices import choose_device
    from tamis.experiments.reports.model_card import language_model_card, translator_card
    from tamis.lm.huggingface import write_language_model
    from tamis.translation.native.exports.huggingface import write_translator
    from tamis.translation.native.folder import load_model

    source = find_language_model(name, Path()) if name in (*NAMES, *ALIASES) else find_folder(name)
    with reading(source / CONFIG):
        config = read_json(source / CONFIG)
        is_translator = "src" in config.get(TAMIS_KEY, config)
    with written_whole(path) as place:
        if is_translator:
            model = load_model(source, choose_device("cpu"))
            write_translator(model, default_search(model.config.facts), place)
        else:
            write_language_model(source, place)
        library = "transformers" if is_for_transformers(place) else "tamis"
        # The card has scores only if the project's last run made this model.
        if is_translator:
            card, has_scores = translator_card(source, model.config, library)
        else:
            card, has_scores = language_model_card(source, library)
        (place / "README.md").write_text(card, encoding="utf-8")
    upload = shlex.join(["hf", "upload", "OWNER/NAME", str(path)])
    say(f"Wrote {path}. Add a licence to its README.md, then: {upload}")
    if not has_scores:
        say("Note: this is not the model of the project's last run, so its card has no scores.")
    if library == "tamis":
        suitable = "model.preset=marian" if is_translator else "a GPT with lm.gpt.positions=learned"
        say(f"Note: Tamis loads it, but `transformers` cannot. For that, train {suitable}.")
