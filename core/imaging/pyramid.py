"""An image pyramid whose levels are resampled on demand, in blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from core.imaging.volume import VolumeView
from core.utils.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class PyramidParameters:
    max_upsampling: float = 2.5
    """Planes are interpolated to at most this many cells each. More would cost time, and add no information."""
    min_side_cells: float = 14
    """The coarsest level has at least this many cells along the stack's second longest side."""
    single_plane_cell_count: int = 16
    """A single plane is repeated this often, so that a lumen in it becomes a tube."""
    max_binned_voxel_count: float = 4e6
    """The stack is binned once, to at most this many voxels. The levels that are no finer are read from that."""


DEFAULT_PYRAMID_PARAMETERS = PyramidParameters()


@dataclass(frozen=True)
class PyramidLevel:
    """A grid of cells that fills the stack. Lengths are in px, and triples are z, y, x."""

    cell_px: float
    """The nominal side of a cell."""
    shape: Ints
    spacing_px: Floats
    origin_px: Floats
    """The center of the first cell."""

    def to_cell_coordinates(self, points_px: Floats) -> Floats:
        return (points_px - self.origin_px) / self.spacing_px

    def to_stack_coordinates(self, points_cells: Floats | Ints) -> Floats:
        return self.origin_px + points_cells * self.spacing_px


@dataclass(frozen=True)
class Pyramid:
    volume: VolumeView
    """Its axis must be z."""
    parameters: PyramidParameters = DEFAULT_PYRAMID_PARAMETERS

    @cached_property
    def levels(self) -> list[PyramidLevel]:
        """Finest first. The cells of level `index` have a side of 2 ** `index`."""
        side_px = np.sort(self.volume.spacing * self.volume.shape)[1]
        level_count = 1 + int(np.log2(max(side_px / self.parameters.min_side_cells, 1)))
        return [self.create_level(2**index) for index in range(level_count)]

    def create_level(self, cell_px: float) -> PyramidLevel:
        volume = self.volume
        extent_px = volume.spacing * volume.shape
        spacing_px = np.maximum(cell_px, volume.spacing / self.parameters.max_upsampling)
        shape = np.rint(extent_px / spacing_px).clip(1).astype(int)
        shape[np.equal(volume.shape, 1)] = self.parameters.single_plane_cell_count
        spacing_px = extent_px / shape
        return PyramidLevel(cell_px, shape, spacing_px, volume.origin + (spacing_px - volume.spacing) / 2)

    @cached_property
    def _bin_size_px(self) -> float:
        for level in self.levels:
            factors = np.clip(level.cell_px // self.volume.spacing, 1, self.volume.shape)
            if self.volume.image.size / factors.prod() <= self.parameters.max_binned_voxel_count:
                break
        return level.cell_px

    @cached_property
    def _binned_volume(self) -> VolumeView:
        return self.volume.bin_voxels(self._bin_size_px)

    def prepare(self) -> None:
        """Bin the stack now, on all cores, and not in each thread that first calls `read_block`."""
        self._binned_volume  # noqa: B018

    def read_block(self, level: PyramidLevel, start: Ints, stop: Ints) -> tuple[Tensor, Tensor]:
        """Return the (z, y, x) cells of `level` from `start` to before `stop`, and which of them are not padding."""
        positions_px = [
            level.origin_px[axis] + level.spacing_px[axis] * np.arange(start[axis], stop[axis]) for axis in range(3)
        ]
        source = self._binned_volume if level.cell_px >= self._bin_size_px else self.volume
        margin_px = np.maximum(level.spacing_px, source.spacing)
        source = source.crop(
            level.to_stack_coordinates(start) - margin_px, level.to_stack_coordinates(stop - 1) + margin_px
        )
        source = source.bin_voxels(level.cell_px / 2)
        block = source.read_block(slice(None))
        # Without its offset, the block keeps its precision, and a constant one stays exactly constant.
        block -= block.min()
        for axis in range(3):
            voxel_positions_px = source.origin[axis] + source.spacing[axis] * np.arange(source.shape[axis])
            weights = _compute_weights(
                positions_px[axis], level.spacing_px[axis], voxel_positions_px, source.spacing[axis]
            )
            # Each contraction moves its axis to the end, so the axes finish in order.
            block = torch.tensordot(block, weights, ([0], [1]))
        valid = torch.ones_like(block)
        if self.volume.padding:
            plane_points_px = np.stack(np.meshgrid([0], *positions_px[1:], indexing="ij"), -1)
            valid *= torch.from_numpy(~self.volume.padding.contains(plane_points_px))
        return block, valid


def select_cell_sizes(lengths_px: Floats, max_length_cells: float) -> Floats:
    """Return the cell size of the finest level on which each of `lengths_px` is at most `max_length_cells`."""
    return 2 ** np.ceil(np.log2(lengths_px / max_length_cells)).clip(0)


def _compute_weights(cell_positions: Floats, cell_size: float, voxel_positions: Floats, voxel_size: float) -> Tensor:
    """Return (cell, voxel) weights that average the voxels in a larger cell, and interpolate for a smaller one."""
    distances = abs(cell_positions.clip(*voxel_positions[[0, -1]])[:, None] - voxel_positions)
    overlaps = ((max(cell_size, voxel_size) + voxel_size) / 2 - distances).clip(0, voxel_size)
    return torch.tensor(overlaps / overlaps.sum(1, keepdims=True), dtype=torch.float32)
