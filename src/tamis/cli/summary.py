"""`tamis summary`."""

import random
import shutil
from pathlib import Path

from tamis.common.progress import duration, say, show
from tamis.errors import UserError
from tamis.experiments.records import WORKSPACE, Project, Record
from tamis.experiments.reports.documents import Document
from tamis.experiments.reports.scores import score_blocks
from tamis.experiments.runs import TranslationRun
from tamis.experiments.scored import Scoring
from tamis.pipeline import layout
from tamis.pipeline.layout import Pipeline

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
    first = "" if shutil.which("tamis") else ", after `source .venv/bin/activate`"
    return f"Try next{first}:{steps}"


def _refuse_unfinished(result: Path, pipeline: Pipeline) -> None:
    if not result.exists():
        state = "The last run was left part-way" if pipeline.stamps.exists() else "There is no run"
        raise UserError(f"{state}: {result} is missing. Run `dvc repro {pipeline.file}`.")


def _note_changes(record: Record) -> None:
    if not_run := record.params_not_run():
        say(f"Note: params.yaml has changed since this run ({', '.join(not_run[:3])}).")


def print_ranking() -> None:
    from tamis.experiments.reports.lm import ranking

    _refuse_unfinished(layout.LM_REPORT, layout.LM)
    _note_changes(record := Record(Project(), WORKSPACE, layout.LM, "report"))
    scores, text = record.json(layout.LM_RANKING), record.json(layout.LM_METRICS["text"])
    show(Document("\nBest first:", ranking(scores, text["text"])).as_text())
    show(f"\n{_try_next(NEXT_FOR_LANGUAGE_MODELS)}")


def print_summary() -> None:
    _refuse_unfinished(layout.TRANSLATIONS, layout.TRANSLATION)
    run = TranslationRun(Project(), WORKSPACE)
    _note_changes(run.record)
    pairs = run.record.json(layout.METRICS["filter"])["pairs"]
    train = run.record.json(layout.METRICS["train"])["train"]
    title = (
        f"\nTrained on {pairs['kept']:,} of {pairs['raw']:,} pairs: "
        f"{train['tokens']:,} target tokens in {duration(train['seconds'])}."
    )
    show(Document(title, score_blocks(run.record.json)).as_text())
    test, _ = run.outputs("test", Scoring())
    rows = list(zip(test.sources, test.references, test.translations, strict=True))
    readable = [row for row in rows if 20 <= len(row[0]) <= 80] or rows
    show("\nFrom the test set, at random:")
    for example in random.Random(0).sample(readable, min(EXAMPLES, len(readable))):
        show("  source     {}\n  reference  {}\n  Tamis      {}\n".format(*example))
    show(_try_next(NEXT_STEPS))
