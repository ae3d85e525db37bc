"""Fit the tokenizer that both languages share."""

from pathlib import Path

from tamis.bounds import Seed
from tamis.corpus.origins import Origins
from tamis.errors import UserError
from tamis.model_config import reading
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.pipeline.translation_inputs import stamped
from tamis.progress import say
from tamis.storage import fingerprint, write_json
from tamis.tokens.fitting import fit_on_table
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import Tokenizer


def main(params: Params) -> None:
    settings = params.get("tokenizer", TokenizerSettings)
    table = Path("data", settings.fit_on, "train.parquet")
    domains = Origins.read(Path("data/raw/origins.json")).domain_names
    if ready := stamped(params, "ready-tokenizer"):
        say(f"The tokenizer is {ready}, and is not fitted again.")
        with reading(ready):
            tokenizer = Tokenizer(ready.read_bytes())
        if unknown := [domain for domain in domains if not tokenizer.has_domain(domain)]:
            raise UserError(
                f"{ready} has no piece for the domain {unknown[0]}. "
                "Remove that domain from corpus.files, or fit a new tokenizer."
            )
        if not tokenizer.is_like_ours():
            raise UserError(f"{ready} was not fitted by Tamis. Name a run's tokenizer.model.")
    else:
        tokenizer = fit_on_table(table, settings, params.get("corpus.seed", Seed), domains)
    Path("data/tokenizer.model").write_bytes(tokenizer.serialized)
    metrics = {"pieces": len(tokenizer), "fingerprint": fingerprint(tokenizer.serialized)}
    write_json(Path("metrics/tokenizer.json"), {"tokenizer": metrics})
    say(f"The tokenizer has {len(tokenizer):,} pieces.")


if __name__ == "__main__":
    run_stage(main)
