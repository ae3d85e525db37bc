"""The stage `encode` turns the kept pairs into token arrays."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.tokens import encode_pairs

if __name__ == "__main__":
    run_stage(__file__, encode_pairs)
