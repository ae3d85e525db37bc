from tamis.lm.stages.text import settle_text
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, settle_text)
