"""Compute sinusoidal and rotary position encodings. Neither is learned, so any length works."""

from functools import cache

import torch
from torch import Tensor

LONGEST_WAVELENGTH = 10_000.0


def _angles(positions: Tensor, size: int) -> Tensor:
    """Return each position's angle at `size / 2` frequencies, which fall geometrically from 1."""
    steps = torch.arange(0, size, 2, device=positions.device, dtype=torch.float32)
    return positions[..., None] * LONGEST_WAVELENGTH ** (-steps / size)  # [..., size / 2]


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Return the sinusoidal encoding of each position: all the sines, and then all the cosines."""
    angles = _angles(positions, width)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)  # [rows, length, width]


def rotations(positions: Tensor, head_width: int) -> Tensor:
    """Return the unit complex numbers by which `rotate` turns a head at each position."""
    angles = _angles(positions, head_width)
    return torch.complex(angles.cos(), angles.sin())[:, :, None]  # [rows, length, 1, head / 2]


def rotate(heads: Tensor, rotation: Tensor) -> Tensor:
    """Turn neighbouring dimensions of [rows, length, heads, head] by their position's angle."""
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotation).flatten(-2).type_as(heads)


@cache
def position_tables(
    length: int, width: int, head_width: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return the sinusoids and the rotations of the first `length` positions.

    They are [length, width] and [length, 1, head / 2].
    """
    positions = torch.arange(length, device=device)[None]
    return sinusoids(positions, width)[0], rotations(positions, head_width)[0]
