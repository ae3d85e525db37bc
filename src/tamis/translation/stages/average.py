"""Average the last checkpoints, and keep that or the best single one."""

from itertools import chain
from pathlib import Path
from typing import Any

import torch

from tamis.common.files import read_json, write_json
from tamis.common.parallel import map_in_order
from tamis.corpus.origins import Origins
from tamis.corpus.overlap import key_hashes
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
from tamis.translation.inputs import PARENT_SENTENCES
from tamis.translation.native.config import ModelConfig
from tamis.translation.native.folder import TrainedModel, build_network, save_model
from tamis.translation.native.model import NativeModel
from tamis.translation.native.seen_sentences import read_hashes, write_hashes
from tamis.translation.results import VALID_LIKELIHOOD
from tamis.translation.scoring import TextPairs, text_pairs, translate_set, with_likelihood


def choose_model(params: Params) -> None:
    """Run the stage `average`, and record which sentences the chosen model was trained on."""
    model, outputs, metrics = choose_model_in(Path(), params)
    save_model(model, layout.CHOSEN)
    write_json(layout.CHOSEN / VALID_LIKELIHOOD, {"bits": outputs.bits, "tokens": outputs.tokens})
    pairs = chain(
        *(read_batches(table, ["src", "tgt"]) for table in (layout.KEPT, layout.SYNTHETIC))
    )
    hashes = map_in_order(key_hashes, pairs)
    PARENT_SENTENCES.checked(params)
    inherited = map(read_hashes, PARENT_SENTENCES.find(params).values())
    write_hashes(layout.SEEN_SENTENCES, chain(hashes, inherited), layout.CHOSEN / WEIGHTS)
    write_json(layout.METRICS["average"], {"final": metrics})


def choose_model_in(folder: Path, params: Params) -> tuple[TrainedModel, Outputs, dict[str, Any]]:
    """Choose among the checkpoints of a folder that is laid out like a project."""
    valid = read_table(folder / layout.RAW["valid"])
    return choose_final(
        Checkpoints.open(folder / layout.CHECKPOINTS),
        load_tokenizer((folder / layout.TOKENIZER).read_bytes()),
        text_pairs(valid, Origins.read(folder / layout.ORIGINS)),
        device_of(params),
    )


def choose_final(
    checkpoints: Checkpoints, tokenizer: Tokenizer, valid: TextPairs, device: torch.device
) -> tuple[TrainedModel, Outputs, dict[str, Any]]:
    """The candidate with the higher valid BLEU, its outputs, and the scores of both.

    The search is greedy, so that the choice does not depend on the beam. Perplexity breaks a tie.
    """
    config = ModelConfig.from_dict(read_json(checkpoints.folder / CONFIG))
    candidates = {"average": checkpoints.average(), "best": checkpoints.weights(checkpoints.best)}
    models: dict[str, tuple[TrainedModel, Outputs]] = {}
    metrics: dict[str, dict[str, float]] = {}
    for name, weights in candidates.items():
        if models and checkpoints.last == [checkpoints.best]:  # both are one model
            models[name], metrics[name] = models["average"], dict(metrics["average"])
            continue
        model = TrainedModel(config, build_network(config, weights, device), tokenizer)
        native = NativeModel(model)
        outputs = with_likelihood(translate_set(native, valid, GREEDY), native, valid)
        models[name] = model, outputs
        bleu, perplexity = scores_of(count_lines(outputs, [BLEU, PERPLEXITY])).values()
        metrics[name] = {"greedy_bleu": bleu, "perplexity": perplexity}
    chosen = max(metrics, key=lambda n: (metrics[n]["greedy_bleu"], -metrics[n]["perplexity"]))
    metrics["average"]["checkpoints"] = len(checkpoints.last)
    metrics["best"]["update"] = checkpoints.best
    return *models[chosen], {"chosen": chosen, **metrics}
