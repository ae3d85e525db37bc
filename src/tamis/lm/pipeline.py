"""Describe the language-model pipeline's params and inputs to the stage `source`."""

from typing import Annotated

from tamis.common.progress import say
from tamis.common.settings import Affects, Preset
from tamis.decoding.settings import SamplingSettings
from tamis.lm import settings
from tamis.lm.inputs import PARENT, READY_TOKENIZER, TEXTS
from tamis.models.settings import GptSize, NeuralNGramShape
from tamis.pipeline import layout
from tamis.pipeline.inputs import PipelineSpec
from tamis.pipeline.params import Params


def _sections(_: Params | None) -> dict[str, object]:
    """Return the type of each key under `lm` in params.yaml."""
    corpus_preset = Preset("lm.corpus.preset")
    sections = {
        "lowercase": Annotated[bool, Affects.SPLIT, Affects.TOKENIZER],
        "corpus": Annotated[settings.TextCorpusSettings, Affects.TEXT],
        **{
            f"corpus.{name}": Annotated[kind, corpus_preset]
            for name, kind in settings.TEXT_SOURCE_KINDS.items()
        },
        "tokenizer": Annotated[settings.TextTokenizerSettings, Affects.TOKENIZER],
        "sweep": settings.Sweep,
        "ngram": settings.NGramSettings,
        "neural_ngram": NeuralNGramShape,
        "neural_ngram.train": settings.LanguageTraining,
        "gpt": settings.GptSettings,
        "gpt.*": Annotated[GptSize, Preset("lm.gpt.preset")],
        "generate": SamplingSettings,
    }
    return {f"lm.{key}": kind for key, kind in sections.items()}


def _check(params: Params) -> None:
    """Check that the GPT's preset exists, and that the corpus preset agrees with the files."""
    params.preset_name("lm.gpt")
    preset = params.get("lm.corpus.preset", str)
    files = params.get("lm.corpus.files", settings.TextFiles)
    if preset == "files" and not files.train:
        raise params.error("lm.corpus.files.train", "is empty. Give a text file, or a folder")
    if preset != "files" and files.train:
        say(f"Note: lm.corpus.files is not used, because lm.corpus.preset is {preset}.")


LM_SPEC = PipelineSpec(layout.LM, _sections, _check, (TEXTS, PARENT, READY_TOKENIZER))
