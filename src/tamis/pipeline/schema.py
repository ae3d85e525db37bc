"""Check the whole of params.yaml, before any stage does any work."""

from dataclasses import asdict, replace

from tamis.bounds import Count, DeviceName, Seed
from tamis.cleaning.settings import (
    AuditSettings,
    NoiseSettings,
    ScoreSettings,
    Selection,
    Thresholds,
)
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings, FilesSource, HubSource
from tamis.corpus.texts import TEXT_SOURCE_KINDS, TextCorpusSettings, TextFiles
from tamis.decoding.settings import SamplingSettings, SearchSettings
from tamis.language.counting import NGramSettings
from tamis.model_config import read_config
from tamis.models.settings import GptDesign, GptSize, NeuralNGramShape, Shape
from tamis.pipeline.params import Params
from tamis.pipeline.translation_inputs import parent_folder, parent_model
from tamis.progress import say
from tamis.tokens.settings import Sweep, TextTokenizerSettings, TokenizerSettings
from tamis.training.settings import GptTraining, LanguageTraining, ModelTraining, TrainSettings


def validate(params: Params, for_language_models: bool = False) -> None:
    """Every key and value is checked. That the files are named is checked for one pipeline."""
    params.get("seed", Seed)
    params.get("device", DeviceName)
    params.get("corpus", CorpusSettings)
    for name, kind in SOURCE_KINDS.items():
        params.get(f"corpus.{name}", kind)
    params.get("audit", AuditSettings)
    params.get("noise", NoiseSettings)
    params.get("score", ScoreSettings)
    params.get("filter", Selection)
    for name in params.presets("filter"):
        params.get(f"filter.{name}", Thresholds)
    params.preset_name("filter")
    params.get("tokenizer", TokenizerSettings)
    for name in params.presets("model"):
        params.get(f"model.{name}", Shape)
        params.get(f"train.by_model.{name}", ModelTraining)
    params.preset_name("model")
    params.get("model.max_bytes", Count)
    params.get("train", TrainSettings)
    params.get("decode", SearchSettings)
    bleu_tokenizer = params.get("evaluate.bleu_tokenizer", str)
    _validate_language_models(params)
    params.reject_unread()
    if for_language_models:
        _validate_text(params)
    else:
        _validate_corpus(params)
        _validate_selection(params)
        _validate_parent(params)
        if bleu_tokenizer != "auto":
            from tamis.evaluation.overlap import bleu_metric

            bleu_metric("", (), bleu_tokenizer)  # it may need a package or a download


def _validate_language_models(params: Params) -> None:
    sections: dict[str, object] = {
        "lowercase": bool,
        "corpus": TextCorpusSettings,
        **{f"corpus.{name}": kind for name, kind in TEXT_SOURCE_KINDS.items()},
        "tokenizer": TextTokenizerSettings,
        "sweep": Sweep,
        "ngram": NGramSettings,
        "neural_ngram": NeuralNGramShape,
        "neural_ngram.train": LanguageTraining,
        "gpt": GptTraining,
        **{f"gpt.{name}": GptSize for name in params.presets("lm.gpt")},
        "generate": SamplingSettings,
    }
    for key, kind in sections.items():
        params.get(f"lm.{key}", kind)
    params.get("lm.gpt", GptDesign)
    params.preset_name("lm.gpt")


def _validate_text(params: Params) -> None:
    preset, files = params.get("lm.corpus.preset", str), params.get("lm.corpus.files", TextFiles)
    if preset == "files" and not files.train:
        raise params.error("lm.corpus.files.train", "is empty. Give a text file, or a folder")
    if preset != "files" and files.train:
        say(f"Note: lm.corpus.files is not used, because lm.corpus.preset is {preset}.")


def _validate_parent(params: Params) -> None:
    if not parent_model(params) or not (folder := parent_folder(params)):
        return
    config = read_config(folder)
    fitting = [
        name
        for name in params.presets("model")
        if replace(params.get(f"model.{name}", Shape), dropout=config.shape.dropout) == config.shape
    ]
    if params.preset_name("model") not in fitting:
        remedy = f"Set it to {fitting[0]}" if fitting else f"Give it {asdict(config.shape)}"
        raise params.error("model.preset", f"has another shape than train.init's model. {remedy}")
    corpus = params.get("corpus", CorpusSettings)
    if (config.src, config.tgt) != (corpus.src, corpus.tgt):
        say(f"Note: train.init translates {config.src} to {config.tgt}, unlike the corpus.")


def _validate_selection(params: Params) -> None:
    files = params.get("corpus.files", FilesSource)
    has_scores = params.get("corpus.preset", str) == "files" and any(
        entry.reading(files).score_column for entry in files.by_split()["train"]
    )
    if params.get("filter", Selection).uses_own_score and not has_scores:
        complaint = "must name a column of your files for filter.min_own_score or best_own_share"
        raise params.error("corpus.files.score_column", complaint)
    has_domain = bool(params.get("score", ScoreSettings).in_domain)
    if params.get("filter", Selection).nearest_share is not None and not has_domain:
        raise params.error("score.in_domain", "must name a text for filter.nearest_share")
    if params.get("filter", Selection).nearest_share is None and has_domain:
        say("Note: score.in_domain selects nothing until filter.nearest_share is set.")


def _validate_corpus(params: Params) -> None:
    preset = params.get("corpus", CorpusSettings).preset
    source = params.get(f"corpus.{preset}", SOURCE_KINDS[preset])
    if isinstance(source, HubSource) and not source.name:
        raise params.error(f"corpus.{preset}.name", "is empty. Name a data set or its folder")
    files = params.get("corpus.files", FilesSource).by_split()
    if preset == "files" and "train" not in files:
        remedy = "Give a file, or the prefix of two, such as data/train for data/train.en"
        raise params.error("corpus.files.train", f"is empty. {remedy}")
    if preset != "files" and files:
        say(f"Note: corpus.files is not used, because corpus.preset is {preset}.")
