"""Train the model that translates from the target language, for back-translation.

The tables are written with their sides swapped into a folder that is laid out like a project.
The code of the stages `tokenizer`, `encode`, `train` and `average` then runs in that folder.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
from torch.distributed import is_torchelastic_launched

from tamis.common.findings import write_metrics
from tamis.common.progress import say
from tamis.corpus.origins import Origins
from tamis.corpus.shards import Shard, shards_of, write_shards
from tamis.corpus.splits import TURNED
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.arrays import EncodedCorpus
from tamis.training.plan import budget
from tamis.translation.choice import most_merges, training_settings
from tamis.translation.native.folder import save_model
from tamis.translation.stages.average import choose_model_in
from tamis.translation.stages.tokens import encode_tables_in, fit_tokenizer_in
from tamis.translation.stages.train import (
    is_left_to_other_processes,
    training_in,
)
from tamis.translation.synthetic.settings import reverse_params

# This folder is laid out like a project. It is removed once the model is saved.
FOLDER = Path("data/.reverse")


def train_reverse_model(project_params: Params) -> None:
    """Train on the kept pairs with their sides swapped, and write the model to models/reverse."""
    params = reverse_params(project_params)
    # With several processes, torchrun runs this function again in each of them. Only the launching
    # process prepares the data.
    if not is_torchelastic_launched():
        _write_swapped_tables()
        fit_tokenizer_in(FOLDER, params, most_merges(params))
        encode_tables_in(FOLDER, params, [layout.KEPT])
        say("Training the reverse model.")
    if is_left_to_other_processes("reverse", params):
        return
    tokens = _budget(params)
    with_budget = params.with_values({"train.max_tokens": tokens})
    with training_in(FOLDER, "reverse", with_budget) as finished:
        if finished:
            model, _, scores = choose_model_in(FOLDER, params)
            save_model(model, layout.REVERSE)
            figures = {"tokens": tokens, "valid": scores[scores["chosen"]]}
            write_metrics(layout.METRICS["reverse"], {"reverse": figures})
    if finished:
        shutil.rmtree(FOLDER)


def _write_swapped_tables() -> None:
    """Write the tables into an empty `FOLDER` with their sides swapped.

    The corpora keep their weights, and lose their domains.
    """

    def swapped(shard: Shard) -> pl.DataFrame:
        return shard.read(list(PAIR_SCHEMA)).with_columns(**TURNED)

    shutil.rmtree(FOLDER, ignore_errors=True)
    for table in (layout.KEPT, layout.RAW["valid"], layout.RAW["train"]):
        write_shards("Turning pairs", swapped, shards_of(table), FOLDER / table)
    Origins(weights=Origins.read(layout.ORIGINS).weights).write(FOLDER / layout.ORIGINS)


def _budget(params: Params) -> int:
    """Return the target tokens to train for, which are never more than `auto` would give.

    The user may have raised `train.max_tokens` to cover the synthetic pairs. The reverse model
    trains only on the real pairs, and would overfit with such a budget.
    """
    settings, by_model = training_settings(params)
    corpus_tokens = EncodedCorpus.open(FOLDER / layout.ENCODED).facts.unfiltered_target_tokens
    asked_for = budget(settings, by_model, corpus_tokens)
    automatic = budget(replace(settings, max_tokens="auto"), by_model, corpus_tokens)
    return min(asked_for, automatic)
