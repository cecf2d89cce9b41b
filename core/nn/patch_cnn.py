"""The patch classifier of Essa, Jones and Xie 2019 (section 3.5 and Table 1), one for each border."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu

from core.nn.network import Network, check_hyperparameter
from core.utils.arrays import Floats, Points

PATCH_WIDTH_PX = 20
BORDER_PRIOR = 0.5
"""P(x) of eq. 11: the fraction of border patches among the training examples."""
_FILTER_COUNT = 64
_HIDDEN_UNIT_COUNT = 500
_MAX_PATCH_LENGTH_PX = 200
"""Limits the memory that a checkpoint file can claim."""


def get_strip_offsets(state_count: int, patch_length: int) -> Points:
    """Return the (along, across) offsets in px from a line's midpoint to its strip.

    A strip is the union of the patches of all the line's states, with a margin of one pixel.
    """
    along_count = state_count + patch_length + 1
    across_count = PATCH_WIDTH_PX + 2
    along_px = np.arange(along_count) - (along_count - 1) / 2
    across_px = np.arange(across_count) - (across_count - 1) / 2
    return along_px[:, None] + 1j * across_px


class PatchCNN(Network):
    """Classifies a patch that is `length` px along a line and `PATCH_WIDTH_PX` across it."""

    architecture = "patch_cnn"

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length
        # Real neighbors pad the patch instead of zeros, so that overlapping patches can reuse this layer's output.
        self.conv1 = nn.Conv2d(1, _FILTER_COUNT, 3)
        self.fc1 = nn.Linear(length // 2 * PATCH_WIDTH_PX // 2 * _FILTER_COUNT, _HIDDEN_UNIT_COUNT)
        self.fc2 = nn.Linear(_HIDDEN_UNIT_COUNT, 2)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(check_hyperparameter("patch_length", config["patch_length"], _MAX_PATCH_LENGTH_PX))

    def get_config(self) -> dict[str, Any]:
        return {"patch_length": self.length}

    def get_layers(self) -> dict[str, nn.Module]:
        return {"conv1": self.conv1, "fc1": self.fc1, "fc2": self.fc2}

    def extract_features(self, images: Tensor, row_stride: int) -> Tensor:
        """Return (image, row, feature) for (image, row, column) `images`, pooled with `row_stride` along the line."""
        convolved = self.conv1(images[..., None].permute(0, 3, 1, 2)).contiguous(memory_format=torch.channels_last)
        # ReLU and max pooling commute, and this order is cheaper.
        pooled = relu(max_pool2d(convolved, 2, (row_stride, 2)))
        return pooled.permute(0, 2, 3, 1).flatten(2)

    def forward(self, patches: Tensor) -> Tensor:
        """Return the (patch, 2) logits of background and border for (patch, length + 2, width + 2) `patches`."""
        features = self.extract_features(patches, row_stride=2).flatten(1)
        return self.fc2(relu(self.fc1(features)))


@dataclass(frozen=True)
class LineClassifier:
    """Evaluates `network` at every state of a line, much faster than patch by patch.

    Along the line, the first linear layer is a correlation. It is computed by FFT, once for the even states and once
    for the odd ones, because the pooling has a stride of 2.
    """

    network: PatchCNN
    state_count: int

    @property
    def _fft_length(self) -> int:
        return (self.state_count + self.network.length - 1) // 2

    @cached_property
    def _weight_spectrum(self) -> Tensor:
        """(frequency, feature, hidden unit), conjugated so that a product with it is a correlation."""
        weights = self.network.fc1.weight.detach().view(_HIDDEN_UNIT_COUNT, self.network.length // 2, -1)
        return torch.fft.rfft(weights.permute(1, 2, 0), self._fft_length, dim=0).conj_physical().contiguous()

    @torch.inference_mode()
    def compute_logits(self, strips: Tensor) -> Tensor:
        """Return (line, state, 2) for (line, along, across) `strips` that were sampled at `get_strip_offsets`."""
        features = self.network.extract_features(strips, row_stride=1)
        spectra = torch.cat([torch.fft.rfft(features[:, phase::2], self._fft_length, dim=1) for phase in (0, 1)])
        products = spectra.transpose(0, 1).contiguous() @ self._weight_spectrum
        hidden = torch.fft.irfft(products, self._fft_length, dim=0)
        # Interleave the two phases, from (position, phase and line, unit) to (line, state, unit).
        hidden = hidden.unflatten(1, (2, -1)).flatten(0, 1)[: self.state_count].transpose(0, 1)
        return self.network.fc2(relu(hidden + self.network.fc1.bias))

    def compute_cost(self, strips: Floats) -> Floats:
        """Return the (line, state) node weights D(1) - D(0) of eq. 7, with D from eq. 5, 11 and 12.

        These are the negative log odds of a border. Unlike D(1) alone, they still have a minimum where the network is
        certain of several adjacent states.
        """
        background_logits, border_logits = self.compute_logits(torch.from_numpy(strips)).unbind(-1)
        prior_log_odds = log(BORDER_PRIOR / (1 - BORDER_PRIOR))
        return (background_logits - border_logits).numpy() + prior_log_odds
