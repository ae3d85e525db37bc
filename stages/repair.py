"""The stage `repair` mends entities, mojibake and soft hyphens in the training pairs."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.cleaning import repair_pairs

if __name__ == "__main__":
    run_stage(__file__, repair_pairs)
