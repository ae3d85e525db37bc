from tamis.lm.stages.text import encode_text
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, encode_text)
