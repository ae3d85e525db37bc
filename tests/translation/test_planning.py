"""`tamis plan` writes the largest budget that fits the time."""

import pytest

from tamis.training.forecast import Forecast
from tamis.translation import planning
from tamis.translation.choice import model_choice
from tests.support.toy import PARAMS

CORPUS_TOKENS = 20_000_000


def run_on_a_steady_machine(params, _prepared=None, _rehearsal_seconds=None):
    shape, settings, by_model = model_choice(params, CORPUS_TOKENS)
    cost = shape.width**2 * (2 if by_model.consistency else 1) / 5e8
    return planning.TimedRun(settings.max_tokens, shape, Forecast(settings.max_tokens * cost, 2, 3))


@pytest.fixture(scope="module")
def steady_machine():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "timed_run", run_on_a_steady_machine)
        patch.setattr(planning, "_corpus_tokens", lambda _prepared: CORPUS_TOKENS)
        yield


@pytest.mark.parametrize("minutes", [1, 7, 60])
def test_the_budget_fits_and_a_tenth_more_would_not(steady_machine, minutes):
    run = planning.longest_run_within(60 * minutes, PARAMS, None)
    exact, longer = (
        run_on_a_steady_machine(PARAMS.with_values({"train.max_tokens": tokens}))
        for tokens in (run.tokens, run.tokens * 11 // 10)
    )
    assert run.shape == exact.shape
    assert run.seconds == pytest.approx(exact.seconds)
    assert run.seconds <= (1 - planning.SPARE_SHARE) * 60 * minutes < longer.seconds
