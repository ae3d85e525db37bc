"""The stage `tokenizer` fits one BPE model for both languages."""

from tamis.pipeline.stage import run_stage
from tamis.translation.stages.tokens import make_tokenizer

if __name__ == "__main__":
    run_stage(__file__, make_tokenizer)
