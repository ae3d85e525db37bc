"""Muon (Jordan et al. 2024) is momentum SGD that orthogonalizes each matrix's update."""

import torch
from torch import Tensor

from tamis.models.dispatch import has_kernel, product_dtype
from tamis.training.optim.base import Verdict, gradients_of
from tamis.training.settings import MuonRecipe

# These are the published coefficients of x, x³ and x⁵ in the Newton-Schulz iteration. They trade
# exact convergence for a steep slope at zero.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalize(matrices: Tensor, steps: int) -> Tensor:
    """Return the matrices with their singular values brought near 1, by Newton-Schulz steps.

    `matrices` is [count, rows, columns].
    """
    is_tall = matrices.shape[1] > matrices.shape[2]

    def gram_of(stack: Tensor) -> Tensor:
        """Return the smaller of the two Gram matrices, `M.T @ M` or `M @ M.T`, of each matrix."""
        # A tall matrix is not transposed first, as is usual, since that would be a slow copy.
        return stack.mT @ stack if is_tall else stack @ stack.mT

    linear, cubic, quintic = NEWTON_SCHULZ
    # This scaling keeps every singular value under 1, as dividing by the norm would, but starts
    # them far nearer to 1. Three steps then do the work of five.
    gram = gram_of(matrices)
    scale = gram.abs().sum(-1, keepdim=True).clamp_min(1e-24).rsqrt()
    matrices = matrices * (scale.mT if is_tall else scale)
    gram = gram * scale * scale.mT
    for step in range(steps):
        if step > 0:
            gram = gram_of(matrices)
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        if is_tall:
            matrices = torch.baddbmm(matrices, matrices, polynomial, beta=linear)
        else:
            matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


def nesterov(gradients: Tensor, momentum: Tensor, beta: float, verdict: Verdict) -> Tensor:
    """Add the gradients to the momentum in place, and return Nesterov's look-ahead direction.

    A dropped update leaves the momentum as it is, and returns zeros.
    """
    dtype = product_dtype(gradients)
    if has_kernel(gradients, gradients.shape[-1]):
        from tamis.models.kernels.momentum import look_ahead

        return look_ahead(
            gradients, momentum, beta, float(verdict.divisor), bool(verdict.is_dropped), dtype
        )
    # The verdict is applied by arithmetic, since a branch would make the host wait for a GPU.
    kept = 1 - verdict.is_dropped
    gradients = (gradients / verdict.divisor).where(kept > 0, 0)
    momentum.lerp_(gradients, (1 - beta) * kept)
    return gradients.lerp_(momentum, beta * kept).to(dtype)


class Muon:
    """This optimizer updates several matrices of the same shape as one batch.

    Each block of `block_rows` rows is orthogonalized by itself. Only that uses autocast's lower
    precision.
    """

    def __init__(self, matrices: list[Tensor], block_rows: int, recipe: MuonRecipe) -> None:
        self.parameters = matrices
        self._block_shape = block_rows, matrices[0].shape[1]
        self._recipe = recipe
        self._momentum = matrices[0].new_zeros(len(matrices), *matrices[0].shape)
        self.state = [self._momentum]

    @torch.no_grad()
    def step(self, rate: float, verdict: Verdict) -> None:
        """Update the matrices at this learning rate, unless the verdict drops the update."""
        recipe = self._recipe
        matrices = self.parameters
        # The stacked gradients get no name, so that they can be freed before the next line.
        directions = nesterov(
            torch.stack(gradients_of(matrices)), self._momentum, recipe.momentum, verdict
        )
        blocks = orthogonalize(directions.view(-1, *self._block_shape), recipe.newton_schulz_steps)
        steps = blocks.float().view(directions.shape)
        if recipe.weight_decay:
            torch._foreach_mul_(matrices, 1 - rate * recipe.weight_decay * (1 - verdict.is_dropped))
        # An orthogonal matrix that is tall has smaller entries, so its step is scaled up.
        rows, columns = self._block_shape
        shape_scale = max(1, rows / columns) ** 0.5
        torch._foreach_add_(matrices, steps.unbind(), alpha=-rate * shape_scale)
