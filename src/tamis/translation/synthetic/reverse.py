"""Train the model that translates from the target language, on the kept pairs."""

import shutil
from dataclasses import replace
from pathlib import Path

from torch.distributed import is_torchelastic_launched

from tamis.common.findings import write_metrics
from tamis.common.progress import say
from tamis.common.settings import Seed
from tamis.corpus.origins import Origins
from tamis.corpus.shards import shards_of, write_shards
from tamis.corpus.splits import TURNED
from tamis.corpus.tables import PAIR_SCHEMA, read_table
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.text.languages import Languages
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.fitting import fit_on_table
from tamis.tokens.settings import TokenizerSettings
from tamis.tokens.tokenizer import TOKENIZER, Tokenizer
from tamis.training.checkpoints import Checkpoints
from tamis.training.plan import budget
from tamis.training.stage import RESUMABLE, device_of, launched_others, training_run
from tamis.translation.native import encoding
from tamis.translation.native.folder import save_model
from tamis.translation.native.task import TranslationTask, new_model, train_translator
from tamis.translation.stages.average import choose_final
from tamis.translation.stages.tokens import most_merges
from tamis.translation.stages.train import training_settings
from tamis.translation.synthetic.settings import reverse_params

WORK = Path("data/.reverse")
ENCODED, CHECKPOINTS = WORK / "encoded", WORK / "checkpoints"


def train_reverse_model(given: Params) -> None:
    """Its seed is the corpus's, so that all seeds of the forward model share it."""
    params = reverse_params(given)
    (settings, by_model), shape = training_settings(params), params.preset("model", Shape)
    seed, device = params.get("corpus.seed", Seed), device_of(params)
    identifying = params.values_read(without=RESUMABLE)
    if not is_torchelastic_launched():
        _encode(params, seed)
        say("Training the reverse model.")
    if launched_others("stages.reverse", settings.parallel, device):
        return
    corpus, tokenizer = EncodedCorpus.open(ENCODED), Tokenizer((WORK / TOKENIZER).read_bytes())
    # A budget that was raised for the synthetic pairs would overfit the real ones.
    budgets = (settings, replace(settings, max_tokens="auto"))
    tokens = min(budget(each, by_model, corpus.facts.unfiltered_target_tokens) for each in budgets)
    stamp, metrics = layout.TRANSLATION.stamp("reverse"), layout.METRICS["reverse"]
    with training_run(stamp, identifying, [ENCODED], device, CHECKPOINTS, metrics) as run:
        model = new_model(
            corpus, tokenizer, shape, seed, run.group.device, None, settings.lexicon_init
        )
        task = TranslationTask(model, corpus, replace(settings, max_tokens=tokens), by_model, seed)
        train_translator(task, run)
        if run.group.is_main:
            valid = read_table(layout.RAW["valid"])
            texts = valid["tgt"].to_list(), valid["src"].to_list()
            model, _, found = choose_final(Checkpoints.open(CHECKPOINTS), tokenizer, *texts, device)
            save_model(model, layout.REVERSE)
            write_metrics(
                metrics, {"reverse": {"tokens": tokens, "valid": found[str(found["chosen"])]}}
            )
    if run.group.is_main:
        shutil.rmtree(WORK)


def _encode(params: Params, seed: int) -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    tables = {"train": layout.KEPT, "valid": layout.RAW["valid"], "raw": layout.RAW["train"]}
    for name, table in tables.items():
        write_shards(
            "Turning pairs",
            lambda shard: shard.read(list(PAIR_SCHEMA)).with_columns(**TURNED),
            shards_of(table),
            WORK / name,
        )
    settings, languages = (
        params.get("tokenizer", TokenizerSettings),
        params.get("corpus", Languages),
    )
    tokenizer = fit_on_table(
        WORK / "raw", settings, seed, (), most_merges(params), encoding.prepared
    )
    (WORK / TOKENIZER).write_bytes(tokenizer.serialized)
    origins = Origins(weights=Origins.read(layout.ORIGINS).weights)
    tokens = encoding.count_tokens(WORK / "raw", tokenizer, seed)
    facts = encoding.encode_corpus(
        [WORK / "train"],
        WORK / "valid",
        tokenizer,
        origins,
        ENCODED,
        (languages.tgt, languages.src),
        tokens,
    )
    facts.write(ENCODED)
