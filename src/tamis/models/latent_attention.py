"""This module defines multi-head latent attention (DeepSeek-V2).

All heads' keys and values are expanded from one small vector per token, the latent. Rotary
positions do not commute with the matrix that expands the latent. So the position is carried by a
small separate key, which all heads share.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tamis.models.attention import Mask, attend
from tamis.models.linear import Linear
from tamis.models.positions import rotate


@dataclass
class Latents:
    """This is the cache of one layer: each token's latent and its positional key."""

    entries: Tensor  # [rows, length, latent + rotary]

    @property
    def nbytes(self) -> int:
        """Return the bytes of memory that the cache holds."""
        return self.entries.untyped_storage().nbytes()

    def forget_all_but(self, length: int) -> None:
        """Keep only the last `length` tokens, and free the memory of the others."""
        forgotten = self.entries.shape[1] - length
        if forgotten > 0:
            self.entries = self.entries[:, forgotten:].clone()


class LatentAttention(nn.Module):
    """This is self-attention whose cache has only `latent + rotary` numbers for each token.

    Of a head's query and key, the last `rotary` dimensions carry the position, and the others the
    content.
    """

    def __init__(self, width: int, heads: int, latent: int, rotary: int, bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.latent = latent
        self.rotary = rotary
        self.head = width // heads
        self.content = self.head - rotary
        self.query = Linear(width, width, bias=bias)
        self.compress = Linear(width, latent + rotary, bias=bias)
        self.latent_norm = nn.LayerNorm(latent)
        self.expand = Linear(latent, heads * (2 * self.head - rotary), bias=False)
        self.output = Linear(width, width, bias=bias)

    def empty_cache(self, rows: int) -> Latents:
        """Return a cache for this many sequences, with no tokens yet."""
        return Latents(self.query.weight.new_empty(rows, 0, self.latent + self.rotary))

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: Latents | None = None
    ) -> Tensor:
        """Map states of [rows, length, width] to the same shape, and extend the cache `past`."""
        queries = self.query(states).unflatten(-1, (self.heads, -1))  # [rows, length, heads, head]
        content_queries, position_queries = queries.split([self.content, self.rotary], -1)
        compressed = self.compress(states)[:, :, None]  # [rows, length, 1, latent + rotary]
        latents, position_keys = compressed.split([self.latent, self.rotary], -1)
        latents = self.latent_norm(latents).type_as(position_keys)
        if rotation is not None:
            position_queries = rotate(position_queries.contiguous(), rotation)
            position_keys = rotate(
                position_keys.clone(memory_format=torch.contiguous_format), rotation
            )
        if past is None:
            mixed = self._attend_expanded(
                content_queries, position_queries, latents, position_keys, mask
            )
        else:
            new_entries = torch.cat([latents, position_keys], -1)[:, :, 0]
            past.entries = torch.cat([past.entries, new_entries], 1)
            mixed = self._attend_to_cache(content_queries, position_queries, past, mask)
        return self.output(mixed)

    def _attend_expanded(
        self,
        content_queries: Tensor,
        position_queries: Tensor,
        latents: Tensor,
        position_keys: Tensor,
        mask: Mask,
    ) -> Tensor:
        """Expand the latents to each head's keys and values, and attend to those as usual."""
        # This is [rows, length, heads, content + head].
        expanded = self.expand(latents[:, :, 0]).unflatten(-1, (self.heads, -1))
        content_keys, values = expanded.split([self.content, self.head], -1)
        keys = torch.cat([content_keys, position_keys.expand(-1, -1, self.heads, -1)], -1)
        queries = torch.cat([content_queries, position_queries], -1)
        queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
        return attend(queries, keys, values, mask)  # [rows, length, width]

    def _attend_to_cache(
        self, content_queries: Tensor, position_queries: Tensor, past: Latents, mask: Mask
    ) -> Tensor:
        """Attend to the cached latents directly, with the same result as if they were expanded.

        The expansion matrix is applied to the queries and to the attention's output, instead of to
        every cached latent.
        """
        # In the einsums: r rows, l length, h heads, c content, z latent, v a head's values.
        # `by_head` is [heads, content + head, latent].
        by_head = self.expand.weight.unflatten(0, (self.heads, -1))
        to_keys, to_values = by_head.split([self.content, self.head], 1)
        latent_queries = torch.einsum("rlhc,hcz->rlhz", content_queries, to_keys)
        queries = torch.cat([latent_queries, position_queries], -1)
        keys = past.entries[:, None]  # [rows, 1, tokens, latent + rotary]
        values = keys[..., : self.latent]
        mixed = attend(queries.transpose(1, 2), keys, values, mask, self.head**-0.5)
        mixed = torch.einsum("rlhz,hvz->rlhv", mixed.unflatten(-1, (self.heads, -1)), to_values)
        return mixed.flatten(2)  # [rows, length, width]
