"""The stage `download` reads and audits the corpus, and settles train, valid and test."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.download import download

if __name__ == "__main__":
    run_stage(__file__, download)
