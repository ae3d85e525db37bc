"""Fit the tokenizer that both languages share, and turn the kept pairs into token arrays."""

from dataclasses import replace
from pathlib import Path

from tamis.common.files import fingerprint, read_json, write_json
from tamis.common.progress import say
from tamis.common.settings import Auto, Count, Seed
from tamis.corpus.origins import Origins
from tamis.errors import UserError
from tamis.models.folder import is_imported, reading
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.text.languages import Languages
from tamis.tokens.arrays import EncodedPairs
from tamis.tokens.fitting import fit_on_table
from tamis.tokens.imported import VOCABULARY, bundled, load_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.translation.inputs import READY_TOKENIZER
from tamis.translation.native import encoding
from tamis.translation.synthetic import mixing
from tamis.translation.synthetic.settings import BACK_TRANSLATED, DISTILLED, SyntheticSettings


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
            is_public = is_imported(ready.parent) and ready.name == VOCABULARY
            tgt = params.get("corpus.tgt", str)
            serialized = bundled(ready.parent, tgt) if is_public else ready.read_bytes()
            tokenizer = load_tokenizer(serialized)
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
    tokenizer, origins = load_tokenizer(layout.TOKENIZER.read_bytes()), Origins.read(layout.ORIGINS)
    made = read_json(layout.METRICS["synthetic"]).get("synthetic", {})
    # A teacher's translations take the place of the real targets.
    tables = [layout.KEPT] * (DISTILLED not in made) + [layout.SYNTHETIC]
    tokens = encoding.count_tokens(layout.RAW["train"], tokenizer, seed)
    tokens += mixing.text_tokens(params, tokenizer, Path())
    way = languages.src, languages.tgt
    facts = encoding.encode_corpus(
        tables, layout.RAW["valid"], tokenizer, origins, layout.ENCODED, way, tokens
    )
    if BACK_TRANSLATED in made:
        targets, weight = (
            EncodedPairs.open(layout.ENCODED, "train").tgt,
            params.get("synthetic", SyntheticSettings).weight,
        )
        stretches, share = mixing.weighted(
            facts.stretches, targets, made[BACK_TRANSLATED]["kept"], weight
        )
        facts = replace(facts, stretches=stretches, back_translated_share=round(share, 4))
        say(f"Back-translations have the weight {stretches[-1][1]:.3g}, and {share:.0%} of tokens.")
    facts.write(layout.ENCODED)
