"""Reducing the color samples of a picture to those that hold distinct data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.io.readers.series import ImageSeries, LazyArray
from core.io.stack_axes import count_channels, get_shape_zyx
from core.io.stack_blocks import get_central_slice, read_block
from core.utils.arrays import Floats, Pixels

_MAX_INSPECTED_PLANE_COUNT = 64
_INSPECTED_PIXEL_COUNT = 200_003
_MIN_SINGLE_DYE_CORRELATION = 0.99


@dataclass(frozen=True)
class _SampleSubset:
    """A `LazyArray` with only `sample_indices` along the axis at `axis_index`."""

    array: LazyArray
    axis_index: int
    sample_indices: list[int]

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.array.shape)
        shape[self.axis_index] = len(self.sample_indices)
        return tuple(shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def chunks(self) -> tuple[int, ...] | None:
        return getattr(self.array, "chunks", None)

    def __getitem__(self, slices: tuple[slice, ...], /) -> Pixels:
        source_slices = list(slices)
        source_slices[self.axis_index] = slice(None)
        sample_indices = self.sample_indices[slices[self.axis_index]]
        return np.take(self.array[tuple(source_slices)], sample_indices, self.axis_index)


def drop_redundant_samples(series: ImageSeries) -> ImageSeries:
    """Drop the constant alpha of a color picture, and reduce a picture of one dye, in any color, to one channel.

    The decision is made from planes throughout `series`, so it is the same for every time point and region.
    """
    sample_count = series.get_size("S")
    if sample_count not in (2, 3, 4) or sample_count != count_channels(series):
        return series
    sample_indices = _select_samples(_read_inspected_pixels(series))
    array = _SampleSubset(series.array, series.axes.index("S"), sample_indices)
    return replace(series, array=array, channel_names=())


def _read_inspected_pixels(series: ImageSeries) -> Floats:
    """Return (sample, pixel) values from planes that are evenly spread over the time points and z."""
    depth, height, width = get_shape_zyx(series)
    plane_count = series.get_size("TZ")
    plane_indices = np.linspace(0, plane_count - 1, min(plane_count, _MAX_INSPECTED_PLANE_COUNT)).astype(int)
    parts: list[Floats] = []
    for plane_index in plane_indices.tolist():
        time_index, z = divmod(plane_index, depth)
        block = read_block(series, time_index, (slice(z, z + 1), get_central_slice(height), get_central_slice(width)))
        step: int = max(1, block[0].size * len(plane_indices) // _INSPECTED_PIXEL_COUNT)
        pixels: Pixels = block.reshape(len(block), -1)
        # The offset varies, so that a step that divides the width does not select the same columns in every plane.
        parts.append(pixels[:, len(parts) % step :: step].astype(float))
    return np.nan_to_num(np.concatenate(parts, 1))


def _select_samples(pixels: Floats) -> list[int]:
    """Return the indices of the rows of `pixels` to keep: of proportional rows, the one with the highest contrast."""
    is_varying = np.ptp(pixels, axis=1) > 0
    has_alpha = len(pixels) % 2 == 0
    if has_alpha and is_varying[-1]:
        # Some programs store a dye as alpha.
        return list(range(len(pixels)))
    color_count = len(pixels) - has_alpha
    varying_pixels = pixels[is_varying]
    is_single_dye = len(varying_pixels) > 0 and np.corrcoef(varying_pixels).min() >= _MIN_SINGLE_DYE_CORRELATION
    return [int(pixels.std(1).argmax())] if is_single_dye else list(range(color_count))
