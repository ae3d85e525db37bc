"""The stage `score` measures every training pair."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.cleaning import score_pairs

if __name__ == "__main__":
    run_stage(__file__, score_pairs)
