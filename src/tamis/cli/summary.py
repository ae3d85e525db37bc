"""`tamis summary`."""

import random
import shutil
from pathlib import Path

from tamis.errors import UserError
from tamis.progress import duration, show
from tamis.storage import read_json

TRANSLATIONS = Path("models/translations")
EXAMPLES = 4
NEXT_STEPS = """
  models/report.html                      open it for curves, examples and settings
  tamis translate                         type sentences and see them translated
  git add --all && git commit -m Baseline keep this run, to compare with
  dvc exp run -S filter.preset=loose      train again with one change
  tamis compare HEAD                      see whether it helped"""

NEXT_FOR_LANGUAGE_MODELS = """
  models/lm/report.html                       open it for curves, samples and the vocabulary
  tamis generate --model mixture "To be"      write text
  tamis perplexity --model ngram FILE         score any text"""


def _try_next(steps: str) -> str:
    return (
        f"Try next{'' if shutil.which('tamis') else ', after `source .venv/bin/activate`'}:{steps}"
    )


def print_ranking() -> None:
    from tamis.experiments.documents import Document
    from tamis.experiments.language_report import ranking

    if not Path("models/lm/report.html").exists():
        raise UserError("models/lm has no run to show. Run `dvc repro stages/lm/dvc.yaml` first.")
    scores, text = read_json(Path("metrics/lm.json")), read_json(Path("metrics/lm/text.json"))
    show(Document("\nBest first:", ranking(scores, text["text"])).as_text())
    show(f"\n{_try_next(NEXT_FOR_LANGUAGE_MODELS)}")


def print_summary() -> None:
    if not (TRANSLATIONS / "test.txt").exists():
        raise UserError(f"{TRANSLATIONS} has no run to show. Run `dvc repro` in the project first.")
    pairs = read_json(Path("metrics/filter.json"))["pairs"]
    train = read_json(Path("metrics/train.json"))["train"]
    scores = read_json(Path("metrics/eval.json"))
    show(
        f"\nTrained on {pairs['kept']:,} of {pairs['raw']:,} pairs: "
        f"{train['tokens']:,} target tokens in {duration(train['seconds'])}.\n"
    )
    show("         BLEU    chrF  perplexity  bits per byte")
    for split in ("valid", "test"):
        row = "{split:5} {bleu:7.2f} {chrf:7.2f} {perplexity:11.2f} {bits_per_byte:14.3f}"
        show(row.format(split=split, **scores[split]))
    columns = [
        (TRANSLATIONS / name).read_text(encoding="utf-8").splitlines()
        for name in ("test.source.txt", "test.reference.txt", "test.txt")
    ]
    rows = list(zip(*columns, strict=True))
    readable = [row for row in rows if 20 <= len(row[0]) <= 80] or rows
    show("\nFrom the test set, at random:")
    for example in random.Random(0).sample(readable, min(EXAMPLES, len(readable))):
        show("  source     {}\n  reference  {}\n  Tamis      {}\n".format(*example))
    show(_try_next(NEXT_STEPS))
