"""Present a neural language model and its text to the training loop as a task, and train it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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

# Each validation logs a sample, which continues the first tokens of the valid text.
SAMPLING = SamplingSettings(temperature=1.0, top_k=None, top_p=1.0, max_tokens=48)
PROMPT_TOKENS = 8
# Validation is limited to about this many tokens, so that a large valid text does not slow a run.
VALIDATED_TOKENS = 50_000
# The speed of scoring is timed on this many tokens, for the forecast of the run's time.
REHEARSED_TOKENS = 4096


class _Forward(NamedTuple):
    """This is the result of a forward pass, from which a loss is computed."""

    states: Tensor  # [labels, width]
    output: Tensor  # [vocabulary, width], the matrix that turns states into logits
    labels: Tensor  # [labels]


@dataclass(frozen=True)
class LanguageTask:
    """This task trains a GPT or a neural n-gram model to predict the next token of a text.

    An example is a slice of the training text: a window for a GPT, or else an n-gram. The methods
    that the loop calls are described in `tamis.training.task.Task`.
    """

    model: LanguageModel
    documents: Sequence[Indices]
    valid: Sequence[Indices]
    settings: LanguageTraining
    loop: LoopSettings
    seed: int
    stride: int = 1  # the tokens between the starts of two examples
    window: int | None = None  # limits a GPT's examples to fewer tokens than its context
    rate_scale: float = 1.0  # multiplies every learning rate

    @property
    def predictor(self) -> NeuralPredictor:
        """Return the model's predictor, which is always a neural one here."""
        return self.model.predictor  # type: ignore[return-value]

    @property
    def network(self) -> nn.Module:
        """Return the network that is trained."""
        return self.predictor.network

    @property
    def device(self) -> torch.device:
        """Return the device that the network is on."""
        return self.predictor.network.output.device

    @cached_property
    def plan(self) -> Plan:
        """Return the run's budget of tokens, its number of updates, and its checkpoints."""
        settings = self.settings
        tokens = min(settings.max_tokens, math.ceil(settings.passes * len(self._stream)))
        update_tokens = max(settings.update_tokens, self._labels_per_example)
        phase = Phase(start=0, updates=math.ceil(tokens / update_tokens), tokens=tokens)
        return Plan(
            phases=(phase,),
            checkpoints=frozenset(phase.spread(settings.checkpoints)),
            keep_last=settings.average_last,
            patience=settings.patience,
        )

    def recipe(self) -> Recipe:
        """Build fresh optimizers for the network, with their learning-rate schedules."""
        width = self.predictor.network.shape.width
        return muon_recipe(
            self.network, width, self.plan, self.settings.muon, self.loop.adam, self.rate_scale
        )

    def updates(self) -> Iterator[Indices]:
        """Yield the examples of each update. They are shuffled anew for each pass."""
        examples = (len(self._stream) - self._example_length) // self.stride + 1
        return shuffled_updates(self.tokens, [(examples, 1.0)], self.plan.goals(), self.seed)

    def tokens(self, rows: Indices) -> Indices:
        """Return how many tokens each example predicts, which is the same for all."""
        return np.full(len(rows), self._labels_per_example)

    def sizes(self, rows: Indices) -> Indices:
        """Return each example's size for batching, which is the number of tokens it predicts."""
        return self.tokens(rows)

    def loss(self, rows: Indices) -> Tensor:
        """Return a batch's cross-entropy, summed over tokens, with noise in its inputs."""
        states, output, labels = self._forward(rows, self.settings.token_noise)
        return smoothed_loss(states, output, labels, smoothing=0.0)

    @torch.inference_mode()
    def example_losses(self, rows: Indices) -> NDArray[np.float64]:
        """Return each example's cross-entropy, summed over its tokens, without noise."""
        states, output, labels = self._forward(rows)
        losses = token_losses(states, output, labels).cpu().double()
        return losses.view(len(rows), -1).sum(1).numpy()

    def place(self, row: int) -> tuple[str, int]:
        """Return the document and the line of the first token that an example predicts."""
        tokenizer = self.model.tokenizer
        before = self._stream[: row * self.stride + self._padding]
        end_markers = np.flatnonzero(before == tokenizer.end)
        document = max(1, len(end_markers) - self._padding + 1)
        line_feeds_by_token = np.array([text.count(b"\n") for text in tokenizer.token_bytes])
        line_feeds = int(line_feeds_by_token[before[end_markers[-1] :]].sum())
        return f"training document {document}", 1 + line_feeds

    def validate(self, is_last: bool = False) -> Validation:
        """Return the valid loss, with a sample of what the model writes."""
        loss = self.valid_loss()
        if not math.isfinite(loss):
            return Validation(loss)
        token_bytes = self.model.tokenizer.token_bytes
        prompt_bytes = b"".join(token_bytes[token] for token in self.valid[0][:PROMPT_TOKENS])
        prompt = prompt_bytes.decode(errors="ignore")
        sample = "".join(generate(self.model, prompt, SAMPLING, seed=0))
        return Validation(loss, samples=[{"prompt": prompt, "sample": sample}])

    def valid_loss(self) -> float:
        """Return the mean cross-entropy per token, on the beginning of each valid document."""
        share = VALIDATED_TOKENS / sum(map(len, self.valid))
        beginnings = [ids[: math.ceil(share * len(ids))] for ids in self.valid]
        return -float(self.predictor.score(beginnings).mean())

    def rehearse_scoring(self) -> tuple[float, float]:
        """Estimate the seconds for one validation, and for scoring all of valid and test."""
        sample = self.valid[0][:REHEARSED_TOKENS]
        seconds = seconds_for(lambda: self.predictor.score([sample]), self.device)
        per_token = seconds / len(sample)
        valid_tokens = sum(map(len, self.valid))
        # The test text is taken to be as long as the valid one.
        return per_token * min(valid_tokens, VALIDATED_TOKENS), per_token * 2 * valid_tokens

    def reason_to_stop(self, update: int, validation: Validation) -> str | None:
        """Return None, since a language model has no check that declares a run hopeless."""
        return None

    @cached_property
    def _padding(self) -> int:
        """Return how many tokens of an example come before its first label."""
        predictor = self.predictor
        if isinstance(predictor, GptPredictor):
            return 1
        return predictor.network.shape.order - 1

    @cached_property
    def _stream(self) -> NDArray[np.uint16]:
        """Return all training tokens, with end markers before, between and after the documents."""
        end = [self.model.tokenizer.end]
        parts: list[Indices | list[int]] = [end * self._padding]
        for ids in self.documents:
            parts += [ids, end]
        return np.concatenate(parts, dtype=np.uint16, casting="unsafe")

    @cached_property
    def _labels_per_example(self) -> int:
        if not isinstance(self.predictor, GptPredictor):
            return 1
        context = self.predictor.network.shape.context
        return min(context, self.window or context, len(self._stream) - 1)

    @property
    def _example_length(self) -> int:
        return self._padding + self._labels_per_example

    def _forward(self, rows: Indices, noise: float = 0.0) -> _Forward:
        """Run the network on these examples. `noise` is the share of inputs that is replaced."""
        examples = self._stream[rows[:, None] * self.stride + np.arange(self._example_length)]
        ids = on_device(examples.astype(np.int64), self.device)  # [rows, example length]
        inputs = ids[:, :-1]
        if noise:
            inputs = _with_noise(inputs, noise)
        states = self.network(inputs).flatten(0, -2)
        labels = ids[:, -self._labels_per_example :].flatten()
        return _Forward(states, self.predictor.network.output, labels)


def _with_noise(inputs: Tensor, share: float) -> Tensor:
    """Replace a random share of the input tokens by tokens from elsewhere in the batch.

    Drawing from the batch makes the replacements follow the text's unigram distribution.
    """
    generator = GENERATOR.get()
    permutation = torch.randperm(inputs.numel(), device=inputs.device, generator=generator)
    others = inputs.flatten()[permutation].view(inputs.shape)
    is_replaced = torch.rand(inputs.shape, device=inputs.device, generator=generator) < share
    return torch.where(is_replaced, others, inputs)


def train_language_model(task: LanguageTask, run: RunContext) -> tuple[Outcome, dict[str, object]]:
    """Train the task's network, and return the run's outcome with its metrics.

    In the main process, the network is left with its final weights: the average of the last
    checkpoints, or the best single one if that has a lower valid loss.
    """
    plan = task.plan
    parameters = sum(tensor.numel() for tensor in task.network.parameters())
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
