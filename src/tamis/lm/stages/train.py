"""The stages that train a neural language model."""

from collections.abc import Callable
from dataclasses import asdict, replace

import torch

from tamis.common.files import write_csv, write_json
from tamis.common.settings import Seed
from tamis.lm.encoded import EncodedText
from tamis.lm.folder import load_language_model
from tamis.lm.inputs import PARENT, parent_folder
from tamis.lm.model import LanguageModel
from tamis.lm.neural import GptPredictor, NeuralNGramPredictor, NeuralPredictor
from tamis.lm.settings import GptSettings, LanguageTraining
from tamis.lm.task import LanguageTask, train_language_model
from tamis.models.gpt import Gpt
from tamis.models.neural_ngram import NeuralNGram
from tamis.models.settings import GptDesign, GptShape, GptSize, NeuralNGramShape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.training.settings import LoopSettings, ParallelSettings
from tamis.training.stage import RESUMABLE, device_of, launched_others, training_run

TaskMaker = Callable[[Params, EncodedText, torch.device], LanguageTask]


def gpt_shape(params: Params) -> GptShape:
    size, design = params.preset("lm.gpt", GptSize), params.get("lm.gpt", GptDesign)
    return GptShape(**asdict(size), **asdict(design))


def gpt_task(params: Params, text: EncodedText, device: torch.device) -> LanguageTask:
    shape, settings = gpt_shape(params), params.get("lm.gpt", GptSettings)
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
    predictor = GptPredictor(network.to(device), text.tokenizer.end, stride)
    task = _task(params, text, predictor, settings.train)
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
    params: Params, text: EncodedText, predictor: NeuralPredictor, settings: LanguageTraining
) -> LanguageTask:
    model = LanguageModel(predictor, text.tokenizer, params.get("lm.lowercase", bool))
    loop, seed = params.get("train", LoopSettings), params.get("seed", Seed)
    return LanguageTask(model, text.splits["train"], text.splits["valid"], settings, loop, seed)


def train_and_publish(name: str, params: Params) -> None:
    device = device_of(params)
    if launched_others(f"stages.lm.{name}", params.get("train.parallel", ParallelSettings), device):
        return
    text, metrics = EncodedText.open(), layout.LM_METRICS[name]
    task = TASKS[name](params, text, torch.device("cpu"))
    inputs, stamp = [layout.LM_TOKENS, *[PARENT.stamp] * (name == "gpt")], layout.LM.stamp(name)
    identifying, output = params.values_read(without=RESUMABLE), layout.LM_CHECKPOINTS / name
    with training_run(stamp, identifying, inputs, device, output, metrics) as run:
        if name == "gpt":
            PARENT.checked(params)
        task.network.to(run.group.device)
        outcome, figures = train_language_model(task, run)
        if run.group.is_main:
            text.publish(name, task.model)
            write_csv(layout.LM_CURVES[name], outcome.history.valid_curve())
            write_json(metrics, {name: {"train": figures}})
