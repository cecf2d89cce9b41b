"""Trilinear sampling along rays with torch, one cache-sized block of the image at a time."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from core.utils.arrays import Floats, Pixels

_SECTION_AXIS = 0
_RAY_AXIS = 1


@dataclass(frozen=True, kw_only=True)
class BlockParameters:
    """The sizes of the blocks in which an image is converted to float32. They affect only speed and rounding."""

    cache_voxel_count: int = 300_000
    """The size of a block that fits the CPU cache."""
    sparse_sample_count: int = 20_000
    """Up to this number of samples, a block may have `sparse_voxel_count` voxels instead of `cache_voxel_count`."""
    sparse_voxel_count: int = 3_000_000
    """The largest size of a sparsely sampled block."""
    binning_voxel_count: int = 1_000_000
    """The approximate size of the block that one thread bins at a time."""


DEFAULT_BLOCK_PARAMETERS = BlockParameters()


def to_finite_tensor(pixels: Pixels) -> Tensor:
    """Return a contiguous float32 copy of `pixels`, with NaN and infinity replaced by the median of the rest."""
    values = torch.from_numpy(pixels.astype(np.float32, order="C"))
    # The sum is finite only if every value is, and is far faster to compute than a mask.
    if pixels.dtype.kind != "f" or values.sum().isfinite():
        return values
    finite_mask = values.isfinite()
    if not finite_mask.all():
        values[~finite_mask] = values[finite_mask].median() if finite_mask.any() else 0
    return values


def sample_in_blocks(image: Pixels, rays: Floats, offsets: Floats, output: Tensor, parameters: BlockParameters) -> None:
    """Fill the (section, ray, offset) `output` with the (z, y, x) `image` at start + offset * step along each ray.

    `rays` is (zyx, start and step, section, ray), in voxels. `offsets` must ascend. The edge voxels are replicated.
    """
    endpoints = rays[:, :1] + rays[:, 1:] * offsets[[0, -1], None, None]
    max_index = np.subtract(image.shape, 1)
    start = np.floor(endpoints.reshape(3, -1).min(1)).clip(0, max_index).astype(int)
    stop = np.ceil(endpoints.reshape(3, -1).max(1)).clip(start, max_index).astype(int) + 1

    is_sparse = output.numel() <= parameters.sparse_sample_count
    max_voxel_count = parameters.sparse_voxel_count if is_sparse else parameters.cache_voxel_count
    ray_count = rays[0, 0].size
    if (stop - start).prod() > max_voxel_count and ray_count > 1:
        # A ring of rays fills little of its bounding box, and a small box fits the CPU cache.
        axis = _choose_split_axis(endpoints[:, 1])
        halves = zip(np.array_split(rays, 2, 2 + axis), output.tensor_split(2, axis), strict=True)
        for half_rays, half_output in halves:
            sample_in_blocks(image, half_rays, offsets, half_output, parameters)
        return

    block = to_finite_tensor(image[tuple(map(slice, start, stop, strict=True))])
    # The block's corner is subtracted from the starts, and not from the steps.
    block_rays = rays.reshape(3, 2, -1).mT - np.outer(start, [1, 0])[:, None]
    output.copy_(_sample_block(block, block_rays, offsets).view(output.shape))


def _choose_split_axis(ray_ends: Floats) -> int:
    """Return the axis, of sections or of rays, along which the (zyx, section, ray) `ray_ends` are further apart."""
    section_count, ray_count = ray_ends.shape[1:]
    if section_count == 1:
        return _RAY_AXIS
    if ray_count == 1:
        return _SECTION_AXIS
    section_extent = abs(ray_ends[:, section_count // 2, 0] - ray_ends[:, 0, 0]).max()
    ray_extent = abs(ray_ends[:, 0, ray_count // 2] - ray_ends[:, 0, 0]).max()
    return _RAY_AXIS if ray_extent >= section_extent else _SECTION_AXIS


def _sample_block(block: Tensor, rays: Floats, offsets: Floats) -> Tensor:
    """Return (ray, offset) values of the contiguous (z, y, x) `block`, for (zyx, ray, start and step) `rays`.

    `grid_sample` is several times faster in 2D than in 3D. The planes are therefore viewed as one tall 2D image,
    whose second channel starts one plane later, and the two channels are interpolated in z afterwards.
    """
    plane_count, row_count, column_count = block.shape
    tall_row_count = max(plane_count - 1, 1) * row_count
    channel_stride = row_count * column_count if plane_count > 1 else 0
    tall_image = block.as_strided((1, 2, tall_row_count, column_count), (0, channel_stride, column_count, 1))

    coefficients = torch.tensor(np.array([np.ones_like(offsets), offsets])).float()
    z, y, x = torch.from_numpy(rays).float() @ coefficients
    z.clamp_(0, plane_count - 1)
    lower_plane = z.floor().clamp_(max=max(plane_count - 2, 0))
    tall_y = y.clamp_(0, row_count - 1).add_(lower_plane, alpha=row_count)

    # `grid_sample` takes x and y, scaled to run from -1 to 1.
    grid = torch.empty(2, *z.shape)
    torch.mul(x, 2 / max(column_count - 1, 1), out=grid[0])
    torch.mul(tall_y, 2 / max(tall_row_count - 1, 1), out=grid[1])
    grid = grid.sub_(1).permute(1, 2, 0)[None]
    lower_values, upper_values = grid_sample(tall_image, grid, padding_mode="border", align_corners=True)[0]
    return lower_values.lerp_(upper_values, z.sub_(lower_plane))
