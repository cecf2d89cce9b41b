"""The Muon optimizer (Jordan and others 2024) for convolution weights.

`torch.optim.Muon` always computes in bfloat16. Most CPUs have to emulate that, which dominates the training time. It
also orthogonalizes one matrix at a time, so that on a GPU the kernel launches dominate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from core.nn.network import use_reduced_precision

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
"""The coefficients of s, s³ and s⁵ in the polynomial that each iteration applies to a singular value s."""
_MIN_UPDATE_NORM = 1e-7


@dataclass(frozen=True, kw_only=True)
class MuonParameters:
    """The hyperparameters besides the learning rate."""

    momentum: float = 0.95
    """The coefficient of the Nesterov momentum."""
    weight_decay: float = 0.03
    """The decoupled weight decay, per unit of the learning rate."""
    iteration_count: int = 5
    """The number of Newton-Schulz iterations."""


DEFAULT_MUON_PARAMETERS = MuonParameters()


class Muon:
    """Updates a batch of (output, input, *kernel) `weights`, which are on one device.

    Each is flattened to a matrix and padded with zeros to the size of the largest. Padding does not change the result.
    """

    def __init__(self, weights: Sequence[Tensor], parameters: MuonParameters = DEFAULT_MUON_PARAMETERS) -> None:
        self._weights = weights
        self._parameters = parameters
        row_count = max(len(tensor) for tensor in weights)
        column_count = max(tensor[0].numel() for tensor in weights)
        self._momentum = weights[0].new_zeros(len(weights), row_count, column_count)
        self._updates = torch.zeros_like(self._momentum)
        self._update_views = [
            matrix[: len(tensor), : tensor[0].numel()].unflatten(1, tensor.shape[1:])
            for matrix, tensor in zip(self._updates, weights, strict=True)
        ]

    @torch.no_grad()
    def apply_step(self, learning_rate: float) -> None:
        """Update the weights from their gradients, in place."""
        parameters = self._parameters
        for weights, update in zip(self._weights, self._update_views, strict=True):
            assert weights.grad is not None
            update.copy_(weights.grad)
        self._momentum.lerp_(self._updates, 1 - parameters.momentum)
        self._updates.lerp_(self._momentum, parameters.momentum)
        self._updates.copy_(_orthogonalize_matrices(self._updates, parameters.iteration_count))
        for weights, update in zip(self._weights, self._update_views, strict=True):
            aspect_ratio = len(weights) ** 2 / weights.numel()
            weights.mul_(1 - parameters.weight_decay * learning_rate)
            weights.sub_(update, alpha=learning_rate * max(1, aspect_ratio) ** 0.5)


def create_muon_batches(weights: Sequence[Tensor]) -> list[Muon]:
    """Return one batch for all `weights` on a GPU. On a CPU, where padding costs time, return one for each shape."""
    weights_by_key: dict[torch.Size | None, list[Tensor]] = {}
    for tensor in weights:
        weights_by_key.setdefault(None if tensor.is_cuda else tensor.shape, []).append(tensor)
    return [Muon(batch) for batch in weights_by_key.values()]


def _orthogonalize_matrices(matrices: Tensor, iteration_count: int) -> Tensor:
    """Move every singular value of the (matrix, row, column) `matrices` toward 1 by Newton-Schulz iterations."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=_MIN_UPDATE_NORM)
    # Transposing a tall matrix gives the smaller Gram matrix.
    is_tall = matrices.shape[1] > matrices.shape[2]
    if is_tall:
        matrices = matrices.mT
    with use_reduced_precision(matrices.device):
        for _ in range(iteration_count):
            gram = matrices @ matrices.mT
            polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
            matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices.mT if is_tall else matrices
