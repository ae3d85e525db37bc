"""Repair the training pairs, inject noise, measure every pair, and filter by the scores."""

from functools import partial
from pathlib import Path

from tamis.cleaning import driver as cleaning
from tamis.cleaning.noise import NOISE_SCHEMA, make_noise
from tamis.cleaning.settings import NoiseSettings
from tamis.common.files import read_json
from tamis.common.findings import write_metrics
from tamis.common.progress import say
from tamis.common.settings import Seed
from tamis.corpus.shards import write_shards
from tamis.corpus.tables import write_table
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS
from tamis.translation import inputs

HERE = Path()
COMMAND = ("dvc exp run", "-S filter.overrides=overrides.json")


def repair_pairs(params: Params) -> None:
    cleaning.repair_table(params, HERE)


def inject_noise(params: Params) -> None:
    settings = params.get("noise", NoiseSettings)
    noise = partial(make_noise, settings=settings, seed=params.get("corpus.seed", Seed))
    if settings.rate:
        write_shards("Injecting noise", noise, cleaning.repaired_pairs(HERE), layout.NOISE)
    else:
        write_table(layout.NOISE, [NOISE_SCHEMA.to_frame()])


def score_pairs(params: Params) -> None:
    cleaning.score_tables(params, HERE, inputs.trusted_corpora(params))
    for given in (inputs.TRUSTED, inputs.IN_DOMAIN, PLUGINS):
        given.checked(params)
    write_metrics(layout.METRICS["score"], {})


def filter_pairs(params: Params) -> None:
    _, counts = cleaning.filter_tables(params, HERE, read_json(inputs.CORPUS_FILTERS), COMMAND)
    inputs.OVERRIDES.checked(params)
    write_metrics(layout.METRICS["filter"], counts)
    say(f"{cleaning.summary(counts)} Review them in {layout.REVIEW}")
