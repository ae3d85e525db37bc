"""Average the last checkpoints, and keep that average or the best single checkpoint."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import torch

from tamis.common.files import read_json, write_json
from tamis.common.parallel import map_in_order
from tamis.corpus.origins import Origins
from tamis.corpus.overlap import key_hashes
from tamis.corpus.shards import read_sample
from tamis.corpus.tables import read_batches, read_table
from tamis.decoding.settings import GREEDY
from tamis.evaluation.metric import Outputs, count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.likelihood import PERPLEXITY
from tamis.models.folder import CONFIG, WEIGHTS
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.imported import load_tokenizer
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.checkpoints import Checkpoints
from tamis.training.stage import device_of
from tamis.translation.inputs import CONTRIBUTORS_SENTENCES, PARENT
from tamis.translation.length_penalty import best_length_penalty
from tamis.translation.lexicon.learning import (
    SAMPLED_PAIRS,
    learn_lexicon,
    with_false_alarms_silenced,
    with_inherited,
)
from tamis.translation.lexicon.stored import Lexicon
from tamis.translation.native.config import ModelConfig, read_config
from tamis.translation.native.folder import TrainedModel, build_network, read_lexicon, save_model
from tamis.translation.native.model import NativeModel
from tamis.translation.native.seen_sentences import read_hashes, write_hashes
from tamis.translation.results import VALID_LIKELIHOOD
from tamis.translation.scoring import TextPairs, text_pairs, translate_set, with_likelihood


class FinalModel(NamedTuple):
    """This is the model that was chosen among a run's checkpoints, with the deciding scores."""

    model: TrainedModel
    valid_outputs: Outputs
    metrics: dict[str, Any]  # the scores of "average" and "best", and which of them is "chosen"


class _Contender(NamedTuple):
    """A contender is a model that may become the final one, with its results on the valid set."""

    model: TrainedModel
    outputs: Outputs
    bleu: float
    perplexity: float

    def scores(self) -> dict[str, float]:
        """Return both scores under their keys in the stage's metrics."""
        return {"greedy_bleu": self.bleu, "perplexity": self.perplexity}


def choose_model(params: Params) -> None:
    """Run the stage `average`, and record the words and sentences that the model was trained on."""
    model, outputs, metrics = choose_model_in(Path(), params)
    lexicon = _lexicon_of_run(params, model.config)
    save_model(replace(model, lexicon=lexicon.serialized()), layout.CHOSEN)
    write_json(layout.CHOSEN / VALID_LIKELIHOOD, {"bits": outputs.bits, "tokens": outputs.tokens})
    _write_seen_sentences(params)
    metrics["length_penalty"] = best_length_penalty(model, _valid_pairs(Path()))
    write_json(layout.METRICS["average"], {"final": metrics})


def _lexicon_of_run(params: Params, config: ModelConfig) -> Lexicon:
    """Learn the lexicon of this run's training pairs, and merge that of its parent into it."""
    lexicon = learn_lexicon(_sample(layout.KEPT), _sample(layout.SYNTHETIC)["tgt"])
    if parent_file := PARENT.checked(params):
        lexicon = with_inherited(lexicon, _parents_lexicon(parent_file.parent, config))
    return with_false_alarms_silenced(lexicon, read_table(layout.RAW["valid"]))


def _sample(table: Path) -> pl.DataFrame:
    """Return the pairs of a table that a lexicon is learned from."""
    return read_sample(table, SAMPLED_PAIRS, seed=0)


def _parents_lexicon(folder: Path, config: ModelConfig) -> Lexicon | None:
    """Return the lexicon of a fine-tuned model's parent, if it has one of the same languages."""
    serialized = read_lexicon(folder)
    if serialized and read_config(folder, config.tgt).facts.translates(config.src, config.tgt):
        return Lexicon.parse(serialized)
    return None


def _write_seen_sentences(params: Params) -> None:
    """Write the hashes of this run's training sentences, for later checks for leaks.

    The known training sentences of its parent, reverse model and teachers are included.
    """
    batches = chain(
        read_batches(layout.KEPT, ["src", "tgt"]), read_batches(layout.SYNTHETIC, ["src", "tgt"])
    )
    hashes = map_in_order(key_hashes, batches)
    CONTRIBUTORS_SENTENCES.checked(params)
    inherited = [read_hashes(path) for path in CONTRIBUTORS_SENTENCES.find(params).values()]
    write_hashes(layout.SEEN_SENTENCES, chain(hashes, inherited), layout.CHOSEN / WEIGHTS)


def choose_model_in(folder: Path, params: Params) -> FinalModel:
    """Choose among the checkpoints of a folder that is laid out like a project."""
    return choose_final(
        Checkpoints.open(folder / layout.CHECKPOINTS),
        load_tokenizer((folder / layout.TOKENIZER).read_bytes()),
        _valid_pairs(folder),
        device_of(params),
    )


def _valid_pairs(folder: Path) -> TextPairs:
    valid = read_table(folder / layout.RAW["valid"])
    return text_pairs(valid, Origins.read(folder / layout.ORIGINS))


def choose_final(
    checkpoints: Checkpoints, tokenizer: Tokenizer, valid: TextPairs, device: torch.device
) -> FinalModel:
    """Return the average of the last checkpoints or the best one, whichever has more valid BLEU.

    The search is greedy, so that the choice does not depend on the beam. Perplexity breaks a tie.
    """
    config = ModelConfig.from_dict(read_json(checkpoints.folder / CONFIG))

    def contender(weights: Mapping[str, torch.Tensor]) -> _Contender:
        model = TrainedModel(config, build_network(config, weights, device), tokenizer)
        native = NativeModel(model)
        outputs = with_likelihood(translate_set(native, valid, GREEDY), native, valid)
        bleu, perplexity = scores_of(count_lines(outputs, [BLEU, PERPLEXITY])).values()
        return _Contender(model, outputs, bleu, perplexity)

    average = contender(checkpoints.average())
    is_one_model = checkpoints.last == [checkpoints.best]
    best = average if is_one_model else contender(checkpoints.weights(checkpoints.best))
    is_best_ahead = (best.bleu, -best.perplexity) > (average.bleu, -average.perplexity)
    chosen = best if is_best_ahead else average
    metrics = {
        "chosen": "best" if is_best_ahead else "average",
        "average": {**average.scores(), "checkpoints": len(checkpoints.last)},
        "best": {**best.scores(), "update": checkpoints.best},
    }
    return FinalModel(chosen.model, chosen.outputs, metrics)
