"""Bengio et al.'s (2003) model: the embeddings of the last tokens, one tanh layer, a softmax."""

import torch
from torch import Tensor, nn

from tamis.models.dropout import Dropout
from tamis.models.products import Linear
from tamis.models.settings import NeuralNGramShape


class NeuralNGram(nn.Module):
    def __init__(self, shape: NeuralNGramShape, vocab_size: int) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(vocab_size, shape.width)
        self.hidden = Linear((shape.order - 1) * shape.width, shape.hidden)
        self.dropout = Dropout(shape.dropout)
        self.output = nn.Parameter(torch.zeros(vocab_size, shape.hidden))
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)

    def forward(self, contexts: Tensor) -> Tensor:
        """From [examples, order - 1] to the state that `output` turns into logits."""
        return self.dropout(self.hidden(self.embedding(contexts).flatten(1)).tanh())
