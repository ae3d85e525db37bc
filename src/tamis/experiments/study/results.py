"""A finished study as data, for runs.csv and results.json."""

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
    trial: Trial
    run: Run
    measured: Measured


def run_row(grid: Grid, trial: Trial, finished: Finished | None) -> dict[str, object]:
    row: dict[str, object] = {"experiment": trial.name}
    row |= {**dict(zip(grid.factors, trial.arm, strict=True)), "seed": trial.seed}
    if not finished:
        return {**row, "failure": trial.failure}
    for split, scored in (("valid", finished.measured.valid), ("test", finished.measured.test)):
        for metric, counts in scored.counts.items():
            row[f"{split}.{metric.key}"] = round(metric.score(counts), metric.digits)
    return {**row, **finished.run.facts(), "commit": trial.commit}


def results_json(
    study: Study, analysis: Analysis, runs: list[dict[str, object]], verdict: str
) -> dict[str, Any]:
    grid, main = study.grid, analysis.metrics[0]

    def levels(arm: Arm) -> dict[str, str]:
        return dict(zip(grid.factors, arm, strict=True))

    def figures(estimate: Estimate, metric: Metric, *names: str) -> dict[str, float]:
        return {name: round(getattr(estimate, name), metric.digits) + 0.0 for name in names}

    def effect(estimate: Estimate, metric: Metric) -> dict[str, object]:
        if estimate.seeds == 1:
            return {**figures(estimate, metric, "value"), "significant": False}
        return {
            **figures(estimate, metric, "value", "low", "high", "detectable"),
            "p": round(estimate.p, 4),
            "significant": estimate.is_significant,
            "seeds_for_half": estimate.seeds_to_detect(estimate.detectable / 2),
        }

    def described(found: Effect) -> dict[str, object]:
        contrast = found.contrast
        fields: dict[str, object] = {
            "change": contrast.label,
            "interaction": contrast.kind == "interaction",
        }
        fields |= {"subject": contrast.subject} if contrast.subject else {}
        if contrast.kind != "interaction":
            fields["verdict"] = verdict_of(contrast, found.main, main)
        fields |= {metric.key: effect(each, metric) for metric, each in found.estimates.items()}
        if other := found.elsewhere:
            fields["other_corpora"] = {
                "verdict": verdict_of(contrast, other, main),
                **effect(other, main),
            }
        return fields | {"parts": {name: effect(each, main) for name, each in found.parts.items()}}

    return {
        "format_version": FORMAT_VERSION,
        "name": study.name,
        "factors": grid.factors,
        "in_every_run": grid.constants | study.shared,
        "metric": main.key,
        "verdict": verdict,
        "winner": None if analysis.winner is None else levels(analysis.winner),
        "arms": [
            {
                "name": grid.label(arm),
                "levels": levels(arm),
                "settings": {k: v for k, v in grid.settings(arm).items() if k in grid.varied},
                "seeds": means[main].seeds,
                "valid": {main.key: round(analysis.valid[arm], main.digits)},
                "test": {
                    m.key: figures(estimate, m, "value", "low", "high")
                    for m, estimate in means.items()
                },
            }
            for arm, means in analysis.means.items()
        ],
        "effects": list(map(described, analysis.effects)),
        "runs": runs,
    }
