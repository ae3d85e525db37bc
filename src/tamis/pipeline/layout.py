"""Where each output lies, from the project's folder. A test holds both dvc.yaml files to this."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Pipeline:
    name: str
    file: Path
    stamps: Path

    @property
    def lock(self) -> Path:
        return self.file.with_suffix(".lock")

    def stamp(self, name: str) -> Path:
        return self.stamps / f"{name}.json"

    def target(self, stage: str) -> str:
        """As `dvc repro` takes it."""
        return f"{self.file}:{stage}".removeprefix("dvc.yaml:")


TRANSLATION = Pipeline("translation", Path("dvc.yaml"), Path("data/stamps"))
LM = Pipeline("lm", Path("stages/lm/dvc.yaml"), Path("data/lm/stamps"))
PIPELINES = {pipeline.name: pipeline for pipeline in (TRANSLATION, LM)}
PARAMS, LOGS, STUDIES = Path("params.yaml"), Path("logs"), Path("studies")

RAW = {name: Path(f"data/raw/{name}.parquet") for name in ("train", "valid", "test", "extra")}
HELD_OUT = ("valid", "test", "extra")
AUDIT, ORIGINS = Path("data/raw/audit.json"), Path("data/raw/origins.json")
DRAWS = Path("held-out.json")
REPAIRS = Path("data/repairs.parquet")
NOISE, SCORES = Path("data/noise.parquet"), Path("data/scores.parquet")
KEPT, REJECTED = Path("data/clean/train.parquet"), Path("data/clean/rejected.parquet")
REVIEW = Path("data/clean/review.html")
REVERSE = Path("models/reverse")
SYNTHETIC = Path("data/synthetic/train.parquet")
SYNTHETIC_REJECTED = Path("data/synthetic/rejected.parquet")
TOKENIZER, ENCODED = Path("data/tokenizer.model"), Path("data/encoded")
CHECKPOINTS, DROPPED_UPDATES = Path("models/checkpoints"), Path("models/dropped.json")
CHOSEN, FINAL = Path("models/chosen"), Path("models/final")
TRANSLATIONS, REPORT = Path("models/translations"), Path("models/report.html")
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

LM_TEXT, LM_TOKENS = Path("data/lm/text"), Path("data/lm/tokens")
# These three have a folder for each model.
LM_SCORES, LM_CHECKPOINTS = Path("data/lm/scores"), Path("data/lm/checkpoints")
LM_MODELS = Path("models/lm")
LM_REPORT, LM_RANKING = Path("models/lm/report.html"), Path("metrics/lm.json")
LM_METRICS = {
    name: Path(f"metrics/lm/{name}.json")
    for name in ("text", "tokens", "vocabulary", "neural_ngram", "gpt")
}
LM_CURVES = {name: Path(f"metrics/lm/{name}-curve.csv") for name in ("neural_ngram", "gpt")}
LM_SWEEP = Path("metrics/lm/vocabulary.csv")


def hashes_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.hashes")


SEEN_SENTENCES = hashes_path(FINAL)
