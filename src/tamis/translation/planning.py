"""Time a run before it starts, and find the budget that fits a given time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.imported import load_tokenizer
from tamis.training.distributed.launch import processes_on_a_node
from tamis.training.forecast import REHEARSAL_SECONDS, Forecast
from tamis.training.stage import device_of
from tamis.translation.choice import model_choice
from tamis.translation.native.task import TranslationTask, new_model
from tamis.translation.stages.train import planned_scoring

# The stages of a run take about this long to start and to write their outputs.
SECONDS_TO_START_STAGES = 15
# A plan leaves this share of its time free, since a machine's speed varies, and a new budget
# may need a new tokenizer.
SPARE_SHARE = 0.05
# A budget is timed for this share of its training's time, up to a limit in seconds.
REHEARSED_SHARE = 0.01
MAX_REHEARSAL_SECONDS = 20
# A timing holds for budgets up to this many times as large, if they get the same model.
TIMING_REACH = 2
# The budgets that are tried start at 10 times 10 to this power.
FIRST_EXPONENT = 3


class TimedRun(NamedTuple):
    """This is a run's budget and shape, with the time that it is expected to take."""

    tokens: int
    shape: Shape
    forecast: Forecast

    @property
    def seconds(self) -> float:
        """Return the seconds from the start of training to the report."""
        return self.forecast.total + SECONDS_TO_START_STAGES

    def with_budget(self, tokens: int) -> "TimedRun":
        """Return the same run with another budget, at the same speed."""
        updates = self.forecast.updates * tokens / self.tokens
        return TimedRun(tokens, self.shape, replace(self.forecast, updates=updates))


def timed_run(
    params: Params, prepared: Path, rehearsal_seconds: float = REHEARSAL_SECONDS
) -> TimedRun:
    """Rehearse the run of these params on the encoded corpus in the project folder `prepared`."""
    device = device_of(params)
    corpus = EncodedCorpus.open(prepared / layout.ENCODED)
    tokenizer = load_tokenizer((prepared / layout.TOKENIZER).read_bytes())
    shape, settings, by_model = model_choice(params, corpus.facts.unfiltered_target_tokens)
    model = new_model(corpus, tokenizer, shape, seed=0, device=device)
    task = TranslationTask(model, corpus, settings, by_model, 0, planned_scoring(prepared, params))
    processes = settings.parallel.nodes * processes_on_a_node(settings.parallel, device)
    forecast = Forecast.of(
        task, task.plan, task.recipe(), settings, processes, 0, rehearsal_seconds
    )
    return TimedRun(task.plan.tokens, shape, forecast)


def longest_run_within(seconds: float, params: Params, prepared: Path) -> TimedRun:
    """Return the run with the largest budget that fits the time, or the smallest if none does.

    A larger budget may get a larger model, which is slower. So the budgets are tried from the
    smallest up, and no model is built that is much too large for this machine.
    """
    corpus_tokens = _corpus_tokens(prepared)
    fitting: TimedRun | None = None
    timed: TimedRun | None = None
    timed_model = None
    for tokens in _budgets():
        of_budget = params.with_values({"train.max_tokens": tokens})
        shape, _, by_model = model_choice(of_budget, corpus_tokens)
        if not timed or (shape, by_model) != timed_model or tokens > TIMING_REACH * timed.tokens:
            expected = timed.with_budget(tokens).forecast.updates if timed else 0
            rehearsal = min(REHEARSED_SHARE * expected, MAX_REHEARSAL_SECONDS)
            timed = timed_run(of_budget, prepared, max(rehearsal, REHEARSAL_SECONDS))
            timed_model = shape, by_model
        run = timed.with_budget(tokens)
        if run.seconds > (1 - SPARE_SHARE) * seconds:
            break
        fitting = run
    return fitting or run


def _corpus_tokens(prepared: Path) -> int:
    return EncodedCorpus.open(prepared / layout.ENCODED).facts.unfiltered_target_tokens


def _budgets() -> Iterator[int]:
    """Yield every budget of two significant digits, from the smallest up."""
    for exponent in count(FIRST_EXPONENT):
        for digits in range(10, 100):
            yield digits * 10**exponent
