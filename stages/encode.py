"""Turn the kept pairs and the valid set into token arrays."""

from pathlib import Path

from tamis.bounds import Seed
from tamis.corpus.origins import Origins
from tamis.corpus.settings import Languages
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.tokens.arrays import CorpusFacts
from tamis.tokens.encoding import (
    count_target_tokens,
    encode_table,
    weighted_stretches,
    write_places,
)
from tamis.tokens.tokenizer import Tokenizer


def main(params: Params) -> None:
    languages = params.get("corpus", Languages)
    seed = params.get("corpus.seed", Seed)
    tokenizer = Tokenizer(Path("data/tokenizer.model").read_bytes())
    origins = Origins.read(Path("data/raw/origins.json"))
    kept, folder = Path("data/clean/train.parquet"), Path("data/encoded")
    encode_table(kept, tokenizer, origins, folder, "train")
    write_places(kept, folder)
    encode_table(Path("data/raw/valid.parquet"), tokenizer, origins, folder, "valid")
    CorpusFacts(
        languages.src,
        languages.tgt,
        len(tokenizer),
        count_target_tokens(Path("data/raw/train.parquet"), tokenizer, seed),
        origins.domain_names,
        weighted_stretches(kept, origins),
    ).write(folder)


if __name__ == "__main__":
    run_stage(main)
