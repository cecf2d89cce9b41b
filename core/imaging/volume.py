"""A 3D image, viewed as a sequence of planes along one of its axes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from core.domain.stack import Stack
from core.geometry.frames import SectionFrames
from core.imaging.block_sampling import DEFAULT_BLOCK_PARAMETERS, BlockParameters, sample_in_blocks, to_finite_tensor
from core.imaging.padding import Padding
from core.utils.arrays import Bools, Floats, Ints, Pixels, Points, Triple
from core.utils.parallel import map_parallel


@dataclass(frozen=True)
class VolumeView:
    """Lengths are in px, the stack's finest voxel spacing. Positions start at the center of the stack's first voxel.

    Names that end in `_zyx` are in the image's axis order. Other triples are in view order: plane, row, column.
    """

    image: Pixels
    """(z, y, x)"""
    axis: int
    """The axis of `image` that is perpendicular to the planes."""
    spacing_zyx: Triple
    origin_zyx: Triple = (0, 0, 0)
    """The position of the first voxel of `image`. Cropping and binning move it."""
    padding: Padding | None = None
    block_parameters: BlockParameters = DEFAULT_BLOCK_PARAMETERS

    @classmethod
    def from_stack(cls, stack: Stack, image: Pixels, axis: int = 0) -> Self:
        """View the (z, y, x) `image`, which is a channel of `stack` or a sum of its channels, along `axis`."""
        spacing = np.divide(stack.get_spacing_um(), stack.pixel_um)
        return cls(image, axis, tuple(spacing), padding=Padding.detect(image, spacing[1:]))

    def __len__(self) -> int:
        return self.image.shape[self.axis]

    @property
    def axis_order(self) -> list[int]:
        """The axes of `image` that index planes, rows and columns."""
        return [self.axis, *(axis for axis in range(3) if axis != self.axis)]

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of planes, rows and columns."""
        return tuple(self.image.shape[axis] for axis in self.axis_order)

    @property
    def spacing(self) -> Floats:
        """The voxel spacing, in view order."""
        return np.array(self.spacing_zyx, float)[self.axis_order]

    @property
    def origin(self) -> Floats:
        """The position of the first voxel, in view order."""
        return np.array(self.origin_zyx, float)[self.axis_order]

    @property
    def far_corner(self) -> Floats:
        """The position of the last voxel, in view order."""
        return self.origin + self.spacing * np.subtract(self.shape, 1)

    @property
    def positions(self) -> Floats:
        """(plane,): the position of each plane along `axis`."""
        return self.origin[0] + self.spacing[0] * np.arange(len(self))

    @property
    def frames(self) -> SectionFrames:
        """The coordinate frame of each plane."""
        return SectionFrames.from_image_planes(self.axis, self.positions)

    def find_nearest_plane(self, position_px: float) -> int:
        """Return the index of the plane nearest to `position_px` along `axis`."""
        return int(abs(self.positions - position_px).argmin())

    def contains(self, points_zyx: Floats) -> Bools:
        """Return which of the (..., 3) `points_zyx` lie in a voxel of `image` that is not padding."""
        corner_offsets = (points_zyx - self.origin_zyx) / self.spacing_zyx + 0.5
        inside_mask = ((corner_offsets >= 0) & (corner_offsets <= self.image.shape)).all(-1)
        if self.padding:
            return inside_mask & ~self.padding.contains(points_zyx)
        return inside_mask

    def get_voxel_step(self, directions_zyx: Floats) -> Floats:
        """Return the voxel spacing in px along each of the (..., 3) unit vectors `directions_zyx`."""
        return 1 / np.linalg.norm(directions_zyx / self.spacing_zyx, axis=-1)

    def read_block(self, planes: slice, rows: slice = slice(None), columns: slice = slice(None)) -> Tensor:
        """Return a finite float32 copy of the selected voxels, as (plane, row, column)."""
        slices = (planes, rows, columns)
        block = self.image[tuple(slices[self.axis_order.index(axis)] for axis in range(3))]
        if self.axis == 2:
            # Copying first keeps the transposition in the CPU cache.
            block = np.ascontiguousarray(block)
        return to_finite_tensor(block.transpose(self.axis_order))

    def average_planes(self, planes: slice) -> Tensor:
        """Return the (row, column) mean of `planes`, computed in chunks of rows that fit the CPU cache."""
        _, row_count, column_count = self.shape
        plane_count = len(range(len(self))[planes])
        chunk_row_count = max(1, self.block_parameters.cache_voxel_count // (column_count * plane_count))
        chunks = (slice(start, start + chunk_row_count) for start in range(0, row_count, chunk_row_count))
        return torch.cat([self.read_block(planes, rows).mean(0) for rows in chunks])

    def sample_plane(self, plane_index: int, points: Points) -> Floats:
        """Interpolate the plane at `plane_index` at `points`, in px. The edge voxels are replicated."""
        starts = self.frames[[plane_index]].to_stack_coordinates(points.reshape(1, -1))
        return self.sample_along_rays(starts, np.zeros_like(starts), np.zeros(1)).numpy().reshape(points.shape)

    def sample_along_rays(self, starts_zyx: Floats, directions_zyx: Floats, offsets_px: Floats) -> Tensor:
        """Return the (section, ray, offset) trilinear samples at start + offset * direction.

        `starts_zyx` and `directions_zyx` are (section, ray, 3). `offsets_px` must ascend. The edge voxels are
        replicated.
        """
        voxel_starts = (starts_zyx - self.origin_zyx) / self.spacing_zyx
        voxel_steps = directions_zyx / self.spacing_zyx
        voxel_rays = np.moveaxis(np.stack([voxel_starts, voxel_steps]), -1, 0).copy()
        values = torch.empty(*starts_zyx.shape[:2], len(offsets_px))
        sample_in_blocks(self.image, voxel_rays, offsets_px, values, self.block_parameters)
        return values

    def crop(self, min_corner_px: Floats, max_corner_px: Floats) -> Self:
        """Return the voxels from `min_corner_px` to `max_corner_px` inclusive, both in view order; at least one."""
        start = self._to_voxel_indices(min_corner_px).clip(0, np.subtract(self.image.shape, 1))
        stop = np.maximum(self._to_voxel_indices(max_corner_px), start) + 1
        image = self.image[tuple(map(slice, start, stop, strict=True))]
        return replace(self, image=image, origin_zyx=tuple(self.origin_zyx + start * self.spacing_zyx))

    def crop_planes(self, min_position_px: float, max_position_px: float) -> Self:
        """Return the whole planes from `min_position_px` to `max_position_px` along `axis`."""
        min_corner_px = np.array([min_position_px, *self.origin[1:]])
        max_corner_px = np.array([max_position_px, *self.far_corner[1:]])
        return self.crop(min_corner_px, max_corner_px)

    def _to_voxel_indices(self, position_px: Floats) -> Ints:
        """Return the z, y and x indices nearest to `position_px`, in view order. They may be out of bounds."""
        indices = np.rint((position_px - self.origin) / self.spacing).astype(int)
        return indices[np.argsort(self.axis_order)]

    def bin_voxels(self, max_bin_size_px: float) -> Self:
        """Average bins of voxels that are at most `max_bin_size_px` on a side. Incomplete bins are dropped."""
        spacing = np.array(self.spacing_zyx)
        factors = np.clip(max_bin_size_px // spacing, 1, self.image.shape).astype(int)
        if (factors == 1).all():
            return self
        layer_voxel_count = factors[0] * self.image[0].size
        block_depth = factors[0] * max(1, self.block_parameters.binning_voxel_count // layer_voxel_count)

        def bin_block(start_z: int) -> Tensor:
            block = to_finite_tensor(self.image[start_z : start_z + block_depth])
            # Averaging one axis at a time is far faster, because z and y then reduce to sums of whole rows.
            for axis, factor in enumerate(factors.tolist()):
                complete_bins = block.narrow(axis, 0, block.shape[axis] // factor * factor)
                block = complete_bins.unflatten(axis, (-1, factor)).mean(axis + 1)
            return block

        blocks = list(map_parallel(bin_block, range(0, len(self.image) - factors[0] + 1, block_depth)))
        return replace(
            self,
            image=torch.cat(blocks).numpy(),
            spacing_zyx=tuple(spacing * factors),
            origin_zyx=tuple(self.origin_zyx + spacing * (factors - 1) / 2),
        )
