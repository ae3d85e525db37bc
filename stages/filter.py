"""The stage `filter` keeps or rejects each pair by its scores, and writes the review page."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.cleaning import filter_pairs

if __name__ == "__main__":
    run_stage(__file__, filter_pairs)
