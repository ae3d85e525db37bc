"""The stage `noise` corrupts a share of the training pairs, which is none by default."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.cleaning import inject_noise

if __name__ == "__main__":
    run_stage(__file__, inject_noise)
