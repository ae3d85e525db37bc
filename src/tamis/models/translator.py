"""The encoder-decoder Transformer.

One matrix embeds the source, embeds the target and projects onto the vocabulary.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tamis.models.attention import KeyValues
from tamis.models.dropout import Dropout
from tamis.models.layers import DecoderLayer, EncoderLayer
from tamis.models.loss import Softmax, smoothed_loss, softmax_less_labels, token_losses
from tamis.models.packing import Packing, in_rows, same_sentence_mask
from tamis.models.positions import rotations, sinusoids
from tamis.models.settings import Shape
from tamis.tokens.batches import PairBatch, Side


@dataclass
class DecoderCache:
    """What a search carries from step to step. A sentence's beams are neighbouring rows."""

    source: list[KeyValues]  # by layer, a row for each sentence
    source_mask: Tensor
    past: list[KeyValues]  # by layer, a row for each beam

    def keep_beams(self, beams: Tensor) -> None:
        for layer in self.past:
            layer.keep(beams)

    def keep_sentences(self, sentences: Tensor) -> None:
        self.source_mask = self.source_mask[sentences]
        for layer in self.source:
            layer.keep(sentences)


class Translator(nn.Module):
    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__()
        self.shape = shape
        last_norm = nn.LayerNorm if shape.design.pre_norm else nn.Identity
        self.embedding = nn.Embedding(vocab_size, shape.width)
        self.dropout = Dropout(shape.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.encoder_layers))
        self.encoder_norm = last_norm(shape.width)
        self.decoder = nn.ModuleList(DecoderLayer(shape) for _ in range(shape.decoder_layers))
        self.decoder_norm = last_norm(shape.width)
        self.softmax: Softmax = softmax_less_labels
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    def forward(self, batch: PairBatch) -> Tensor:
        """The state from which each label is predicted, [tokens, width]."""
        encoded, target = self.encode(batch.source), batch.target
        mask = Packing.of(target, target, self.shape.head_width, causal=True)
        source_mask = Packing.of(target, batch.source, self.shape.head_width)
        states, rotation = self._embed(target.ids[None], target.positions[None])
        for layer, source in zip(self.decoder, self._read(encoded), strict=True):
            states = layer(states, rotation, mask, source, source_mask)
        return self.decoder_norm(states.squeeze(0))[: len(batch.labels)]

    def loss(self, batch: PairBatch, smoothing: float) -> Tensor:
        states = self(batch)
        return smoothed_loss(states, self.embedding.weight, batch.labels, smoothing, self.softmax)

    def token_losses(self, batch: PairBatch) -> Tensor:
        return token_losses(self(batch), self.embedding.weight, batch.labels)

    def encode(self, source: Side) -> Tensor:
        mask = Packing.of(source, source, self.shape.head_width)
        states, rotation = self._embed(source.ids[None], source.positions[None])
        for layer in self.encoder:
            states = layer(states, rotation, mask)
        return self.encoder_norm(states)  # [1, tokens, width]

    def start(self, source: Side) -> DecoderCache:
        """Encode one sentence a row, and give each a single empty beam."""
        read = self._read(in_rows(self.encode(source)[0], source)[:, : source.longest])
        mask = same_sentence_mask(source.sentences[:, :1], source.sentences[:, : source.longest])
        past = [KeyValues(layer.keys[:, :, :0], layer.values[:, :, :0]) for layer in read]
        return DecoderCache(read, mask, past)

    def step(self, ids: Tensor, cache: DecoderCache) -> Tensor:
        """Feed each beam its latest id, and get the next one's logits, [beams, vocabulary]."""
        position = ids.new_full((1, 1), cache.past[0].keys.shape[2])
        states, rotation = self._embed(ids[:, None], position)
        for layer, source, past in zip(self.decoder, cache.source, cache.past, strict=True):
            states = layer(states, rotation, None, source, cache.source_mask, past)
        return self.decoder_norm(states[:, 0]) @ self.embedding.weight.T

    def _embed(self, ids: Tensor, positions: Tensor) -> tuple[Tensor, Tensor | None]:
        width = self.shape.width
        states = self.embedding(ids) * width**0.5 + sinusoids(positions, width)
        rotation = rotations(positions, self.shape.head_width) if self.shape.design.rotary else None
        return self.dropout(states), rotation

    def _read(self, encoded: Tensor) -> list[KeyValues]:
        return [layer.cross_attention.read(encoded) for layer in self.decoder]  # type: ignore[union-attr, operator]
