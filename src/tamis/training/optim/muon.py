"""Muon (Jordan et al. 2024): momentum whose every direction is given the same step size."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from tamis.models.dispatch import product_dtype
from tamis.training.settings import MuonRecipe

# The published quintic. It trades exact convergence for a steep slope at zero.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalize(matrices: Tensor, steps: int) -> Tensor:
    """Bring the singular values of each of [count, rows, columns] near 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]

    def gram_of(some: Tensor) -> Tensor:
        """On the shorter side. A tall matrix is never transposed, since that is a slow copy."""
        return some.mT @ some if is_tall else some @ some.mT

    linear, cubic, quintic = NEWTON_SCHULZ
    # This scaling keeps every singular value under 1, as dividing by the norm would, but starts
    # them far nearer to it. Three steps then do the work of five.
    gram = gram_of(matrices)
    scale = gram.abs().sum(-1, keepdim=True).clamp_min(1e-24).rsqrt()
    matrices, gram = matrices * (scale.mT if is_tall else scale), gram * scale * scale.mT
    for step in range(steps):
        gram = gram_of(matrices) if step else gram
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factors = (matrices, polynomial) if is_tall else (polynomial, matrices)
        matrices = torch.baddbmm(matrices, *factors, beta=linear)
    return matrices


class Muon(torch.optim.Optimizer):
    """Unlike `torch.optim.Muon`, it steps a batch of like shapes, in the precision of autocast."""

    def __init__(self, matrices: Iterable[Tensor], recipe: MuonRecipe) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": 0.0})
        self._recipe = recipe
        for first, *others in by_shape.values():  # one tensor holds the momentum of a whole group
            self.state[first]["momentum"] = first.new_zeros(1 + len(others), *first.shape)

    @torch.no_grad()
    def step_group(self, group: dict[str, Any]) -> None:
        recipe, matrices = self._recipe, group["params"]
        gradients = torch.stack([matrix.grad for matrix in matrices])
        momentum = self.state[matrices[0]]["momentum"].lerp_(gradients, 1 - recipe.momentum)
        nesterov = gradients.lerp_(momentum, recipe.momentum).to(product_dtype(gradients))
        steps = orthogonalize(nesterov, recipe.newton_schulz_steps).float()
        rows, columns = matrices[0].shape
        step_size = group["lr"] * max(1, rows / columns) ** 0.5
        if recipe.weight_decay:
            torch._foreach_mul_(matrices, 1 - group["lr"] * recipe.weight_decay)
        torch._foreach_add_(matrices, steps.unbind(), alpha=-step_size)
