"""Average the last checkpoints, and keep that or the best single one as the final model."""

from itertools import chain
from pathlib import Path

from tamis.bounds import DeviceName
from tamis.corpus.matching import leak_hashes
from tamis.corpus.origins import Origins
from tamis.corpus.tables import read_batches, read_table
from tamis.devices import choose_device
from tamis.model_config import WEIGHTS
from tamis.model_folder import save_model
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.pipeline.translation_inputs import stamped
from tamis.seen_sentences import hashes_path, read_hashes, write_hashes
from tamis.storage import write_json
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.checkpoints import Checkpoints
from tamis.training.selection import choose_final


def main(params: Params) -> None:
    valid = read_table(Path("data/raw/valid.parquet"))
    model, metrics = choose_final(
        Checkpoints.open(Path("models/checkpoints")),
        Tokenizer(Path("data/tokenizer.model").read_bytes()),
        valid["src"].to_list(),
        valid["tgt"].to_list(),
        choose_device(params.get("device", DeviceName)),
        Origins.read(Path("data/raw/origins.json")).domains_of(valid),
    )
    save_model(model, folder := Path("models/chosen"))
    hashes = (
        leak_hashes(pairs).ravel() for pairs in read_batches(Path("data/clean/train.parquet"))
    )
    inherited = map(read_hashes, filter(None, [stamped(params, "parent-sentences")]))
    write_hashes(hashes_path(Path("models/final")), chain(hashes, inherited), folder / WEIGHTS)
    write_json(Path("metrics/average.json"), {"final": metrics})


if __name__ == "__main__":
    run_stage(main)
