"""Reading blocks of pixels from a series whose axes are resolved."""

from math import prod

import numpy as np

from core.io.readers.series import ImageSeries
from core.io.stack_axes import count_channels, get_shape_zyx
from core.utils.arrays import Pixels

_TARGET_SLAB_BYTES = 32 * 2**20
_MAX_THUMBNAIL_SIZE_PX = 256
_MAX_CENTRAL_LENGTH_PX = 4096


def read_block(series: ImageSeries, time_index: int, slices_zyx: tuple[slice, ...]) -> Pixels:
    """Return one time point as (channel, z, y, x). Each of `slices_zyx` must have a start and a stop."""
    slice_by_axis = dict(zip("ZYX", slices_zyx, strict=True))
    slice_by_axis["T"] = slice(time_index, time_index + 1)
    slice_by_axis["P"] = slice(series.position_index, series.position_index + 1)
    slices = tuple(slice_by_axis.get(axis, slice(None)) for axis in series.axes)
    pixels = np.asarray(series.array[slices])
    axis_order = sorted(range(pixels.ndim), key=lambda index: "TPCSZYX".index(series.axes[index]))
    return pixels.transpose(axis_order).reshape(-1, *get_block_shape(slices_zyx))


def get_block_shape(slices: tuple[slice, ...]) -> tuple[int, ...]:
    return tuple(axis_slice.stop - axis_slice.start for axis_slice in slices)


def split_into_slabs(series: ImageSeries, slices_zyx: tuple[slice, ...]) -> list[tuple[slice, ...]]:
    """Split the block `slices_zyx` at chunk boundaries, so that no chunk is read twice.

    The slabs are ordered from the center outward, because a preview starts at the central plane.
    """
    axis, chunk_depth = _find_outermost_axis(series)
    start = slices_zyx[axis].start
    stop = slices_zyx[axis].stop
    plane_voxel_count = prod(get_block_shape(slices_zyx)) // (stop - start)
    plane_byte_count = plane_voxel_count * count_channels(series) * series.array.dtype.itemsize
    slab_depth = chunk_depth * max(1, _TARGET_SLAB_BYTES // (chunk_depth * plane_byte_count))

    def compute_distance_from_center(slab_start: int) -> float:
        return abs(slab_start + slab_depth / 2 - (start + stop) / 2)

    aligned_start = start - start % slab_depth
    slabs = []
    for slab_start in sorted(range(aligned_start, stop, slab_depth), key=compute_distance_from_center):
        slab_slice = slice(max(slab_start, start), min(slab_start + slab_depth, stop))
        slabs.append((*slices_zyx[:axis], slab_slice, *slices_zyx[axis + 1 :]))
    return slabs


def read_thumbnail(series: ImageSeries) -> Pixels:
    """Return the subsampled central plane of the first time point, as the float32 maximum over the channels."""
    shape_zyx = get_shape_zyx(series)
    normal_axis = shape_zyx.index(1) if 1 in shape_zyx else _find_outermost_axis(series)[0]
    slices_zyx = [get_central_slice(size) for size in shape_zyx]
    slices_zyx[normal_axis] = get_central_slice(shape_zyx[normal_axis], 1)
    plane = read_block(series, 0, tuple(slices_zyx)).max(0).squeeze(normal_axis)
    step = max(plane.shape) // _MAX_THUMBNAIL_SIZE_PX + 1
    return np.nan_to_num(plane[::step, ::step].astype(np.float32))


def get_central_slice(size: int, max_length: int = _MAX_CENTRAL_LENGTH_PX) -> slice:
    """Return at most `max_length` indices at the center of an axis of length `size`, to limit what a preview reads."""
    length = min(size, max_length)
    start = (size - length) // 2
    return slice(start, start + length)


def _find_outermost_axis(series: ImageSeries) -> tuple[int, int]:
    """Return the spatial axis that varies slowest in the file, as an index into z, y, x, and its chunk length."""
    chunks = getattr(series.array, "chunks", None)
    for index, axis in enumerate(series.axes):
        if axis in "ZYX":
            chunk_length = chunks[index] if chunks else 1
            return "ZYX".index(axis), chunk_length
    return 0, 1
