"""The stage `synthesize` makes and cleans back-translated pairs and a teacher's, if any."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.synthetic import synthesize

if __name__ == "__main__":
    run_stage(__file__, synthesize)
