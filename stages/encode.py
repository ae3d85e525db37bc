"""Turn the kept pairs and the valid set into token arrays."""

from pathlib import Path

from tamis.bounds import Seed
from tamis.corpus.settings import Languages
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.tokens.arrays import CorpusFacts
from tamis.tokens.encoding import count_target_tokens, encode_table
from tamis.tokens.tokenizer import Tokenizer


def main(params: Params) -> None:
    languages = params.get("corpus", Languages)
    seed = params.get("corpus.seed", Seed)
    tokenizer = Tokenizer(Path("data/tokenizer.model").read_bytes())
    folder = Path("data/encoded")
    encode_table(Path("data/clean/train.parquet"), tokenizer, folder, "train")
    encode_table(Path("data/raw/valid.parquet"), tokenizer, folder, "valid")
    unfiltered = count_target_tokens(Path("data/raw/train.parquet"), tokenizer, seed)
    CorpusFacts(languages.src, languages.tgt, len(tokenizer), unfiltered).write(folder)


if __name__ == "__main__":
    run_stage(main)
