"""Train the neural language models, through the one loop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tamis.common.devices import describe_device, on_device
from tamis.common.progress import say
from tamis.decoding.settings import SamplingSettings
from tamis.lm.model import LanguageModel, generate
from tamis.lm.neural import GptPredictor, NeuralPredictor
from tamis.lm.settings import LanguageTraining
from tamis.models.dropout import GENERATOR
from tamis.models.loss import smoothed_loss, token_losses
from tamis.tokens.arrays import Indices
from tamis.tokens.order import shuffled_updates
from tamis.training.checkpoints import Checkpoints
from tamis.training.forecast import seconds_for
from tamis.training.history import Outcome
from tamis.training.loop import train
from tamis.training.optim.recipes import Recipe, muon_recipe
from tamis.training.plan import Phase, Plan
from tamis.training.resume.saver import RunContext
from tamis.training.settings import LoopSettings
from tamis.training.task import Validation

SAMPLING = SamplingSettings(temperature=1.0, top_k=None, top_p=1.0, max_tokens=48)
# Validations read no more than this, so that a large valid text does not slow the run.
VALIDATED_TOKENS = 50_000
REHEARSED_TOKENS = 4096


@dataclass(frozen=True)
class LanguageTask:
    """An example is a stretch of the training text: a window for a GPT, or else an n-gram."""

    model: LanguageModel
    documents: Sequence[Indices]
    valid: Sequence[Indices]
    settings: LanguageTraining
    loop: LoopSettings
    seed: int
    stride: int = 1  # between the starts of two examples
    window: int | None = None  # less than the GPT's context, where that is set
    rate_scale: float = 1.0

    @property
    def predictor(self) -> NeuralPredictor:
        return self.model.predictor  # type: ignore[return-value]

    @property
    def network(self) -> nn.Module:
        return self.predictor.network

    @property
    def device(self) -> torch.device:
        return self.predictor.network.output.device

    @cached_property
    def plan(self) -> Plan:
        settings = self.settings
        tokens = min(settings.max_tokens, math.ceil(settings.passes * len(self._stream)))
        phase = Phase(0, math.ceil(tokens / max(settings.update_tokens, self._labels)), tokens)
        spread = frozenset(phase.spread(settings.checkpoints))
        return Plan((phase,), spread, settings.average_last, patience=settings.patience)

    def recipe(self) -> Recipe:
        width, muon = self.predictor.network.shape.width, self.settings.muon
        return muon_recipe(self.network, width, self.plan, muon, self.loop.adam, self.rate_scale)

    def updates(self) -> Iterator[Indices]:
        examples = (len(self._stream) - self._span) // self.stride + 1
        return shuffled_updates(self.tokens, [(examples, 1.0)], self.plan.goals(), self.seed)

    def tokens(self, rows: Indices) -> Indices:
        return np.full(len(rows), self._labels)

    def sizes(self, rows: Indices) -> Indices:
        return self.tokens(rows)

    def loss(self, rows: Indices) -> Tensor:
        return smoothed_loss(*self._forward(rows, self.settings.token_noise), smoothing=0.0)

    @torch.inference_mode()
    def example_losses(self, rows: Indices) -> NDArray[np.float64]:
        return token_losses(*self._forward(rows)).cpu().double().view(len(rows), -1).sum(1).numpy()

    def place(self, row: int) -> tuple[str, int]:
        before = self._stream[: row * self.stride + self._span - self._labels]
        line_ends = np.array([text.count(b"\n") for text in self.model.tokenizer.token_bytes])
        starts = np.flatnonzero(before == self.model.tokenizer.end)
        document = max(1, len(starts) - self._padding + 1)
        return f"training document {document}", 1 + int(line_ends[before[starts[-1] :]].sum())

    def validate(self) -> Validation:
        loss = self.valid_loss()
        if not math.isfinite(loss):
            return Validation(loss)
        start = self.valid[0][:8]
        prompt = b"".join(self.model.tokenizer.token_bytes[token] for token in start)
        text = prompt.decode(errors="ignore")
        sample = "".join(generate(self.model, text, SAMPLING, seed=0))
        return Validation(loss, {}, [{"prompt": text, "sample": sample}])

    def valid_loss(self) -> float:
        share = VALIDATED_TOKENS / sum(map(len, self.valid))
        starts = [ids[: math.ceil(share * len(ids))] for ids in self.valid]
        return -float(self.predictor.score(starts).mean())

    def rehearse_scoring(self) -> tuple[float, float]:
        some, tokens = [self.valid[0][:REHEARSED_TOKENS]], sum(map(len, self.valid))
        each = seconds_for(lambda: self.predictor.score(some), self.device) / len(some[0])
        # The test text is taken to be as long as the valid one.
        return each * min(tokens, VALIDATED_TOKENS), each * 2 * tokens

    def trouble(self, update: int, validation: Validation) -> str | None:
        return None

    @cached_property
    def _padding(self) -> int:
        is_gpt = isinstance(self.predictor, GptPredictor)
        return 1 if is_gpt else self.predictor.network.shape.order - 1  # type: ignore[union-attr]

    @cached_property
    def _stream(self) -> NDArray[np.uint16]:
        """The end marker stands before, between and after the documents."""
        end = [self.model.tokenizer.end]
        parts = [end * self._padding, *(part for ids in self.documents for part in (ids, end))]
        return np.concatenate(parts, dtype=np.uint16, casting="unsafe")

    @cached_property
    def _labels(self) -> int:
        if not isinstance(self.predictor, GptPredictor):
            return 1
        context = self.predictor.network.shape.context
        return min(context, self.window or context, len(self._stream) - 1)

    @property
    def _span(self) -> int:
        return self._padding + self._labels

    def _forward(self, rows: Indices, noise: float = 0.0) -> tuple[Tensor, Tensor, Tensor]:
        """States, the output matrix and labels. `noise` is the share of inputs that is replaced."""
        spans = self._stream[rows[:, None] * self.stride + np.arange(self._span)]
        ids = on_device(spans.astype(np.int64), self.device)
        inputs = ids[:, :-1]
        if noise:
            # By tokens from elsewhere in the batch, so that they are as frequent as in the text.
            random: dict[str, Any] = {"device": self.device, "generator": GENERATOR.get()}
            others = inputs.flatten()[torch.randperm(inputs.numel(), **random)]
            is_replaced = torch.rand(inputs.shape, **random) < noise
            inputs = others.view(inputs.shape).where(is_replaced, inputs)
        states = self.network(inputs).flatten(0, -2)
        return states, self.predictor.network.output, ids[:, -self._labels :].flatten()


def train_language_model(task: LanguageTask, run: RunContext) -> tuple[Outcome, dict[str, object]]:
    """The main process ends with the best checkpoint or the last ones' mean, if that is better."""
    plan, parameters = task.plan, sum(tensor.numel() for tensor in task.network.parameters())
    passes = plan.tokens / sum(map(len, task.documents))
    if run.group.is_main:
        say(f"Training {parameters:,} parameters on {describe_device(task.device)}.")
        say(f"{plan.tokens:,} tokens: {passes:.2f} passes, in {plan.updates:,} updates.")
    outcome = train(task, plan, task.recipe, task.loop, task.seed, run)
    task.network.eval()
    if run.group.is_main:
        checkpoints = Checkpoints.open(run.output)
        task.network.load_state_dict(checkpoints.average())
        if len(checkpoints.last) == 1 or task.valid_loss() > outcome.history.best.validation.loss:
            task.network.load_state_dict(checkpoints.weights(checkpoints.best))
    return outcome, outcome.metrics(plan, task)
