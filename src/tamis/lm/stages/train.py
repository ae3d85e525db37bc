"""Run the stages that train a neural language model: `neural_ngram` and `gpt`."""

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
from tamis.training.stage import RESUMABLE, device_of, ran_as_several_processes, training_run

TaskMaker = Callable[[Params, EncodedText, torch.device], LanguageTask]


def gpt_shape(params: Params) -> GptShape:
    """Return the GPT's shape, from its size preset and its design in the params."""
    size = params.preset("lm.gpt", GptSize)
    design = params.get("lm.gpt", GptDesign)
    return GptShape(**asdict(size), **asdict(design))


def gpt_task(params: Params, text: EncodedText, device: torch.device) -> LanguageTask:
    """Build the task that trains a GPT, from random weights or from those of `lm.gpt.init`."""
    shape = gpt_shape(params)
    settings = params.get("lm.gpt", GptSettings)
    # A fine-tuned GPT keeps its pretrained shape, but is trained on windows no longer than the
    # preset's context.
    window = shape.context
    parent = _load_parent(params)

    torch.manual_seed(params.get("seed", Seed))
    if parent is None:
        network = Gpt(shape, len(text.tokenizer.token_bytes))
    else:
        shape = replace(parent.shape, dropout=shape.dropout)
        network = Gpt(shape, len(parent.output))
        network.load_state_dict(parent.state_dict())

    score_stride = max(1, round(settings.score_stride * shape.context))
    predictor = GptPredictor(network.to(device), text.tokenizer.end, score_stride)
    return replace(
        _task(params, text, predictor, settings.train),
        stride=min(settings.stride, window),
        window=window,
        rate_scale=1.0 if parent is None else settings.init_rate,
    )


def _load_parent(params: Params) -> Gpt | None:
    """Load the GPT that is to be fine-tuned, if the params name one."""
    folder = parent_folder(params)
    if not folder:
        return None
    predictor = load_language_model(folder, "cpu").predictor
    if not isinstance(predictor, GptPredictor):
        raise params.error("lm.gpt.init", "names a model that is no GPT")
    return predictor.network


def neural_ngram_task(params: Params, text: EncodedText, device: torch.device) -> LanguageTask:
    """Build the task that trains a neural n-gram model from random weights."""
    torch.manual_seed(params.get("seed", Seed))
    shape = params.get("lm.neural_ngram", NeuralNGramShape)
    network = NeuralNGram(shape, len(text.tokenizer.token_bytes)).to(device)
    settings = params.get("lm.neural_ngram.train", LanguageTraining)
    return _task(params, text, NeuralNGramPredictor(network, text.tokenizer.end), settings)


# This gives the function that builds the task of each stage.
TASKS: dict[str, TaskMaker] = {"neural_ngram": neural_ngram_task, "gpt": gpt_task}


def _task(
    params: Params, text: EncodedText, predictor: NeuralPredictor, settings: LanguageTraining
) -> LanguageTask:
    return LanguageTask(
        model=LanguageModel(predictor, text.tokenizer, params.get("lm.lowercase", bool)),
        documents=text.splits["train"],
        valid=text.splits["valid"],
        settings=settings,
        loop=params.get("train", LoopSettings),
        seed=params.get("seed", Seed),
    )


def train_and_publish(name: str, params: Params) -> None:
    """Run the stage with this name: train its model, and write it with its scores and metrics."""
    device = device_of(params)
    if ran_as_several_processes(
        f"stages.lm.{name}", params.get("train.parallel", ParallelSettings), device
    ):
        return
    text = EncodedText.open()
    task = TASKS[name](params, text, torch.device("cpu"))

    inputs = [layout.LM_TOKENS]
    if name == "gpt":
        inputs.append(PARENT.stamp)
    metrics_file = layout.LM_METRICS[name]
    with training_run(
        stamp=layout.LM.stamp(name),
        # `params` records the keys that are read. Building the task has read all that affect the
        # model, so their values identify this run when it resumes.
        settings=params.values_read(without=RESUMABLE),
        inputs=inputs,
        device=device,
        output=layout.LM_CHECKPOINTS / name,
        metrics=metrics_file,
    ) as run:
        if name == "gpt":
            PARENT.checked(params)
        task.network.to(run.group.device)
        outcome, figures = train_language_model(task, run)
        if run.group.is_main:
            text.publish(name, task.model)
            write_csv(layout.LM_CURVES[name], outcome.history.valid_curve())
            write_json(metrics_file, {name: {"train": figures}})
