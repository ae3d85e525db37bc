"""The neural networks as predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from tamis.common.devices import choose_device, memory_advice, on_device
from tamis.common.progress import Progress
from tamis.common.settings import DeviceName
from tamis.common.threads import map_batches
from tamis.lm.predictors import Reader
from tamis.lm.tokenizer import TextTokenizer
from tamis.models.dispatch import forms_for, plain_forms
from tamis.models.gpt import Gpt
from tamis.models.layers import NoRandomWeights
from tamis.models.loss import token_losses
from tamis.models.neural_ngram import NeuralNGram
from tamis.models.ngram import Floats
from tamis.models.settings import GptShape, NeuralNGramShape
from tamis.models.weights import check_finite
from tamis.tokens.arrays import Indices

BATCH_TOKENS = 2048


def _as_scores(logits: Tensor) -> Floats:
    return logits.cpu().double().log_softmax(-1).numpy()


def _cut(rows: Any, size: int) -> Iterator[Any]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _score_batches(network: Gpt | NeuralNGram, batches: list[tuple[Any, int]]) -> Floats:
    """Each has rows of ids, and how many of their last ones are to be scored."""

    @torch.inference_mode()
    def score(batch: tuple[Any, int]) -> Floats:
        ids, new = on_device(np.array(batch[0]), network.output.device), batch[1]
        with forms_for(tokens):
            states = network(ids[:, :-1]).view(len(ids), -1, network.output.shape[1])[:, -new:]
            losses = token_losses(states.flatten(0, 1), network.output, ids[:, -new:].flatten())
        return -losses.cpu().double().numpy()

    scores, tokens = [np.empty(0)], sum(len(rows) * new for rows, new in batches)
    with Progress("Scoring tokens", tokens) as progress:
        for found in map_batches(score, batches, network.output.device):
            scores.append(found)
            progress.advance(len(found))
    return np.concatenate(scores)


@dataclass(frozen=True)
class NeuralNGramPredictor:
    network: NeuralNGram
    end: int

    def score(self, documents: Sequence[Indices]) -> Floats:
        order = self.network.shape.order
        padded = (np.r_[np.full(order - 1, self.end), ids] for ids in filter(len, documents))
        grams = (sliding_window_view(ids, order) for ids in padded)
        return _score_batches(
            self.network, [(rows, 1) for some in grams for rows in _cut(some, BATCH_TOKENS)]
        )

    def reader(self) -> Reader:
        network = self.network
        history = [self.end] * (network.shape.order - 1)

        @torch.inference_mode()
        def read(ids: Sequence[int]) -> Floats:
            history.extend(ids)
            latest = history[1 - network.shape.order :]
            context = torch.tensor([latest], device=network.output.device)
            return _as_scores(network(context)[0] @ network.output.T)

        return read


@dataclass(frozen=True)
class GptPredictor:
    network: Gpt
    end: int
    stride: int  # past the first window, each token is scored with all but this much context

    def score(self, documents: Sequence[Indices]) -> Floats:
        windows = (window for ids in documents for window in self._windows(np.r_[self.end, ids]))
        batches = []
        for (length, new), alike in groupby(windows, key=lambda one: (len(one[0]), one[1])):
            size = max(1, BATCH_TOKENS // length)
            batches += [(rows, new) for rows in _cut([ids for ids, _ in alike], size)]
        return _score_batches(self.network, batches)

    def _windows(self, ids: Indices) -> Iterator[tuple[Indices, int]]:
        """Each with the number of its last tokens that no earlier one has scored."""
        context, done = self.network.shape.context, 0
        for start in range(0, len(ids), min(self.stride, context)):
            if (until := min(start + context, len(ids) - 1)) == done:
                return
            yield ids[start : until + 1], until - done
            done = until

    def reader(self) -> Reader:
        """It sees what `score` sees: where that starts a new window, the cache starts anew."""
        network, context = self.network, self.network.shape.context
        history, cache = [self.end], network.empty_cache()
        start, stride = 0, min(self.stride, context)

        @torch.inference_mode()
        @plain_forms()
        def read(ids: Sequence[int]) -> Floats:
            nonlocal cache, start
            history.extend(ids)
            if (excess := len(history) - start - context) > 0:
                start, cache = start + -(-excess // stride) * stride, network.empty_cache()
            unread = torch.tensor([history[start + cache.position :]], device=network.output.device)
            return _as_scores(network.read(unread, cache)[0])

        return read


NeuralPredictor = GptPredictor | NeuralNGramPredictor


def build_predictor(
    config: dict[str, Any], weights: dict[str, Any], tokenizer: TextTokenizer, device: DeviceName
) -> NeuralPredictor:
    """From a folder's config.json, and its weights as arrays or tensors."""
    size, is_gpt = len(tokenizer.token_bytes), config["kind"] == "gpt"
    with NoRandomWeights():
        kinds: Any = (Gpt, GptShape) if is_gpt else (NeuralNGram, NeuralNGramShape)
        network = kinds[0](kinds[1](**config["shape"]), size)
    tensors = {name: torch.as_tensor(array).float().contiguous() for name, array in weights.items()}
    check_finite(tensors.values())
    network.load_state_dict(tensors, assign=True)
    with memory_advice("The model does not fit. Use another device."):
        network.to(choose_device(device)).eval()
    if is_gpt:
        return GptPredictor(network, tokenizer.end, config["stride"])
    return NeuralNGramPredictor(network, tokenizer.end)
