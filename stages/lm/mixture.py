from tamis.lm.stages.ngram import mix_models
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, mix_models)
