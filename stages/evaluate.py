"""The stage `evaluate` scores the chosen model, and stores it as the final one."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.evaluate import evaluate_model

if __name__ == "__main__":
    run_stage(__file__, evaluate_model)
