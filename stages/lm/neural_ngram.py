from tamis.lm.stages.train import train_and_publish
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, lambda params: train_and_publish("neural_ngram", params))
