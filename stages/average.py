"""The stage `average` averages the last checkpoints, and keeps that or the best one."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.average import choose_model

if __name__ == "__main__":
    run_stage(__file__, choose_model)
