from tamis.pipeline.stage import run_stage
from tamis.translation.stages.average import choose_model

if __name__ == "__main__":
    run_stage(__file__, choose_model)
