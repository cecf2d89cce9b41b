"""Random values and random fields for a batch of scenes. They use torch's global generator and default device."""

from dataclasses import dataclass
from functools import cache
from math import log
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

_TEXTURE_SIZE = 168
_TEXTURE_CELL_COUNT = 12
_OCTAVE_KNOT_COUNTS = (5, 11, 23, 47)
_INTERPOLATION_GAIN = 1.6
"""Linear interpolation of white noise in 3D reduces its standard deviation by about this factor."""


class CellTexture(NamedTuple):
    """Worley noise, which imitates a tissue of cells. Distances are in cell diameters."""

    center_distance: Tensor
    membrane_distance: Tensor
    value: Tensor
    """From 0 to 1, and constant in each cell."""


@dataclass(frozen=True)
class SceneSampler:
    """A value is (scene, 1, 1, 1), so that it broadcasts against a field, which is (scene, z, y, x)."""

    scene_count: int
    size: int
    """The side of a scene."""

    def sample_uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self.scene_count, 1, 1, 1)

    def sample_log_uniform(self, low: float, high: float) -> Tensor:
        return self.sample_uniform(log(low), log(high)).exp()

    def sample_event(self, probability: float) -> Tensor:
        """Return 1 with `probability`, and otherwise 0."""
        return (self.sample_uniform(0, 1) < probability).float()

    def sample_categories(self, probabilities: list[float]) -> tuple[Tensor, ...]:
        """Return a value for each of `probabilities`. In each scene, one of them is 1 and the others are 0."""
        indices = torch.multinomial(torch.tensor(probabilities), self.scene_count, replacement=True)
        return torch.eye(len(probabilities))[indices, :, None, None, None].unbind(1)

    def sample_noise(self, knot_count: int) -> Tensor:
        """Return a smooth field of about unit variance that has `knot_count` independent values along a side."""
        knots = torch.randn(self.scene_count, 1, knot_count, knot_count, knot_count) * _INTERPOLATION_GAIN
        return interpolate(knots, [self.size] * 3, mode="trilinear", align_corners=True)[:, 0]

    def sample_fractal_noise(self) -> Tensor:
        """Return a field of about unit variance with a random spectrum."""
        weights = torch.rand(len(_OCTAVE_KNOT_COUNTS), self.scene_count, 1, 1, 1) ** 2 + 1e-3
        weights = weights / weights.norm(dim=0)
        octaves = [self.sample_noise(knot_count) for knot_count in _OCTAVE_KNOT_COUNTS]
        return (weights * torch.stack(octaves)).sum(0)

    def sample_cells(self, coordinates: Tensor) -> CellTexture:
        """Return a random part of the cell texture at the (scene, z, y, x, 3) `coordinates`, in cell diameters."""
        texture = _build_cell_texture(coordinates.device)
        grid = coordinates * (2 / _TEXTURE_CELL_COUNT) + 4 * torch.rand(self.scene_count, 1, 1, 1, 3)
        values = grid_sample(texture, grid.flatten(0, 1)[None], padding_mode="reflection", align_corners=True)
        return CellTexture(*values[0].unflatten(1, (self.scene_count, -1)))

    def create_grid(self) -> Tensor:
        """Return the (z, y, x, 3) coordinates of the cells, with zero in the middle of the scene."""
        positions = torch.arange(self.size) - (self.size - 1) / 2
        return torch.stack(torch.meshgrid(positions, positions, positions, indexing="ij"), -1)


def compute_gaussian_profile(offset: Tensor, width: Tensor | float) -> Tensor:
    """Return a peak of height 1 that has fallen to 1/e where `offset` is `width`."""
    return torch.exp(-((offset / width) ** 2))


@cache
def _build_cell_texture(device: torch.device) -> Tensor:
    """Return the (1, field, z, y, x) fields of `CellTexture`."""
    rng = np.random.default_rng(0)
    lattice = np.indices([_TEXTURE_CELL_COUNT] * 3).reshape(3, -1).T
    centers = lattice + rng.uniform(0.1, 0.9, lattice.shape)
    positions = np.linspace(0, _TEXTURE_CELL_COUNT, _TEXTURE_SIZE)
    points = np.stack(np.meshgrid(positions, positions, positions, indexing="ij"), -1)
    distances, indices = KDTree(centers).query(points, k=2, workers=-1)
    membrane_distances = (distances[..., 1] - distances[..., 0]) / 2
    values = rng.random(len(centers))[indices[..., 0]]
    fields = np.stack([distances[..., 0], membrane_distances, values])
    return torch.tensor(fields[None], dtype=torch.float32, device=device)
