"""The stage `reverse` trains the model for back-translation, if one is needed."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.synthetic import train_reverse

if __name__ == "__main__":
    run_stage(__file__, train_reverse)
