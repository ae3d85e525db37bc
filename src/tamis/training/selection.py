"""Choose between the averaged checkpoints and the best single one."""

from collections.abc import Sequence

import torch

from tamis.decoding.settings import GREEDY
from tamis.evaluation.report import evaluate
from tamis.model_config import CONFIG, ModelConfig
from tamis.model_folder import TrainedModel, build_network
from tamis.storage import read_json
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.checkpoints import Checkpoints


def choose_final(
    checkpoints: Checkpoints,
    tokenizer: Tokenizer,
    sources: list[str],
    references: list[str],
    device: torch.device,
    domains: Sequence[str | None] = (),
) -> tuple[TrainedModel, dict[str, object]]:
    """The candidate with the higher valid BLEU, and the scores of both.

    The search is greedy, so that the choice does not depend on the beam. Perplexity breaks a tie.
    """
    config = ModelConfig.from_dict(read_json(checkpoints.folder / CONFIG))
    candidates = {"average": checkpoints.average(), "best": checkpoints.weights(checkpoints.best)}
    models = {
        name: TrainedModel(config, build_network(config, weights, device), tokenizer)
        for name, weights in candidates.items()
    }
    scores = {
        name: evaluate(model, sources, references, GREEDY, domains).scores
        for name, model in models.items()
    }
    chosen = max(scores, key=lambda name: (scores[name]["bleu"], -scores[name]["perplexity"]))
    metrics = {
        name: {"greedy_bleu": own["bleu"], "perplexity": own["perplexity"]}
        for name, own in scores.items()
    }
    metrics["average"]["checkpoints"] = len(checkpoints.last)
    metrics["best"]["update"] = checkpoints.best
    return models[chosen], {"chosen": chosen, **metrics}
