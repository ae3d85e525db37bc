"""Describe the translation pipeline to the stage `source`: its params, checks and inputs."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any

from tamis.cleaning.driver import CorpusFilters, written_thresholds
from tamis.cleaning.overrides import Overrides
from tamis.cleaning.plugins import rules_with_plugins
from tamis.cleaning.rules import thresholds_type
from tamis.cleaning.settings import (
    AuditSettings,
    NoiseSettings,
    RepairSettings,
    ScoreSettings,
    Selection,
)
from tamis.common.progress import say
from tamis.common.settings import Affects, Count, IsPath, Only, Preset
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings, FilesSource, HubSource
from tamis.decoding.settings import DecodeSettings
from tamis.evaluation.plugins import plugin_metrics
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.inputs import PipelineSpec, named_file
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGIN_LIBRARIES, PLUGINS, plugin_libraries
from tamis.pipeline.stage import project_root
from tamis.tokens.settings import TokenizerSettings
from tamis.training.resume.run_folders import reopen
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.sizing import AUTO, AutoModel
from tamis.translation import choice, inputs
from tamis.translation.native.config import read_config
from tamis.translation.native.settings import EncodeSettings
from tamis.translation.synthetic import settings as synthetic
from tamis.translation.synthetic.settings import SyntheticSettings


def _filters_named(params: Mapping[str, Any]) -> list[Any]:
    """Return the filter preset that each training corpus names, or None if it names none.

    `params` is a flat dict with keys such as "corpus.preset", and is not validated yet.
    """
    # If `corpus.files.train` is one mapping instead of a list, its fields are separate keys of the
    # flat dict.
    single_corpus = {"filter": params.get("corpus.files.train.filter")}
    corpora = params.get("corpus.files.train", [single_corpus])
    if params.get("corpus.preset") != "files" or not isinstance(corpora, list):
        return [None]
    return [entry.get("filter") if isinstance(entry, dict) else None for entry in corpora]


def _filters_in_use(params: Mapping[str, Any]) -> list[Any]:
    """Return the preset that each training corpus is filtered with."""
    return [name or params.get("filter.preset") for name in _filters_named(params)]


def _uses_default_filter(params: Mapping[str, Any]) -> bool:
    """Say whether `filter.preset` has an effect. It does if any corpus names no filter preset."""
    return not all(_filters_named(params))


def corpus_filters(params: Params) -> CorpusFilters:
    """Return {corpus: (preset, thresholds)} for the corpora that name their own filter preset."""
    return {
        corpus: (name, written_thresholds(params, name, rules_with_plugins(params)))
        for corpus, name in inputs.filters_by_corpus(params).items()
    }


def _sections(params: Params | None) -> dict[str, object]:
    """Return the type of each section of params.yaml, annotated with what the section affects."""
    kept = Affects.KEPT
    source = Preset("corpus.preset")
    return {
        "plugins": Annotated[list[str] | None, kept, IsPath],
        "corpus": Annotated[CorpusSettings, Affects.TEXT],
        **{f"corpus.{name}": Annotated[kind, source] for name, kind in SOURCE_KINDS.items()},
        "audit": Annotated[AuditSettings, kept],
        "repair": Annotated[RepairSettings, kept],
        "noise": Annotated[NoiseSettings, kept],
        "score": Annotated[ScoreSettings, kept],
        "filter": Annotated[Selection, kept],
        "filter.preset": Annotated[str, Only(_uses_default_filter)],
        "filter.*": Annotated[
            thresholds_type(rules_with_plugins(params)), Preset("filter.preset", _filters_in_use)
        ],
        "tokenizer": Annotated[TokenizerSettings, Affects.TOKENIZER],
        "encode": EncodeSettings,
        "synthetic": SyntheticSettings,
        "model.preset": str,
        "model.max_bytes": Annotated[Count, kept],
        "model.auto": Annotated[AutoModel, Preset("model.preset")],
        "model.*": Annotated[Shape, Preset("model.preset")],
        "train": TrainSettings,
        "train.by_model.*": Annotated[ModelTraining, Preset("model.preset")],
        "decode": DecodeSettings,
        "evaluate.bleu_tokenizer": str,
    }


def _check_params(params: Params) -> None:
    """Refuse params that would make a later stage fail, before any stage has run."""
    params.preset_name("filter")
    params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining)
    _check_corpus(params)
    _check_selection(params)
    if overrides := named_file(params, "filter.overrides"):
        Overrides.read(overrides)
    _check_parent(params)
    synthetic.check_directions(params)
    if params.get("plugins", list[str] | None):
        plugin_metrics(params)
    tokenizer = params.get("evaluate.bleu_tokenizer", str)
    if tokenizer != "auto":
        from tamis.evaluation.metrics.bleu import bleu_metric

        bleu_metric("", (), tokenizer)  # it may need a package or a download


def _check_parent(params: Params) -> None:
    """Refuse a model to fine-tune that lacks a file, or whose shape is not `model.preset`'s.

    If its languages differ from the corpus's, only print a note.
    """
    folder = choice.parent_folder(params)
    if not folder:
        return
    inputs.parent_model(params)  # this raises if a file is missing
    corpus = params.get("corpus", CorpusSettings)
    config = read_config(folder, corpus.tgt)
    if params.preset_name("model") != AUTO and config.shape.design.has_presets:
        wanted = asdict(config.shape)
        del wanted["dropout"], wanted["heads"]  # those may differ
        if not wanted.items() <= asdict(params.preset("model", Shape)).items():
            complaint = "has another shape than train.init's model. Set it to auto"
            raise params.error("model.preset", complaint)
    if not config.facts.translates(corpus.src, corpus.tgt):
        say(f"Note: train.init translates {config.src} to {config.tgt}, unlike the corpus.")


def _check_selection(params: Params) -> None:
    """Refuse a filter setting that needs the user's scores or an in-domain text, and has none."""
    files = params.get("corpus.files", FilesSource)
    has_scores = params.get("corpus.preset", str) == "files" and any(
        entry.reading(files).score_column for entry in files.by_split()["train"]
    )
    selection = params.get("filter", Selection)
    if selection.uses_user_score and not has_scores:
        complaint = "must name a column of your files for filter.min_own_score or best_own_share"
        raise params.error("corpus.files.score_column", complaint)
    has_domain_text = bool(params.get("score", ScoreSettings).in_domain)
    if selection.nearest_share is not None and not has_domain_text:
        raise params.error("score.in_domain", "must name a text for filter.nearest_share")
    if selection.nearest_share is None and has_domain_text:
        say("Note: score.in_domain selects nothing until filter.nearest_share is set.")


def _check_corpus(params: Params) -> None:
    """Refuse a corpus whose name or path is empty, or whose filter preset does not exist."""
    preset = params.get("corpus", CorpusSettings).preset
    source = params.get(f"corpus.{preset}", SOURCE_KINDS[preset])
    if isinstance(source, HubSource) and not source.name:
        raise params.error(f"corpus.{preset}.name", "is empty. Name a data set or its folder")
    files = params.get("corpus.files", FilesSource).by_split()
    if preset == "files" and "train" not in files:
        remedy = "Give a file, or the prefix of two, such as data/train for data/train.en"
        raise params.error("corpus.files.train", f"is empty. {remedy}")
    for corpus, name in inputs.filters_by_corpus(params).items():
        offered = params.presets("filter")
        if name not in offered:
            complaint = (
                f"gives {corpus} the filter {name!r}, which is not one of {', '.join(offered)}"
            )
            raise params.error("corpus.files.train", complaint)
    if preset != "files" and files:
        say(f"Note: corpus.files is not used, because corpus.preset is {preset}.")


def _rescue(params: Params) -> None:
    """Save what the next run needs of the last run's outputs, before DVC deletes them."""
    inputs.keep_seen_sentences(params)
    train = params.get("train", TrainSettings)
    reopen(project_root(), layout.CHECKPOINTS, layout.METRICS["train"], train)


INPUTS = (
    inputs.CORPUS_FILES,
    inputs.IN_DOMAIN,
    inputs.TRUSTED,
    inputs.OVERRIDES,
    inputs.PARENT,
    inputs.CONTRIBUTORS_SENTENCES,
    inputs.READY_TOKENIZER,
    synthetic.TEXTS,
    synthetic.READY_REVERSE,
    synthetic.TEACHERS,
    PLUGINS,
)
TRANSLATION_SPEC = PipelineSpec(
    pipeline=layout.TRANSLATION,
    sections=_sections,
    check=_check_params,
    inputs=INPUTS,
    rescue=_rescue,
    derived={
        inputs.CORPUS_FILTERS: corpus_filters,
        choice.MOST_MERGES: choice.most_merges,
        PLUGIN_LIBRARIES: plugin_libraries,
        synthetic.REVERSE_PARAMS: synthetic.reverse_stamp,
        synthetic.SYNTHESIS_PARAMS: synthetic.synthesis_stamp,
    },
)
