"""The stage `train` trains the Transformer."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.train import train_model

if __name__ == "__main__":
    run_stage(__file__, train_model)
