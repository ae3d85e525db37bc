"""Fit the tokenizer that both languages share, and turn the kept pairs into token arrays."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tamis.common.files import fingerprint, read_json, write_json
from tamis.common.progress import say
from tamis.common.settings import Seed
from tamis.corpus.origins import Origins
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.text.languages import Languages
from tamis.tokens.arrays import CorpusFacts, EncodedPairs
from tamis.tokens.fitting import fit_on_table
from tamis.tokens.imported import load_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import Tokenizer
from tamis.translation.choice import MOST_MERGES
from tamis.translation.inputs import READY_TOKENIZER
from tamis.translation.native import encoding
from tamis.translation.native.config import read_tokenizer_file
from tamis.translation.native.settings import EncodeSettings
from tamis.translation.synthetic import mixing
from tamis.translation.synthetic.settings import BACK_TRANSLATED, DISTILLED, SyntheticSettings


def make_tokenizer(params: Params) -> None:
    """Run the stage `tokenizer`: fit a tokenizer, or copy the one that the params name."""
    if ready := READY_TOKENIZER.checked(params):
        say(f"The tokenizer is {ready}, and is not fitted again.")
        tokenizer = _read_ready_tokenizer(ready, params.get("corpus.tgt", str))
        layout.TOKENIZER.write_bytes(tokenizer.serialized)
    else:
        tokenizer = fit_tokenizer_in(Path(), params, read_json(MOST_MERGES))
    metrics = {"pieces": len(tokenizer), "fingerprint": fingerprint(tokenizer.serialized)}
    write_json(layout.METRICS["tokenizer"], {"tokenizer": metrics})
    say(f"The tokenizer has {len(tokenizer):,} pieces.")


def fit_tokenizer_in(folder: Path, params: Params, most_merges: float) -> Tokenizer:
    """Fit and write the tokenizer of a folder that is laid out like a project."""
    settings = params.get("tokenizer", TokenizerSettings)
    table = layout.RAW["train"] if settings.fit_on == "raw" else layout.KEPT
    tokenizer = fit_on_table(
        folder / table,
        settings,
        params.get("corpus.seed", Seed),
        Origins.read(folder / layout.ORIGINS).domain_names,
        most_merges,
        encoding.prepare_pairs,
    )
    (folder / layout.TOKENIZER).write_bytes(tokenizer.serialized)
    return tokenizer


def _read_ready_tokenizer(path: Path, tgt: str) -> Tokenizer:
    """Read the tokenizer of another run or of a parent model, if it suits this corpus."""
    tokenizer = read_tokenizer_file(path, tgt)
    for domain in Origins.read(layout.ORIGINS).domain_names:
        if not tokenizer.has_domain(domain):
            raise UserError(
                f"{path} has no piece for the domain {domain}. "
                "Remove that domain from corpus.files, or fit a new tokenizer."
            )
    if not tokenizer.is_trainable():
        raise UserError(f"{path} was not fitted by Tamis. Name a run's tokenizer.model.")
    return tokenizer


def encode_pairs(params: Params) -> None:
    """Run the stage `encode`, on the kept pairs and any synthetic ones."""
    made = read_json(layout.METRICS["synthetic"]).get("synthetic", {})
    # A teacher's translations take the place of the real targets.
    tables = [layout.SYNTHETIC] if DISTILLED in made else [layout.KEPT, layout.SYNTHETIC]
    facts = encode_tables_in(Path(), params, tables)
    if BACK_TRANSLATED in made:
        _weigh_back_translations(params, facts, made[BACK_TRANSLATED]["kept"])


def _weigh_back_translations(params: Params, facts: CorpusFacts, count: int) -> None:
    """Give the back-translations a sampling weight, and rewrite corpus.json with it.

    They are the last `count` training pairs.
    """
    targets = EncodedPairs.open(layout.ENCODED, "train").tgt
    settings = params.get("synthetic", SyntheticSettings)
    stretches, share = mixing.weigh_back_translations(facts.stretches, targets, count, settings)
    replace(facts, stretches=stretches, back_translated_share=round(share, 4)).write(layout.ENCODED)
    _, weight = stretches[-1]
    say(f"Back-translations have the weight {weight:.3g}, and {share:.0%} of tokens.")


def encode_tables_in(folder: Path, params: Params, tables: Sequence[Path]) -> CorpusFacts:
    """Encode these training tables and the valid set of a folder laid out like a project."""
    languages = params.get("corpus", Languages)
    tokenizer = load_tokenizer((folder / layout.TOKENIZER).read_bytes())
    seed = params.get("corpus.seed", Seed)
    unfiltered_tokens = encoding.count_tokens(folder / layout.RAW["train"], tokenizer, seed)
    unfiltered_tokens += mixing.text_tokens(params, tokenizer, folder)
    facts = encoding.encode_corpus(
        [folder / table for table in tables],
        folder / layout.RAW["valid"],
        tokenizer,
        Origins.read(folder / layout.ORIGINS),
        folder / layout.ENCODED,
        (languages.src, languages.tgt),
        unfiltered_tokens,
        params.get("encode", EncodeSettings),
    )
    facts.write(folder / layout.ENCODED)
    return facts
