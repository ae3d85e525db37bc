from tamis.lm.stages.text import sweep_vocabulary
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, sweep_vocabulary)
