"""The neural networks as predictors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from tamis.bounds import DeviceName
from tamis.devices import choose_device, memory_advice
from tamis.language.predictors import Reader
from tamis.model_config import check_finite
from tamis.models.gpt import Gpt
from tamis.models.loss import token_losses
from tamis.models.neural_ngram import NeuralNGram
from tamis.models.ngram import Floats
from tamis.models.settings import GptShape, NeuralNGramShape
from tamis.progress import Progress
from tamis.tokens.arrays import Indices
from tamis.tokens.text import TextTokenizer

BATCH_TOKENS = 2048


def _as_scores(logits: Tensor) -> Floats:
    return logits.cpu().double().log_softmax(-1).numpy()


@dataclass(frozen=True)
class NeuralNGramPredictor:
    network: NeuralNGram
    end: int

    @torch.inference_mode()
    def score(self, documents: Sequence[Indices]) -> Floats:
        network, scores = self.network, [np.empty(0)]
        padding = np.full(network.shape.order - 1, self.end)
        for ids in filter(len, documents):
            grams = sliding_window_view(np.r_[padding, ids], network.shape.order)
            for start in range(0, len(grams), BATCH_TOKENS):
                batch = torch.tensor(
                    grams[start : start + BATCH_TOKENS], device=network.output.device
                )
                losses = token_losses(network(batch[:, :-1]), network.output, batch[:, -1])
                scores.append(-losses.cpu().double().numpy())
        return np.concatenate(scores)

    def reader(self) -> Reader:
        network = self.network
        history = [self.end] * (network.shape.order - 1)

        @torch.inference_mode()
        def read(ids: Sequence[int]) -> Floats:
            history.extend(ids)
            context = torch.tensor(
                [history[1 - network.shape.order :]], device=network.output.device
            )
            return _as_scores(network(context)[0] @ network.output.T)

        return read


@dataclass(frozen=True)
class GptPredictor:
    network: Gpt
    end: int
    stride: int  # past the first window, each token is scored with all but this much context

    @torch.inference_mode()
    def score(self, documents: Sequence[Indices]) -> Floats:
        network, scores = self.network, [np.empty(0)]
        windows = (window for ids in documents for window in self._windows(np.r_[self.end, ids]))
        with Progress("Scoring tokens", sum(map(len, documents))) as progress:
            for (length, new), alike in groupby(windows, key=lambda own: (len(own[0]), own[1])):
                rows, size = [ids for ids, _ in alike], max(1, BATCH_TOKENS // length)
                for start in range(0, len(rows), size):
                    batch = torch.tensor(np.array(rows[start : start + size]))
                    batch = batch.to(network.output.device)
                    states = network(batch[:, :-1])[:, -new:].flatten(0, 1)
                    losses = token_losses(states, network.output, batch[:, -new:].flatten())
                    scores.append(-losses.cpu().double().numpy())
                    progress.advance(len(losses))
        return np.concatenate(scores)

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
        def read(ids: Sequence[int]) -> Floats:
            nonlocal cache, start
            history.extend(ids)
            if (excess := len(history) - start - context) > 0:
                start, cache = start + -(-excess // stride) * stride, network.empty_cache()
            unread = torch.tensor([history[start + cache.position :]], device=network.output.device)
            return _as_scores(network.read(unread, cache)[0])

        return read


def build_predictor(
    config: Mapping[str, Any],
    weights: Mapping[str, Any],
    tokenizer: TextTokenizer,
    device: DeviceName,
) -> GptPredictor | NeuralNGramPredictor:
    """From a folder's config.json, and its weights as arrays or tensors."""
    size, is_gpt = len(tokenizer.token_bytes), config["kind"] == "gpt"
    with torch.device("meta"):  # random weights would take longer to make than these to load
        network: Any = (
            Gpt(GptShape(**config["shape"]), size)
            if is_gpt
            else NeuralNGram(NeuralNGramShape(**config["shape"]), size)
        )
    tensors = {name: torch.as_tensor(own).float().contiguous() for name, own in weights.items()}
    check_finite(tensors.values())
    network.load_state_dict(tensors, assign=True)
    with memory_advice("The model does not fit. Use another device."):
        network.to(choose_device(device)).eval()
    if is_gpt:
        return GptPredictor(network, tokenizer.end, config["stride"])
    return NeuralNGramPredictor(network, tokenizer.end)
