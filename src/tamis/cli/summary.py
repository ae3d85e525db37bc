"""`tamis summary`."""

import random
import shutil
from pathlib import Path

from tamis.errors import UserError
from tamis.experiments.records import WORKSPACE, Project, Record
from tamis.progress import duration, say, show
from tamis.seen_sentences import overlap_notes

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


def _last_run(lock: str, stage: str, sign: str, command: str) -> Record:
    """All of its figures are of one run, which has ended."""
    if not Path(sign).parent.exists():
        raise UserError(
            f"{Path(sign).parent} has no run to show. Run `{command}` in the project first."
        )
    record = Record(Project(), WORKSPACE, lock, stage)
    if not Path(sign).exists():
        raise UserError(f"The last run was left part-way, and {sign} is missing. Run `{command}`.")
    if not_run := record.params_not_run():
        say(f"Note: params.yaml has changed since this run ({', '.join(not_run[:3])}).")
    return record


def print_ranking() -> None:
    from tamis.experiments.documents import Document
    from tamis.experiments.language_report import ranking

    command = "dvc repro stages/lm/dvc.yaml"
    record = _last_run("stages/lm/dvc.lock", "report", "models/lm/report.html", command)
    scores, text = record.json("metrics/lm.json"), record.json("metrics/lm/text.json")
    show(Document("\nBest first:", ranking(scores, text["text"])).as_text())
    show(f"\n{_try_next(NEXT_FOR_LANGUAGE_MODELS)}")


def print_summary() -> None:
    record = _last_run("dvc.lock", "evaluate", "models/translations", "dvc repro")
    pairs = record.json("metrics/filter.json")["pairs"]
    train = record.json("metrics/train.json")["train"]
    scores = record.json("metrics/eval.json")
    show(
        f"\nTrained on {pairs['kept']:,} of {pairs['raw']:,} pairs: "
        f"{train['tokens']:,} target tokens in {duration(train['seconds'])}.\n"
    )
    show("         BLEU    chrF  perplexity  bits per byte")
    for split in ("valid", "test"):
        row = "{split:5} {bleu:7.2f} {chrf:7.2f} {perplexity:11.2f} {bits_per_byte:14.3f}"
        show(row.format(split=split, **scores[split]))
    for note in overlap_notes(scores):
        show(f"\n{note}")
    parts = (".source", ".reference", "")
    columns = [record.lines(f"models/translations/test{part}.txt") for part in parts]
    rows = list(zip(*columns, strict=True))
    readable = [row for row in rows if 20 <= len(row[0]) <= 80] or rows
    show("\nFrom the test set, at random:")
    for example in random.Random(0).sample(readable, min(EXAMPLES, len(readable))):
        show("  source     {}\n  reference  {}\n  Tamis      {}\n".format(*example))
    show(_try_next(NEXT_STEPS))
