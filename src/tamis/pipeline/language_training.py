"""The stages that train a neural language model."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import torch

from tamis.bounds import DeviceName, Seed
from tamis.devices import choose_device
from tamis.language.folder import load_language_model
from tamis.language.model import LanguageModel
from tamis.language.neural import GptPredictor, NeuralNGramPredictor
from tamis.models.gpt import Gpt
from tamis.models.neural_ngram import NeuralNGram
from tamis.models.settings import GptDesign, GptShape, GptSize, NeuralNGramShape
from tamis.pipeline.language import METRICS, TOKENS, EncodedText, check_stamp, parent_folder
from tamis.pipeline.params import Params
from tamis.pipeline.stamps import LM_STAMPS
from tamis.pipeline.training import launched_others, training_site
from tamis.storage import write_csv, write_json
from tamis.training.language import LanguageTask, train_language_model
from tamis.training.settings import GptTraining, LanguageTraining, LoopSettings, ParallelSettings

CHECKPOINTS = Path("data/lm/checkpoints")
TaskMaker = Callable[[Params, EncodedText, torch.device], LanguageTask]


def gpt_shape(params: Params) -> GptShape:
    size, design = params.preset("lm.gpt", GptSize), params.get("lm.gpt", GptDesign)
    return GptShape(**asdict(size), **asdict(design))


def gpt_task(params: Params, text: EncodedText, device: torch.device) -> LanguageTask:
    shape, settings = gpt_shape(params), params.get("lm.gpt", GptTraining)
    window, parent = shape.context, None
    if folder := parent_folder(params):
        parent = load_language_model(folder, "cpu").predictor
        if not isinstance(parent, GptPredictor):
            raise params.error("lm.gpt.init", "names a model that is no GPT")
        shape = replace(parent.network.shape, dropout=shape.dropout)
    torch.manual_seed(params.get("seed", Seed))
    if isinstance(parent, GptPredictor):
        network = Gpt(shape, len(parent.network.output))
        network.load_state_dict(parent.network.state_dict())
    else:
        network = Gpt(shape, len(text.tokenizer.token_bytes))
    stride = max(1, round(settings.score_stride * shape.context))
    task = _task(
        params, text, GptPredictor(network.to(device), text.tokenizer.end, stride), settings.train
    )
    rate_scale = settings.init_rate if parent else 1.0
    return replace(task, stride=min(settings.stride, window), window=window, rate_scale=rate_scale)


def neural_ngram_task(params: Params, text: EncodedText, device: torch.device) -> LanguageTask:
    torch.manual_seed(params.get("seed", Seed))
    shape = params.get("lm.neural_ngram", NeuralNGramShape)
    network = NeuralNGram(shape, len(text.tokenizer.token_bytes)).to(device)
    settings = params.get("lm.neural_ngram.train", LanguageTraining)
    return _task(params, text, NeuralNGramPredictor(network, text.tokenizer.end), settings)


TASKS: dict[str, TaskMaker] = {"neural_ngram": neural_ngram_task, "gpt": gpt_task}


def _task(
    params: Params,
    text: EncodedText,
    predictor: GptPredictor | NeuralNGramPredictor,
    settings: LanguageTraining,
) -> LanguageTask:
    model = LanguageModel(predictor, text.tokenizer, params.get("lm.lowercase", bool))
    loop, seed = params.get("train", LoopSettings), params.get("seed", Seed)
    return LanguageTask(model, text.splits["train"], text.splits["valid"], settings, loop, seed)


def train_and_publish(script: Path, params: Params) -> None:
    """The script is named after its model."""
    name, device = script.stem, choose_device(params.get("device", DeviceName))
    if launched_others(f"stages.lm.{name}", params.get("train.parallel", ParallelSettings), device):
        return
    text, metrics = EncodedText.open(), METRICS / f"{name}.json"
    task = TASKS[name](params, text, torch.device("cpu"))
    inputs = [TOKENS, *[LM_STAMPS / "parent.json"] * (name == "gpt")]
    with training_site(
        script, params.values_read(), inputs, device, CHECKPOINTS / name, metrics
    ) as site:
        if name == "gpt":
            check_stamp(params, "parent")
        task.network.to(site.team.device)
        outcome, figures = train_language_model(task, site)
        if site.team.leads:
            text.publish(name, task.model)
            write_csv(METRICS / f"{name}-curve.csv", outcome.history.valid_curve())
            write_json(metrics, {name: {"train": figures}})
