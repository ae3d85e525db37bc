"""This module defines the neural n-gram model of Bengio et al. (2003)."""

import torch
from torch import Tensor, nn

from tamis.models.dropout import Dropout
from tamis.models.linear import Linear
from tamis.models.settings import NeuralNGramShape


class NeuralNGram(nn.Module):
    """This model predicts a token from the `order - 1` tokens before it, with one tanh layer."""

    def __init__(self, shape: NeuralNGramShape, vocab_size: int) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(vocab_size, shape.width)
        self.hidden = Linear((shape.order - 1) * shape.width, shape.hidden)
        self.dropout = Dropout(shape.dropout)
        self.output = nn.Parameter(torch.zeros(vocab_size, shape.hidden))
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)

    def forward(self, contexts: Tensor) -> Tensor:
        """Map ids of [examples, order - 1] to the states that `output` turns into logits."""
        embedded = self.embedding(contexts).flatten(1)  # [examples, (order - 1) * width]
        return self.dropout(self.hidden(embedded).tanh())  # [examples, hidden]
