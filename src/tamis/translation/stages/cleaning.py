"""Repair the training pairs, inject noise, measure every pair, and filter by the scores."""

from functools import partial
from pathlib import Path

from tamis.cleaning import driver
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

# A stage runs in the project's folder.
PROJECT = Path()
# The review page shows this command for filtering again, and this option for passing the reviewer's
# overrides.
COMMAND = ("dvc exp run", "-S filter.overrides=overrides.json")


def repair_pairs(params: Params) -> None:
    """Run the stage `repair`, which stores the training pairs that a repair changes."""
    driver.repair_table(params, PROJECT)


def inject_noise(params: Params) -> None:
    """Run the stage `noise`, which stores corrupted targets for a share of the training pairs."""
    settings = params.get("noise", NoiseSettings)
    corrupt = partial(make_noise, settings=settings, seed=params.get("corpus.seed", Seed))
    if settings.rate:
        write_shards("Injecting noise", corrupt, driver.repaired_pairs(PROJECT), layout.NOISE)
    else:
        write_table(layout.NOISE, [NOISE_SCHEMA.to_frame()])


def score_pairs(params: Params) -> None:
    """Run the stage `score`, which applies every measure to every training pair."""
    driver.score_tables(params, PROJECT, inputs.trusted_corpora(params))
    # This fails if one of the user's files has changed since the stage `source` hashed it.
    for user_files in (inputs.TRUSTED, inputs.IN_DOMAIN, PLUGINS):
        user_files.checked(params)
    # The stage has no figures of its own, but its warnings are stored in this file.
    write_metrics(layout.METRICS["score"], {})


def filter_pairs(params: Params) -> None:
    """Run the stage `filter`, which keeps or rejects each pair and writes the review page."""
    _, counts = driver.filter_tables(params, PROJECT, read_json(inputs.CORPUS_FILTERS), COMMAND)
    inputs.OVERRIDES.checked(params)
    write_metrics(layout.METRICS["filter"], counts)
    say(f"{driver.summary(counts)} Review them in {layout.REVIEW}")
