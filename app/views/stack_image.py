"""Array operations for displaying a stack: contrast levels, projections and color composites."""

import numpy as np

from app.rendering import colors
from core.utils.arrays import Pixels
from core.utils.progress import Progress

type Levels = tuple[float, float]
"""The intensities that map to black and to white."""

_LEVEL_PERCENTILES = (0.5, 99.8)
_MAX_SAMPLE_COUNT_PER_AXIS = 48


def estimate_levels(pixels: Pixels) -> Levels:
    """Return two distinct levels from the percentiles of a subsample of `pixels`. Non-finite values count as 0."""
    slices = tuple(slice(None, None, size // _MAX_SAMPLE_COUNT_PER_AXIS + 1) for size in pixels.shape)
    sample = np.nan_to_num(pixels[slices].astype(float), posinf=0, neginf=0)
    low, high = np.percentile(sample, _LEVEL_PERCENTILES).tolist()
    if high > low:
        return low, high
    return low, low + 1


def compute_max_projections(volumes: list[Pixels], axis: int, progress: Progress) -> list[Pixels]:
    """Return the maximum of each (z, y, x) volume along `axis`, ignoring NaN."""
    return [_compute_max_projection(volume, axis, progress) for volume in volumes]


def _compute_max_projection(volume: Pixels, axis: int, progress: Progress) -> Pixels:
    """Project one z plane at a time, so that `progress` can cancel the job between planes."""
    if axis == 0:
        projection = volume[0]
        for plane in volume:
            progress(0, "Projecting")
            projection = np.fmax(projection, plane)
        return projection
    rows = []
    for plane in volume:
        progress(0, "Projecting")
        rows.append(np.fmax.reduce(plane, axis - 1))
    return np.stack(rows)


def normalize_intensities(pixels: Pixels, levels: Levels) -> Pixels:
    """Map `levels` to 0 and 1, and clip to that range. NaN becomes 0."""
    low, high = levels
    level_range = high - low or 1
    return np.nan_to_num((pixels.astype(np.float32) - low) / level_range).clip(0, 1)


def convert_to_uint8(pixels: Pixels, levels: Levels) -> Pixels:
    """Map `levels` to 0 and 255, and clip to that range."""
    return (255 * normalize_intensities(pixels, levels)).astype(np.uint8)


def composite_channels(planes: list[Pixels], channel_levels: list[Levels]) -> Pixels:
    """Return the (row, column, RGB) uint8 sum of one plane per channel, each in its color from `colors.CHANNELS`."""
    composite = np.zeros((*planes[0].shape, 3), np.float32)
    for channel, (plane, levels) in enumerate(zip(planes, channel_levels, strict=True)):
        color = np.array(colors.CHANNELS[channel % len(colors.CHANNELS)], np.float32)
        composite += normalize_intensities(plane, levels)[..., None] * color
    return composite.clip(0, 255).astype(np.uint8)
