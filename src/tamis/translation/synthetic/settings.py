"""The `synthetic` section of params.yaml, and the files that it names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tamis.common.files import resolve
from tamis.common.settings import Affects, Auto, Bounds, IsPath, Only, Positive, UserPath, only_if
from tamis.corpus.archives import files_below
from tamis.decoding.settings import BeamSettings
from tamis.models.hub import find_folder
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.text.languages import Languages
from tamis.tokens.settings import TokenizerSettings
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.translation.loading import kind_of, read_facts
from tamis.translation.native.settings import EncodeSettings

Names = Annotated[list[str] | str | None, IsPath]
WITH_TEXT = only_if("synthetic.back_translate")
WITH_ANY_MODEL = Only(
    lambda params: params.get("synthetic.back_translate") or params.get("synthetic.teacher")
)
# Each starts the origin of pairs that are made from text.
BACK_TRANSLATED, DISTILLED = "back_translated", "distilled"
TEXT_KEYS = {DISTILLED: "teacher_text", BACK_TRANSLATED: "back_translate"}


@dataclass(frozen=True)
class SyntheticSettings:
    back_translate: Names
    model: Annotated[UserPath, WITH_TEXT]
    weight: Annotated[Annotated[float, Bounds(gt=0, le=1000)] | Auto, WITH_TEXT]
    max_auto_ratio: Annotated[Positive, WITH_TEXT, only_if("synthetic.weight", "auto")]
    teacher: Names
    teacher_text: Names
    search: Annotated[BeamSettings, WITH_ANY_MODEL]

    def __post_init__(self) -> None:
        if self.teacher_text and not self.teacher:
            raise ValueError("teacher_text needs a teacher to translate it")

    def names(self, key: str) -> list[str]:
        given = getattr(self, key)
        return [name for name in (given if isinstance(given, list) else [given]) if name]

    @property
    def is_on(self) -> bool:
        return bool(self.names("back_translate") or self.names("teacher"))


def text_files(params: Params, kind: str) -> dict[str, Path]:
    """By the names that their pairs' origins get. A folder stands for the files in it."""
    files: dict[str, Path] = {}
    for name in params.get("synthetic", SyntheticSettings).names(TEXT_KEYS[kind]):
        place = resolve(name, project_root())
        if not (found := [place] if place.is_file() else files_below(place)):
            complaint = f"names {name}, where there is no file. Relative paths start at"
            raise params.error(f"synthetic.{TEXT_KEYS[kind]}", f"{complaint} {project_root()}")
        files |= {Path(name, path.relative_to(place)).as_posix(): path for path in found}
    return files


def model_folders(params: Params, key: str) -> list[Path]:
    """Of `model` or `teacher`."""
    settings = params.get("synthetic", SyntheticSettings)
    names = settings.names(key) if key == "teacher" or settings.back_translate else []
    return [find_folder(name, project_root()) for name in names]


def _texts(params: Params) -> Files:
    return {
        f"{kind} {name}": path
        for kind in TEXT_KEYS
        for name, path in text_files(params, kind).items()
    }


def _models(params: Params, key: str) -> Files:
    return {
        f"{key} {number}: {name}": path
        for number, folder in enumerate(model_folders(params, key), 1)
        for name, path in model_files(
            params, f"synthetic.{key}", folder, kind_of(folder).file_names(folder)
        ).items()
    }


def check_directions(params: Params) -> None:
    languages = params.get("corpus", Languages)
    for key, way in (
        ("model", (languages.tgt, languages.src)),
        ("teacher", (languages.src, languages.tgt)),
    ):
        _models(params, key)
        for folder in model_folders(params, key):
            facts = read_facts(folder, way[1])
            if not facts.translates(*way):
                complaint = (
                    f"translates {facts.src} to {facts.tgt}. Name one for {' to '.join(way)}"
                )
                raise params.error(f"synthetic.{key}", complaint)


def reverse_params(params: Params) -> Params:
    """Return the params of the reverse model's run, without all that is about the forward one.

    Its seed is the corpus's, so that all seeds of the forward model share one reverse model.
    """
    languages = params.get("corpus", Languages)
    return params.with_values(
        {
            "seed": params.get("corpus.seed", int),
            "corpus.src": languages.tgt,
            "corpus.tgt": languages.src,
            "tokenizer.file": "",
            "tokenizer.fit_on": "raw",
            "train.init": "",
            "train.halt_at": None,
            "train.extend": [],
            "train.parallel.nodes": 1,
            **{f"synthetic.{key}": "" for key in ("teacher", *TEXT_KEYS.values())},
        }
    )


# dvc.yaml would rerun the two stages for these params even when they have nothing to do.
def reverse_stamp(params: Params) -> object:
    settings = params.get("synthetic", SyntheticSettings)
    if not settings.names("back_translate") or settings.model:
        return None
    own, preset = reverse_params(params), params.preset_name("model")
    for key, kind in (
        ("train", TrainSettings),
        (f"train.by_model.{preset}", ModelTraining),
        (f"model.{preset}", Shape),
        ("tokenizer", TokenizerSettings),
        ("encode", EncodeSettings),
        ("corpus", Languages),
        ("corpus.seed", int),
        ("device", str),
    ):
        own.get(key, kind)
    return own.values_read(without=[Affects.SPEED])


def synthesis_stamp(params: Params) -> object:
    if not params.get("synthetic", SyntheticSettings).is_on:
        return None
    keys = ["corpus.src", "corpus.tgt", "corpus.seed", "device", "repair", "score", "plugins"]
    keys += [f"filter.{params.preset_name('filter')}", "model.max_bytes"]
    keys += [f"synthetic.{key}" for key in ("back_translate", "model", "teacher", "teacher_text")]
    keys.append("synthetic.search")
    return {key: params.get(key, Any) for key in keys}


TEXTS = Input(layout.TRANSLATION.stamp("synthetic-texts"), _texts)
READY_REVERSE = Input(layout.TRANSLATION.stamp("ready-reverse"), lambda p: _models(p, "model"))
TEACHERS = Input(layout.TRANSLATION.stamp("teachers"), lambda params: _models(params, "teacher"))
REVERSE_PARAMS = layout.TRANSLATION.stamp("reverse-params")
SYNTHESIS_PARAMS = layout.TRANSLATION.stamp("synthesize-params")
