"""Inject noise, measure every training pair, and filter by the scores."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from tamis.cleaning.audit.findings import Findings
from tamis.cleaning.filtering import decide, divide
from tamis.cleaning.measure import SIDES, Context, Filtering, Rule
from tamis.cleaning.measures.word_models import read_in_domain
from tamis.cleaning.noise import NOISE_SCHEMA, make_noise, with_noise
from tamis.cleaning.rules import all_rules, thresholds_kind
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import AuditSettings, NoiseSettings, ScoreSettings, Selection
from tamis.common.files import write_json
from tamis.common.progress import say
from tamis.common.settings import Count, Seed
from tamis.corpus.origins import Origins
from tamis.corpus.settings import Languages
from tamis.corpus.tables import count_rows, read_batches, read_table, write_table
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS, plugin_measures, plugin_rules
from tamis.translation.inputs import IN_DOMAIN


def inject_noise(params: Params) -> None:
    settings = params.get("noise", NoiseSettings)
    pairs = read_batches(layout.RAW["train"])
    changes = make_noise(pairs, settings, params.get("corpus.seed", Seed))
    write_table(layout.NOISE, changes if settings.rate else [pl.DataFrame(schema=NOISE_SCHEMA)])


def _training_pairs() -> Iterator[pl.DataFrame]:
    return with_noise(layout.RAW["train"], layout.NOISE)


def score_pairs(params: Params) -> None:
    settings, seed = params.get("score", ScoreSettings), params.get("corpus.seed", Seed)
    held_out = (read_table(layout.RAW[name]).select(SIDES) for name in ("valid", "test", "extra"))
    text = IN_DOMAIN.checked(params)
    context = Context(
        params.get("corpus", Languages),
        settings,
        seed,
        held_out=pl.concat(held_out),
        shifted=Findings.read(layout.AUDIT).in_shifted_run(),
        origins=Origins.read(layout.ORIGINS),
        in_domain=read_in_domain(text, settings.sample_pairs, seed) if text else None,
    )
    measures = [*built_in_measures(), *plugin_measures(params)]
    PLUGINS.checked(params)
    score_table(_training_pairs, count_rows(layout.RAW["train"]), measures, context, layout.SCORES)


def read_filtering(params: Params, preset: str, scores: Path) -> tuple[list[Rule], Filtering]:
    rules = all_rules(plugin_rules(pl.read_parquet_schema(scores)))
    thresholds = asdict(params.get(f"filter.{preset}", thresholds_kind(rules)))
    return rules, Filtering(preset, thresholds, params.get("model.max_bytes", Count))


def filter_pairs(params: Params) -> None:
    rules, filtering = read_filtering(params, params.preset_name("filter"), layout.SCORES)
    filtering = replace(filtering, keep_shifted=params.get("audit", AuditSettings).action == "keep")
    selection, seed = params.get("filter", Selection), params.get("corpus.seed", Seed)
    reasons = decide(layout.SCORES, rules, filtering, selection, seed)
    tally = divide(_training_pairs(), reasons, layout.KEPT, layout.REJECTED)
    metrics = tally.metrics(Origins.read(layout.ORIGINS))
    write_json(layout.METRICS["filter"], metrics)
    dropped = ", ".join(f"{n:,} {reason}" for reason, n in metrics["dropped"].items() if n)
    kept, raw = metrics["pairs"]["kept"], metrics["pairs"]["raw"]
    say(f"Kept {kept:,} of {raw:,} pairs. Dropped: {dropped or 'none'}.")
