"""The path of each output, relative to the project's folder.

A test checks that both dvc.yaml files declare exactly these.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Pipeline:
    """A pipeline is one dvc.yaml, whose path is `file`.

    `stamps` is the folder of its stamps, the files with hashes of each stage's code and inputs.
    """

    name: str
    file: Path
    stamps: Path

    @property
    def lock(self) -> Path:
        """Return the path of the pipeline's dvc.lock."""
        return self.file.with_suffix(".lock")

    def stamp(self, name: str) -> Path:
        """Return the path of the stamp of the stage or the input that has this name."""
        return self.stamps / f"{name}.json"

    def target(self, stage: str) -> str:
        """Return a stage's name as `dvc repro` takes it."""
        return f"{self.file}:{stage}".removeprefix("dvc.yaml:")


TRANSLATION = Pipeline("translation", Path("dvc.yaml"), Path("data/stamps"))
LM = Pipeline("lm", Path("stages/lm/dvc.yaml"), Path("data/lm/stamps"))
PIPELINES = {pipeline.name: pipeline for pipeline in (TRANSLATION, LM)}

PARAMS = Path("params.yaml")
LOGS = Path("logs")
STUDIES = Path("studies")

# The corpus as it was read. `extra` has all the extra test sets.
RAW = {name: Path(f"data/raw/{name}.parquet") for name in ("train", "valid", "test", "extra")}
HELD_OUT = ("valid", "test", "extra")
AUDIT = Path("data/raw/audit.json")
ORIGINS = Path("data/raw/origins.json")
# This records which pairs were drawn for valid and test, so that they stay when the corpus grows.
DRAWS = Path("held-out.json")

# These two hold only the training pairs that their stages changed.
REPAIRS = Path("data/repairs.parquet")
NOISE = Path("data/noise.parquet")
SCORES = Path("data/scores.parquet")
KEPT = Path("data/clean/train.parquet")
REJECTED = Path("data/clean/rejected.parquet")
REVIEW = Path("data/clean/review.html")

# The back-translation model, and the synthetic pairs that this model or a teacher model has made.
REVERSE = Path("models/reverse")
SYNTHETIC = Path("data/synthetic/train.parquet")
SYNTHETIC_REJECTED = Path("data/synthetic/rejected.parquet")

TOKENIZER = Path("data/tokenizer.model")
ENCODED = Path("data/encoded")
CHECKPOINTS = Path("models/checkpoints")
DROPPED_UPDATES = Path("models/dropped.json")
# The stage `average` writes CHOSEN, with the chosen weights. The stage `evaluate` writes FINAL,
# which adds the decoding settings that those weights were scored with.
CHOSEN = Path("models/chosen")
FINAL = Path("models/final")
TRANSLATIONS = Path("models/translations")
REPORT = Path("models/report.html")
METRICS = {
    name: Path(f"metrics/{name}.json")
    for name in (
        "corpus",
        "score",
        "filter",
        "reverse",
        "synthetic",
        "tokenizer",
        "train",
        "average",
        "eval",
    )
}
CURVES = {name: Path(f"metrics/{name}-curve.csv") for name in ("train", "valid")}

LM_TEXT = Path("data/lm/text")
LM_TOKENS = Path("data/lm/tokens")
# These three have a folder for each model.
LM_SCORES = Path("data/lm/scores")
LM_CHECKPOINTS = Path("data/lm/checkpoints")
LM_MODELS = Path("models/lm")

LM_REPORT = Path("models/lm/report.html")
LM_RANKING = Path("metrics/lm.json")
LM_METRICS = {
    name: Path(f"metrics/lm/{name}.json")
    for name in ("text", "tokens", "vocabulary", "neural_ngram", "gpt")
}
LM_CURVES = {name: Path(f"metrics/lm/{name}-curve.csv") for name in ("neural_ngram", "gpt")}
# The figures for each size of vocabulary that was tried.
LM_SWEEP = Path("metrics/lm/vocabulary.csv")


def hashes_path(model: Path) -> Path:
    """Return the file beside a model's folder with the hashes of the model's training sentences."""
    return model.with_name(f"{model.name}.hashes")


SEEN_SENTENCES = hashes_path(FINAL)
