"""Turn a finished study into the data of runs.csv and results.json."""

from dataclasses import dataclass
from typing import Any

from tamis.evaluation.effects import Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.runs import Run
from tamis.experiments.study.analysis import Analysis, Effect, Measured
from tamis.experiments.study.findings import verdict_of
from tamis.experiments.study.grid import Arm, Grid
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Finished:
    """This is a trial that has succeeded, with its recorded run and its scores."""

    trial: Trial
    run: Run
    measured: Measured


def run_row(grid: Grid, trial: Trial, finished: Finished | None) -> dict[str, object]:
    """Return a trial's row of runs.csv: its levels and seed, and its results or its failure."""
    row: dict[str, object] = {"experiment": trial.name, **grid.levels(trial.arm)}
    row["seed"] = trial.seed
    if not finished:
        return {**row, "failure": trial.failure}
    for split, scored in (("valid", finished.measured.valid), ("test", finished.measured.test)):
        for metric in scored.counts:
            row[f"{split}.{metric.key}"] = round(scored.score(metric), metric.digits)
    return {**row, **finished.run.facts(), "commit": trial.commit}


def results_json(
    study: Study, analysis: Analysis, runs: list[dict[str, object]], verdict: str
) -> dict[str, Any]:
    """Return the main part of results.json. `runs` are the rows of runs.csv."""
    grid = study.grid
    main = analysis.metrics[0]
    return {
        "format_version": FORMAT_VERSION,
        "name": study.name,
        "factors": grid.factors,
        "in_every_run": grid.constants | study.shared,
        "metric": main.key,
        "verdict": verdict,
        "winner": None if analysis.winner is None else grid.levels(analysis.winner),
        "arms": [_arm_json(grid, analysis, arm) for arm in analysis.means],
        "effects": [_effect_json(effect, main) for effect in analysis.effects],
        "runs": runs,
    }


def _arm_json(grid: Grid, analysis: Analysis, arm: Arm) -> dict[str, object]:
    main = analysis.metrics[0]
    means = analysis.means[arm]
    return {
        "name": grid.label(arm),
        "levels": grid.levels(arm),
        "settings": {key: value for key, value in grid.settings(arm).items() if key in grid.varied},
        "seeds": means[main].seeds,
        "valid": {main.key: round(analysis.valid[arm], main.digits)},
        "test": {metric.key: _interval_json(mean, metric) for metric, mean in means.items()},
    }


def _effect_json(effect: Effect, main: Metric) -> dict[str, object]:
    contrast = effect.contrast
    is_interaction = contrast.kind == "interaction"
    fields: dict[str, object] = {"change": contrast.label, "interaction": is_interaction}
    if contrast.subject:
        fields["subject"] = contrast.subject
    if not is_interaction:
        fields["verdict"] = verdict_of(contrast, effect.main, main)
    for metric, estimate in effect.estimates.items():
        fields[metric.key] = _estimate_json(estimate, metric)
    if effect.elsewhere:
        fields["other_corpora"] = {
            "verdict": verdict_of(contrast, effect.elsewhere, main),
            **_estimate_json(effect.elsewhere, main),
        }
    fields["parts"] = {name: _estimate_json(part, main) for name, part in effect.parts.items()}
    return fields


def _estimate_json(estimate: Estimate, metric: Metric) -> dict[str, object]:
    """Return the figures of an effect. With one seed, it has a value but no interval."""
    if estimate.seeds == 1:
        return {"value": _rounded(estimate.value, metric), "significant": False}
    return {
        **_interval_json(estimate, metric),
        "detectable": _rounded(estimate.detectable, metric),
        "p": round(estimate.p, 4),
        "significant": estimate.is_significant,
        "seeds_for_half": estimate.seeds_to_detect(estimate.detectable / 2),
    }


def _interval_json(estimate: Estimate, metric: Metric) -> dict[str, float]:
    return {
        "value": _rounded(estimate.value, metric),
        "low": _rounded(estimate.low, metric),
        "high": _rounded(estimate.high, metric),
    }


def _rounded(value: float, metric: Metric) -> float:
    return round(value, metric.digits) + 0.0  # the sum turns -0.0 into 0.0
