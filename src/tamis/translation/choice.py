"""Read from the params which model a run trains, and how. This needs no torch."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tamis.common.settings import Auto, Count
from tamis.models.hub import find_folder
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.tokens.settings import TokenizerSettings
from tamis.training.plan import budget
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.sizing import AUTO, AutoModel
from tamis.translation.native.config import read_config

# The stage `source` writes `most_merges` to this file. So the tokenizer is fitted again only if a
# change of the model or the budget changes that number.
MOST_MERGES = layout.TRANSLATION.stamp("most-merges")


class ModelChoice(NamedTuple):
    """This is the shape that a run trains, with its training settings."""

    shape: Shape
    settings: TrainSettings
    by_model: ModelTraining


def training_settings(params: Params) -> tuple[TrainSettings, ModelTraining]:
    """Return the section `train`, and the part of `train.by_model` for the model in use."""
    by_model = params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining)
    return params.get("train", TrainSettings), by_model


def model_preset(params: Params) -> Shape | AutoModel:
    """Return the section of `model` that `model.preset` names."""
    if params.preset_name("model") == AUTO:
        return params.get("model.auto", AutoModel)
    return params.preset("model", Shape)


def parent_folder(params: Params) -> Path | None:
    """Return the folder of the model to fine-tune, if `train.init` names one."""
    name = params.get("train.init", str | None)
    return find_folder(name, project_root()).resolve() if name else None


def model_choice(params: Params, corpus_tokens: int) -> ModelChoice:
    """Return what a run trains on a corpus with this many target tokens before any filter.

    Fine-tuning keeps the parent's shape, except that a model of Tamis's gets the preset's dropout.
    """
    settings, by_model = training_settings(params)
    shape = model_preset(params)
    if isinstance(shape, AutoModel):
        tokens = budget(settings, by_model, corpus_tokens)
        shape, by_model = shape.fitted(by_model, tokens, corpus_tokens)
    if folder := parent_folder(params):
        parent = read_config(folder, params.get("corpus.tgt", str)).shape
        shape = replace(parent, dropout=shape.dropout) if parent.design.has_presets else parent
    if shape.design.needs_low_rates:
        settings, by_model = _with_imported_rate(settings, by_model, shape.width)
    return ModelChoice(shape, settings, by_model)


def _with_imported_rate(
    settings: TrainSettings, by_model: ModelTraining, width: int
) -> tuple[TrainSettings, ModelTraining]:
    """Return settings for the classic recipe with a peak learning rate of `train.imported_rate`.

    The presets' rates are for small models from scratch, and would undo a public model's training.
    """
    # The Noam schedule peaks at `classic_rate / sqrt(width * warmup)`. This solves for that rate.
    rate = settings.imported_rate * (width * by_model.classic_warmup) ** 0.5
    return replace(settings, preset="classic", init_rate=1.0), replace(by_model, classic_rate=rate)


def most_tokens(params: Params) -> int:
    """Return the budget, or the most that it can be if it follows from the corpus."""
    tokens = params.get("train.max_tokens", Count | Auto)
    if tokens == "auto":
        return int(params.get(f"train.by_model.{params.preset_name('model')}.max_tokens", Count))
    return int(tokens)


def most_merges(params: Params) -> float:
    """Return the most BPE merges that an automatic vocabulary may have for the model and budget."""
    tokens = most_tokens(params)
    preset = model_preset(params)
    if isinstance(preset, AutoModel):
        # The corpus is not counted yet. One that is small enough to narrow the model limits the
        # merges by itself.
        tokens, _ = preset.sized_for(tokens, tokens)
        width = preset.width_for(tokens, tokens)
    else:
        width = preset.width
    return params.get("tokenizer", TokenizerSettings).most_merges(width, tokens)
