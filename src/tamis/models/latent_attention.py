"""Multi-head latent attention (DeepSeek-V2): all heads' keys and values come from one latent.

A rotation cannot pass through the matrix that expands the latent, so positions have a small
key of their own, which the heads share.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tamis.models.attention import Mask, attend
from tamis.models.positions import rotate
from tamis.models.products import Linear


@dataclass
class Latents:
    """All that is cached: [rows, length, latent + rotary]."""

    entries: Tensor

    @property
    def nbytes(self) -> int:
        return self.entries.untyped_storage().nbytes()

    def forget_all_but(self, length: int) -> None:
        if self.entries.shape[1] > length:
            self.entries = self.entries[:, self.entries.shape[1] - length :].clone()


class LatentAttention(nn.Module):
    def __init__(self, width: int, heads: int, latent: int, rotary: int, bias: bool) -> None:
        super().__init__()
        self.heads, self.latent, self.rotary = heads, latent, rotary
        self.head = width // heads
        self.query = Linear(width, width, bias=bias)
        self.compress = Linear(width, latent + rotary, bias=bias)
        self.latent_norm = nn.LayerNorm(latent)
        self.expand = Linear(latent, heads * (2 * self.head - rotary), bias=False)
        self.output = Linear(width, width, bias=bias)

    def empty_cache(self, rows: int) -> Latents:
        return Latents(self.query.weight.new_empty(rows, 0, self.latent + self.rotary))

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: Latents | None = None
    ) -> Tensor:
        content = self.head - self.rotary
        queries = self.query(states).unflatten(-1, (self.heads, -1))  # [rows, length, heads, head]
        queries, where_queries = queries.split([content, self.rotary], -1)
        compressed = self.compress(states)[:, :, None]
        latents, where_keys = compressed.split([self.latent, self.rotary], -1)
        latents = self.latent_norm(latents).type_as(where_keys)
        if rotation is not None:
            where_queries = rotate(where_queries.contiguous(), rotation)
            where_keys = rotate(where_keys.clone(memory_format=torch.contiguous_format), rotation)
        if past is None:
            expanded = self.expand(latents[:, :, 0]).unflatten(-1, (self.heads, -1))
            keys, values = expanded.split([content, self.head], -1)
            keys = torch.cat([keys, where_keys.expand(-1, -1, self.heads, -1)], -1)
            queries = torch.cat([queries, where_queries], -1)
            queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
            return self.output(attend(queries, keys, values, mask))

        # The expansion moves onto the queries and the result, so the cache is never expanded.
        past.entries = torch.cat([past.entries, torch.cat([latents, where_keys], -1)[:, :, 0]], 1)
        by_head = self.expand.weight.unflatten(0, (self.heads, -1))
        to_keys, to_values = by_head.split([content, self.head], 1)
        queries = torch.cat([torch.einsum("rlhc,hcz->rlhz", queries, to_keys), where_queries], -1)
        keys = past.entries[:, None]
        values = keys[..., : self.latent]
        mixed = attend(queries.transpose(1, 2), keys, values, mask, self.head**-0.5)
        mixed = torch.einsum("rlhz,hvz->rlhv", mixed.unflatten(-1, (self.heads, -1)), to_values)
        return self.output(mixed.flatten(2))
