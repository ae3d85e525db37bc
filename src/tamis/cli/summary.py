"""`tamis summary` prints the results of the last run, and what to try next."""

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
# The examples are drawn from sources of this many characters, if the test set has any.
READABLE_LENGTHS = range(20, 81)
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
    """Return the suggested commands, with a reminder if `tamis` is not on the PATH."""
    reminder = "" if shutil.which("tamis") else ", after `source .venv/bin/activate`"
    return f"Try next{reminder}:{steps}"


def _refuse_unfinished(result: Path, pipeline: Pipeline) -> None:
    if not result.exists():
        state = "The last run was left part-way" if pipeline.stamps.exists() else "There is no run"
        raise UserError(f"{state}: {result} is missing. Run `dvc repro {pipeline.file}`.")


def _note_changed_params(record: Record) -> None:
    if changed_keys := record.params_changed_since():
        say(f"Note: params.yaml has changed since this run ({', '.join(changed_keys[:3])}).")


def print_ranking() -> None:
    """Print the scores of the workspace's language models, best first."""
    from tamis.experiments.reports.lm import ranking

    _refuse_unfinished(layout.LM_REPORT, layout.LM)
    record = Record(Project(), WORKSPACE, layout.LM, "report")
    _note_changed_params(record)
    scores = record.json(layout.LM_RANKING)
    text = record.json(layout.LM_METRICS["text"])["text"]
    show(Document("\nBest first:", ranking(scores, text)).as_text())
    show(f"\n{_try_next(NEXT_FOR_LANGUAGE_MODELS)}")


def print_summary() -> None:
    """Print the scores of the workspace's translation model, and a few of its translations."""
    _refuse_unfinished(layout.TRANSLATIONS, layout.TRANSLATION)
    run = TranslationRun(Project(), WORKSPACE)
    _note_changed_params(run.record)
    pairs = run.metrics_of("filter")["pairs"]
    train = run.metrics_of("train")["train"]
    title = (
        f"\nTrained on {pairs['kept']:,} of {pairs['raw']:,} pairs: "
        f"{train['tokens']:,} target tokens in {duration(train['seconds'])}."
    )
    show(Document(title, score_blocks(run.record.json)).as_text())
    _print_examples(run)
    show(_try_next(NEXT_STEPS))


def _print_examples(run: TranslationRun) -> None:
    test, _ = run.outputs("test", Scoring())
    rows = list(zip(test.sources, test.references, test.translations, strict=True))
    readable = [row for row in rows if len(row[0]) in READABLE_LENGTHS] or rows
    show("\nFrom the test set, at random:")
    examples = random.Random(0).sample(readable, min(EXAMPLES, len(readable)))
    for source, reference, translation in examples:
        show(f"  source     {source}\n  reference  {reference}\n  Tamis      {translation}\n")
