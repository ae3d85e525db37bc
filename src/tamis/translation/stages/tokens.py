"""Fit the tokenizer that both languages share, and turn the kept pairs into token arrays."""

from tamis.common.files import fingerprint, write_json
from tamis.common.progress import say
from tamis.common.settings import Auto, Count, Seed
from tamis.corpus.origins import Origins
from tamis.corpus.settings import Languages
from tamis.errors import UserError
from tamis.models.folder import reading
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.arrays import LEXICON, CorpusFacts, EncodedPairs
from tamis.tokens.fitting import fit_on_table
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import Tokenizer
from tamis.translation import encoding
from tamis.translation.inputs import READY_TOKENIZER


def most_merges(params: Params) -> float:
    preset, budget = params.get("model.preset", str), params.get("train.max_tokens", Count | Auto)
    if budget == "auto":  # that covers the whole corpus, up to this limit
        budget = params.get(f"train.by_model.{preset}.max_tokens", Count)
    width = params.get(f"model.{preset}.width", Count)
    return params.get("tokenizer", TokenizerSettings).most_merges(width, budget)


def make_tokenizer(params: Params) -> None:
    settings = params.get("tokenizer", TokenizerSettings)
    domains = Origins.read(layout.ORIGINS).domain_names
    if ready := READY_TOKENIZER.checked(params):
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
        table = layout.RAW["train"] if settings.fit_on == "raw" else layout.KEPT
        seed = params.get("corpus.seed", Seed)
        tokenizer = fit_on_table(
            table, settings, seed, domains, most_merges(params), encoding.prepared
        )
    layout.TOKENIZER.write_bytes(tokenizer.serialized)
    metrics = {"pieces": len(tokenizer), "fingerprint": fingerprint(tokenizer.serialized)}
    write_json(layout.METRICS["tokenizer"], {"tokenizer": metrics})
    say(f"The tokenizer has {len(tokenizer):,} pieces.")


def encode_pairs(params: Params) -> None:
    languages, seed = params.get("corpus", Languages), params.get("corpus.seed", Seed)
    tokenizer, origins = Tokenizer(layout.TOKENIZER.read_bytes()), Origins.read(layout.ORIGINS)
    for split, table in (("train", layout.KEPT), ("valid", layout.RAW["valid"])):
        encoding.encode_table(table, tokenizer, origins, layout.ENCODED, split)
    encoding.write_places(layout.KEPT, layout.ENCODED)
    pairs = EncodedPairs.open(layout.ENCODED, "train")
    encoding.learn_lexicon(pairs, len(tokenizer)).tofile(layout.ENCODED / LEXICON)
    CorpusFacts(
        languages.src,
        languages.tgt,
        len(tokenizer),
        encoding.count_target_tokens(layout.RAW["train"], tokenizer, seed),
        origins.domain_names,
        encoding.weighted_stretches(layout.KEPT, origins),
        encoding.known_stand_ins(pairs, tokenizer),
    ).write(layout.ENCODED)
