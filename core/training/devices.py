"""Training on the GPU where it works, and otherwise on the CPU."""

import logging
from collections.abc import Callable
from copy import deepcopy
from typing import override

import torch
from torch import nn


def train_with_cpu_fallback[N: nn.Module](network: N, train: Callable[[N, str], None]) -> N:
    """Return a copy of `network` on the CPU, after `train` has changed it in place on the device that it is passed.

    A GPU that torch has no kernels for, or that is out of memory, counts as available, and may fail at any step.
    Training then starts again from `network`, because a copy on a failed device cannot be retrieved.
    """

    def train_copy(device: str) -> N:
        trained = deepcopy(network).to(device).requires_grad_(True)
        train(trained, device)
        return trained.cpu().requires_grad_(False)

    # Apple's MPS backend is not used, because it is untested.
    if torch.cuda.is_available():
        try:
            return train_copy("cuda")
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            cause = str(error).partition("\n")[0]
            logging.getLogger(__name__).warning("Training uses the CPU, because the GPU failed: %s", cause)
    return train_copy("cpu")


class Adam(torch.optim.Adam):
    """An optimizer that does not access the GPU for parameters on the CPU."""

    @override
    def _accelerator_graph_capture_health_check(self) -> None:
        """Skip torch's query of the CUDA stream at every step, which fails on an unusable GPU. No graph is captured."""
