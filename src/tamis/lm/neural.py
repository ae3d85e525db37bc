"""Wrap the GPT and the neural n-gram network as predictors, which score and continue text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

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
from tamis.models.dispatch import kernels_if_worthwhile, without_kernels
from tamis.models.gpt import Gpt
from tamis.models.layers import NoRandomWeights
from tamis.models.loss import token_losses
from tamis.models.neural_ngram import NeuralNGram
from tamis.models.ngram import Floats
from tamis.models.settings import GptShape, NeuralNGramShape
from tamis.models.weights import check_finite
from tamis.tokens.arrays import Indices

# A batch for scoring has about this many of a GPT's tokens, or this many n-grams.
BATCH_TOKENS = 2048


class _Window(NamedTuple):
    """A window is a slice of a document that a GPT reads at once."""

    ids: Indices
    scored: int  # how many of its last tokens no earlier window has scored


class _Batch(NamedTuple):
    """A batch has rows of token ids, all of one length."""

    rows: Indices | list[Indices]
    scored: int  # how many of each row's last tokens are scored; the others are only context


def _log_probabilities(logits: Tensor) -> Floats:
    return logits.cpu().double().log_softmax(-1).numpy()


def _in_batches(rows: Indices | list[Indices], size: int, scored: int) -> list[_Batch]:
    return [_Batch(rows[start : start + size], scored) for start in range(0, len(rows), size)]


def _score_batches(network: Gpt | NeuralNGram, batches: list[_Batch]) -> Floats:
    """Return the log-probability of each scored token of the batches, in order."""
    device = network.output.device
    width = network.output.shape[1]
    total_tokens = sum(len(batch.rows) * batch.scored for batch in batches)

    @torch.inference_mode()
    def score(batch: _Batch) -> Floats:
        ids = on_device(np.array(batch.rows), device)  # [rows, length]
        labels = ids[:, -batch.scored :]
        with kernels_if_worthwhile(total_tokens):
            states = network(ids[:, :-1]).view(len(ids), -1, width)[:, -batch.scored :]
            losses = token_losses(states.flatten(0, 1), network.output, labels.flatten())
        return -losses.cpu().double().numpy()

    scores = [np.empty(0)]
    with Progress("Scoring tokens", total_tokens) as progress:
        for batch_scores in map_batches(score, batches, device):
            scores.append(batch_scores)
            progress.advance(len(batch_scores))
    return np.concatenate(scores)


@dataclass(frozen=True)
class NeuralNGramPredictor:
    """This predictor feeds the few tokens before each token to a feed-forward network."""

    network: NeuralNGram
    end: int  # the token that pads the context at the start of a document

    def score(self, documents: Sequence[Indices]) -> Floats:
        """Return each token's log-probability, given the tokens just before it in its document."""
        order = self.network.shape.order
        batches = []
        for ids in documents:
            if len(ids):
                padded = np.r_[np.full(order - 1, self.end), ids]
                ngrams = sliding_window_view(padded, order)
                batches += _in_batches(ngrams, BATCH_TOKENS, scored=1)
        return _score_batches(self.network, batches)

    def reader(self) -> Reader:
        """Return a reader at the start of a new document."""
        network = self.network
        context_size = network.shape.order - 1
        history = [self.end] * context_size

        @torch.inference_mode()
        def read(ids: Sequence[int]) -> Floats:
            history.extend(ids)
            context = torch.tensor([history[-context_size:]], device=network.output.device)
            return _log_probabilities(network(context)[0] @ network.output.T)

        return read


@dataclass(frozen=True)
class GptPredictor:
    """This predictor runs a GPT over a document, in overlapping windows as long as its context."""

    network: Gpt
    end: int  # the token that is put before each document
    # Windows start this many tokens apart. So past the first window, a token is scored with a
    # context that is at most this much shorter than the full one.
    stride: int

    def score(self, documents: Sequence[Indices]) -> Floats:
        """Return each token's log-probability, given the earlier tokens in its window."""
        windows = (window for ids in documents for window in self._windows(np.r_[self.end, ids]))
        batches = []
        # Neighbouring windows share a batch if they have the same length and score as many tokens.
        for (length, scored), alike in groupby(windows, key=lambda w: (len(w.ids), w.scored)):
            rows = [window.ids for window in alike]
            batches += _in_batches(rows, max(1, BATCH_TOKENS // length), scored)
        return _score_batches(self.network, batches)

    def _windows(self, ids: Indices) -> Iterator[_Window]:
        """Yield windows that together score each token but the first exactly once."""
        context = self.network.shape.context
        last_scored = 0
        for start in range(0, len(ids), min(self.stride, context)):
            last = min(start + context, len(ids) - 1)
            if last == last_scored:
                return
            yield _Window(ids[start : last + 1], scored=last - last_scored)
            last_scored = last

    def reader(self) -> Reader:
        """Return a reader at the start of a new document.

        The reader gives each token the same context as `score` does. Wherever `score` would start a
        new window, the reader empties its key-value cache and reads that window from its start.
        """
        network = self.network
        context = network.shape.context
        stride = min(self.stride, context)
        history = [self.end]
        window_start = 0
        cache = network.empty_cache()

        @torch.inference_mode()
        @without_kernels()
        def read(ids: Sequence[int]) -> Floats:
            nonlocal cache, window_start
            history.extend(ids)
            excess = len(history) - window_start - context
            if excess > 0:
                strides = (excess + stride - 1) // stride
                window_start += strides * stride
                cache = network.empty_cache()
            unread = history[window_start + cache.position :]
            logits = network.read(torch.tensor([unread], device=network.output.device), cache)
            return _log_probabilities(logits[0])

        return read


NeuralPredictor = GptPredictor | NeuralNGramPredictor


def build_predictor(
    config: dict[str, Any], weights: dict[str, Any], tokenizer: TextTokenizer, device: DeviceName
) -> NeuralPredictor:
    """Build a neural predictor from a folder's config.json and its weights (arrays or tensors)."""
    vocab_size = len(tokenizer.token_bytes)
    network: Gpt | NeuralNGram
    with NoRandomWeights():
        if config["kind"] == "gpt":
            network = Gpt(GptShape(**config["shape"]), vocab_size)
        else:
            network = NeuralNGram(NeuralNGramShape(**config["shape"]), vocab_size)
    tensors = {name: torch.as_tensor(array).float().contiguous() for name, array in weights.items()}
    check_finite(tensors.values())
    network.load_state_dict(tensors, assign=True)
    with memory_advice("The model does not fit. Use another device."):
        network.to(choose_device(device)).eval()
    if isinstance(network, Gpt):
        return GptPredictor(network, tokenizer.end, config["stride"])
    return NeuralNGramPredictor(network, tokenizer.end)
