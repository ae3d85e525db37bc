"""Interpolate the three models, with weights that are fitted on valid."""

from tamis.evaluation.text_likelihood import TextScores
from tamis.language.folder import MODELS, PARTS, save_mixture
from tamis.language.predictors import fit_mixture, mix
from tamis.pipeline.language import HELD_OUT, EncodedText, scores_path
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.progress import say


def main(_: Params) -> None:
    scores = {
        split: {
            name: TextScores.read(scores_path(name, split).read_bytes()).scores for name in PARTS
        }
        for split in HELD_OUT
    }
    weights = fit_mixture(scores["valid"])
    say("Weights: " + ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items()))
    save_mixture({name: MODELS / name for name in PARTS}, weights, MODELS / "mixture")
    EncodedText.open().write_scores("mixture", {s: mix(own, weights) for s, own in scores.items()})


if __name__ == "__main__":
    run_stage(main)
