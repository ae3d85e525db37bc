from tamis.lm.stages.ngram import count_ngrams
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, count_ngrams)
