"""Read the `synthetic` section of params.yaml, and find the texts and models that it names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tamis.common.files import resolve
from tamis.common.settings import Affects, Auto, Bounds, IsPath, Only, Positive, UserPath, only_if
from tamis.corpus.archives import files_below
from tamis.decoding.settings import BeamSettings
from tamis.models.hub import find_folder
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input, model_files
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.text.languages import Languages
from tamis.tokens.settings import TokenizerSettings
from tamis.translation.choice import model_preset, training_settings
from tamis.translation.loading import kind_of, read_facts
from tamis.translation.native.settings import EncodeSettings

# A param of this type is one path, a list of paths, or empty.
Names = Annotated[list[str] | str | None, IsPath]
# These type annotations say that a param has an effect only with back-translation, or only with
# back-translation or distillation.
WITH_TEXT = only_if("synthetic.back_translate")
WITH_ANY_MODEL = Only(
    lambda params: params.get("synthetic.back_translate") or params.get("synthetic.teacher")
)
# These are the two kinds of synthetic pairs. A pair that is made from monolingual text has its kind
# at the start of its `origin` column.
BACK_TRANSLATED = "back_translated"
DISTILLED = "distilled"
# For each kind, this is the param that names its text.
TEXT_KEYS = {DISTILLED: "teacher_text", BACK_TRANSLATED: "back_translate"}


@dataclass(frozen=True)
class SyntheticSettings:
    """These settings say which texts and models make synthetic pairs, and how those are weighed."""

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
        """Return the paths in the setting `key` as a list, without empty ones."""
        value = getattr(self, key)
        names = value if isinstance(value, list) else [value]
        return [name for name in names if name]

    @property
    def is_on(self) -> bool:
        """This says whether any synthetic pairs are to be made."""
        return bool(self.names("back_translate") or self.names("teacher"))


def text_files(params: Params, kind: str) -> dict[str, Path]:
    """Return the monolingual text files for one kind of synthetic pairs.

    Each key is the file's path as the params spell it, which goes into the `origin` column of its
    pairs. A folder stands for the files in it.
    """
    files: dict[str, Path] = {}
    for name in params.get("synthetic", SyntheticSettings).names(TEXT_KEYS[kind]):
        place = resolve(name, project_root())
        paths = [place] if place.is_file() else files_below(place)
        if not paths:
            complaint = f"names {name}, where there is no file. Relative paths start at"
            raise params.error(f"synthetic.{TEXT_KEYS[kind]}", f"{complaint} {project_root()}")
        files |= {Path(name, path.relative_to(place)).as_posix(): path for path in paths}
    return files


def model_folders(params: Params, key: str) -> list[Path]:
    """Return the folders of the models in `synthetic.<key>`. `key` is "model" or "teacher"."""
    settings = params.get("synthetic", SyntheticSettings)
    if key == "model" and not settings.back_translate:
        return []  # a reverse model is not used without a text
    return [find_folder(name, project_root()) for name in settings.names(key)]


def _all_text_files(params: Params) -> Files:
    return {
        f"{kind} {name}": path
        for kind in TEXT_KEYS
        for name, path in text_files(params, kind).items()
    }


def _model_files(params: Params, key: str) -> Files:
    """Return the files of the models in `synthetic.<key>`. `key` is "model" or "teacher"."""
    files = {}
    for number, folder in enumerate(model_folders(params, key), 1):
        names = kind_of(folder).file_names(folder)
        for name, path in model_files(params, f"synthetic.{key}", folder, names).items():
            files[f"{key} {number}: {name}"] = path
    return files


def _reverse_model_files(params: Params) -> Files:
    return _model_files(params, "model")


def _teacher_files(params: Params) -> Files:
    return _model_files(params, "teacher")


def check_directions(params: Params) -> None:
    """Refuse a reverse model or a teacher that does not translate in the direction of its role."""
    languages = params.get("corpus", Languages)
    _check_direction(params, "model", languages.tgt, languages.src)
    _check_direction(params, "teacher", languages.src, languages.tgt)


def _check_direction(params: Params, key: str, src: str, tgt: str) -> None:
    _model_files(params, key)  # this raises if a file is missing
    for folder in model_folders(params, key):
        facts = read_facts(folder, tgt)
        if not facts.translates(src, tgt):
            complaint = f"translates {facts.src} to {facts.tgt}. Name one for {src} to {tgt}"
            raise params.error(f"synthetic.{key}", complaint)


def reverse_params(params: Params) -> Params:
    """Return the params for training the reverse model, with source and target swapped.

    Settings that apply only to the forward model, such as `train.init`, are cleared. The seed is
    `corpus.seed`, so that forward runs with different seeds share one reverse model.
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
            "synthetic.teacher": "",
            "synthetic.teacher_text": "",
            "synthetic.back_translate": "",
        }
    )


def reverse_stamp(params: Params) -> object:
    """Return the params that the stage `reverse` depends on, or None if it has nothing to do.

    The stage `source` writes the result to a file on which `reverse` depends. If dvc.yaml listed
    these params instead, a change to them would rerun `reverse` even when it has nothing to do.
    """
    settings = params.get("synthetic", SyntheticSettings)
    if not settings.names("back_translate") or settings.model:
        return None
    of_reverse = reverse_params(params)
    # Reading a key is what puts its values into `values_read`.
    training_settings(of_reverse)
    model_preset(of_reverse)
    for key, kind in (
        ("tokenizer", TokenizerSettings),
        ("encode", EncodeSettings),
        ("corpus", Languages),
        ("corpus.seed", int),
        ("device", str),
    ):
        of_reverse.get(key, kind)
    return of_reverse.values_read(without=[Affects.SPEED])


def synthesis_stamp(params: Params) -> object:
    """Return the params that the stage `synthesize` depends on, or None if it has nothing to do."""
    if not params.get("synthetic", SyntheticSettings).is_on:
        return None
    keys = [
        "corpus.src",
        "corpus.tgt",
        "corpus.seed",
        "device",
        "repair",
        "score",
        "plugins",
        f"filter.{params.preset_name('filter')}",
        "model.max_bytes",
        "synthetic.back_translate",
        "synthetic.model",
        "synthetic.teacher",
        "synthetic.teacher_text",
        "synthetic.search",
    ]
    return {key: params.get(key, Any) for key in keys}


TEXTS = Input(layout.TRANSLATION.stamp("synthetic-texts"), _all_text_files)
READY_REVERSE = Input(layout.TRANSLATION.stamp("ready-reverse"), _reverse_model_files)
TEACHERS = Input(layout.TRANSLATION.stamp("teachers"), _teacher_files)
REVERSE_PARAMS = layout.TRANSLATION.stamp("reverse-params")
SYNTHESIS_PARAMS = layout.TRANSLATION.stamp("synthesize-params")
