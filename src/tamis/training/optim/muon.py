"""Muon (Jordan et al. 2024): momentum whose every direction is given the same step size."""

import torch
from torch import Tensor

from tamis.models.dispatch import has_kernel, product_dtype
from tamis.training.optim.base import Verdict, gradients_of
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


def nesterov(gradients: Tensor, momentum: Tensor, beta: float, verdict: Verdict) -> Tensor:
    """Add to the momentum, and look a step ahead of it. A dropped update gives zeros."""
    dtype = product_dtype(gradients)
    if has_kernel(gradients, gradients.shape[-1]):
        from tamis.models.kernels.momentum import look_ahead

        return look_ahead(
            gradients, momentum, beta, float(verdict.divisor), bool(verdict.is_dropped), dtype
        )
    kept = 1 - verdict.is_dropped
    gradients = (gradients / verdict.divisor).where(kept > 0, 0)
    momentum.lerp_(gradients, (1 - beta) * kept)
    return gradients.lerp_(momentum, beta * kept).to(dtype)


class Muon:
    """It steps matrices of one shape together, in the precision of autocast."""

    def __init__(self, matrices: list[Tensor], recipe: MuonRecipe) -> None:
        self.parameters, self._recipe = matrices, recipe
        self.state = [matrices[0].new_zeros(len(matrices), *matrices[0].shape)]

    @torch.no_grad()
    def step(self, rate: float, verdict: Verdict) -> None:
        recipe, matrices = self._recipe, self.parameters
        ahead = nesterov(
            torch.stack(gradients_of(matrices)), self.state[0], recipe.momentum, verdict
        )
        steps = orthogonalize(ahead, recipe.newton_schulz_steps).float()
        rows, columns = matrices[0].shape
        if recipe.weight_decay:
            torch._foreach_mul_(matrices, 1 - rate * recipe.weight_decay * (1 - verdict.is_dropped))
        torch._foreach_add_(matrices, steps.unbind(), alpha=-rate * max(1, rows / columns) ** 0.5)
