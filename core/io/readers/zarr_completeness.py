"""Telling an incomplete copy of a Zarr image from a sparse one.

Writers omit the chunks that hold only the fill value, and no metadata lists the chunks that were written. So only the
stored pixels can show whether an absent chunk was empty: those of the next resolution level, or else those around it.
"""

from math import ceil, floor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.utils.errors import InputError

_MAX_CHECKED_CHUNK_COUNT = 16
# Downsampling blurs the stored chunks into an absent one by up to this distance, in pixels of the coarse level.
_COARSE_MARGIN_PX = 2
# The fraction of the pixels next to absent chunks that must be background. A masked or padded image exceeds it, and
# noise does not, unless about 85% of it is clipped to the fill value.
_MIN_BACKGROUND_FRACTION = 0.25
_BACKGROUND_WINDOW_PX = 3

type _Region = tuple[slice, ...]


def check_chunks(path: Path, group: Any, level_paths: list[str]) -> None:
    """Raise `InputError` if the full resolution lacks chunks, unless the stored pixels show that those were empty.

    `group` is an image in the store at `path`, and `level_paths` are its resolution levels, from the finest.
    """
    array = group[level_paths[0]]
    is_stored = _find_stored_chunks(path, array)
    if is_stored.all():
        return
    coarse_array = group.get(level_paths[1]) if len(level_paths) > 1 else None
    is_coarse_level_lost = len(level_paths) > 1 and not (coarse_array is not None and coarse_array.nchunks_initialized)
    if not is_stored.any() or is_coarse_level_lost or not _are_absent_chunks_empty(array, is_stored, coarse_array):
        absent_count = np.count_nonzero(~is_stored)
        raise InputError(
            f"{path.name} is truncated: {absent_count} of its {is_stored.size} chunk files are missing, "
            "and the others do not show that those were empty. Copy it again, or write it with its empty chunks."
        )


def _get_file_shape(array: Any) -> tuple[int, ...]:
    """Return the shape of the block that one file holds."""
    return array.shards or array.chunks


def _find_stored_chunks(path: Path, array: Any) -> NDArray[np.bool_]:
    """Return whether each chunk or shard of `array` has a file, as an array with the shape of their grid."""
    directory = path / array.path
    grid_shape = [ceil(size / length) for size, length in zip(array.shape, _get_file_shape(array), strict=True)]
    keys = (array.metadata.encode_chunk_key(index) for index in np.ndindex(*grid_shape))
    return np.array([(directory / key).exists() for key in keys], bool).reshape(grid_shape)


def _are_absent_chunks_empty(array: Any, is_stored: NDArray[np.bool_], coarse_array: Any) -> bool:
    if coarse_array is not None:
        regions = [_get_chunk_region(array, index) for index in _sample_rows(np.argwhere(~is_stored))]
        blocks = [coarse_array[_get_coarse_interior(array, coarse_array, region)] for region in regions]
        if any(block.size for block in blocks):
            return all(_is_fill_value(coarse_array, block).all() for block in blocks)
    faces = [_is_fill_value(array, array[region]) for region in _list_boundary_faces(array, is_stored)]
    background_count = sum(_count_background_pixels(face) for face in faces)
    return background_count >= _MIN_BACKGROUND_FRACTION * sum(face.size for face in faces)


def _sample_rows(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[:: ceil(len(rows) / _MAX_CHECKED_CHUNK_COUNT)]


def _get_chunk_region(array: Any, chunk_index: NDArray[np.intp]) -> _Region:
    return tuple(
        slice(int(index) * length, min((int(index) + 1) * length, size))
        for index, length, size in zip(chunk_index, _get_file_shape(array), array.shape, strict=True)
    )


def _get_coarse_interior(array: Any, coarse_array: Any, region: _Region) -> _Region:
    """Return the region of `coarse_array`, which may be empty, that depends only on `region` of `array`."""
    slices = []
    for axis_slice, size, coarse_size in zip(region, array.shape, coarse_array.shape, strict=True):
        margin_px = 0 if coarse_size == size else _COARSE_MARGIN_PX
        start = ceil(axis_slice.start * coarse_size / size) + (margin_px if axis_slice.start else 0)
        stop = floor(axis_slice.stop * coarse_size / size) - (margin_px if axis_slice.stop < size else 0)
        slices.append(slice(start, max(start, stop)))
    return tuple(slices)


def _list_boundary_faces(array: Any, is_stored: NDArray[np.bool_]) -> list[_Region]:
    """Return a sample of the faces, one pixel thick, at which a stored chunk touches an absent one."""
    # Each row is an axis, followed by the index of the lower of two chunks along it of which only one is stored.
    boundaries = [
        np.insert(np.argwhere(np.diff(is_stored, axis=axis)), 0, axis, axis=1) for axis in range(is_stored.ndim)
    ]
    faces = []
    for row in _sample_rows(np.concatenate(boundaries)):
        axis = row[0]
        region = list(_get_chunk_region(array, row[1:]))
        start = region[axis].stop - 1 if is_stored[*row[1:]] else region[axis].stop
        region[axis] = slice(start, start + 1)
        faces.append(tuple(region))
    return faces


def _is_fill_value(array: Any, block: NDArray[Any]) -> NDArray[np.bool_]:
    # Zarr 2 allows a fill value of null, which is read as 0.
    fill_value = array.fill_value or 0
    return np.isnan(block) if np.isnan(fill_value) else block == fill_value


def _count_background_pixels(is_fill_value: NDArray[np.bool_]) -> int:
    """Count the pixels whose whole neighborhood has the fill value, which excludes most zeros of clipped noise."""
    # SciPy is slow to import, and only a sparse image needs it.
    from scipy.ndimage import minimum_filter

    return int(minimum_filter(is_fill_value, _BACKGROUND_WINDOW_PX).sum())
