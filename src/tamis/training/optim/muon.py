"""Muon (Jordan et al. 2024): momentum whose every direction is given the same step size."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from tamis.training.settings import MuonRecipe

# The published quintic. It trades exact convergence for a steep slope at zero.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalize(matrices: Tensor, steps: int) -> Tensor:
    """Bring the singular values of each of [count, rows, columns] near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT, steps).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    # This scaling of the rows keeps every singular value under 1, as dividing by the norm would,
    # but starts them far nearer to it. Three steps then do the work of five.
    gram = matrices @ matrices.mT
    scale = gram.abs().sum(-1, keepdim=True).clamp_min(1e-24).rsqrt()
    matrices, gram = matrices * scale, gram * scale * scale.mT
    for step in range(steps):
        gram = matrices @ matrices.mT if step else gram
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


class Muon(torch.optim.Optimizer):
    """Unlike `torch.optim.Muon`, it batches like shapes, and uses bfloat16 only under autocast."""

    def __init__(self, matrices: Iterable[Tensor], recipe: MuonRecipe) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": 0.0})
        self._recipe = recipe

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        recipe = self._recipe
        for group in self.param_groups:
            matrices = group["params"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]  # holds the momentum of the whole group
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, 1 - recipe.momentum)
            nesterov = gradients.lerp_(momentum, recipe.momentum)
            steps = orthogonalize(nesterov, recipe.newton_schulz_steps).float().contiguous()
            rows, columns = matrices[0].shape
            step_size = group["lr"] * max(1, rows / columns) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * recipe.weight_decay)
            torch._foreach_add_(matrices, steps.unbind(), alpha=-step_size)
