"""The few 2D images from which acquisition artifacts are detected, so that a clean stack is read only once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.imaging.block_sampling import to_finite_tensor
from core.utils.arrays import Floats, Ints, Pixels

_SAMPLE_PLANE_COUNT = 6


@dataclass(frozen=True)
class PlaneSample:
    """Its arrays are float32 and finite."""

    planes: Floats
    """(plane, y, x): a few planes from all along z, one of them through the brightest structure."""
    projection: Floats
    """(y, x): the maximum of all planes. It shows what lies between those of the sample."""

    @classmethod
    def from_image(cls, image: Pixels) -> Self:
        """Sample the (z, y, x) `image`, whose planes have at least 2 × 2 pixels."""
        projection = to_finite_array(np.fmax.reduce(image))
        plane_indices = select_plane_indices(len(image), _SAMPLE_PLANE_COUNT)
        # Evenly spaced planes may all miss a thin vessel, and would then show only the noise of the background.
        brightest_index = _find_brightest_plane(image, projection)
        plane_indices[abs(plane_indices - brightest_index).argmin()] = brightest_index
        return cls(to_finite_array(image[plane_indices]), projection)


def _find_brightest_plane(image: Pixels, projection: Floats) -> int:
    """Return the index of the plane with the brightest 2 × 2 block of `projection`, which no hot pair fills."""
    row_minima = np.minimum(projection[:-1], projection[1:])
    block_minima = np.minimum(row_minima[:, :-1], row_minima[:, 1:])
    row, column = np.unravel_index(block_minima.argmax(), block_minima.shape)
    return int(to_finite_array(image[:, row : row + 2, column : column + 2]).sum((1, 2)).argmax())


def select_plane_indices(plane_count: int, max_count: int) -> Ints:
    """Return the middle index of each of at most `max_count` equal parts of `plane_count` planes."""
    count = min(plane_count, max_count)
    return (2 * np.arange(count) + 1) * plane_count // (2 * count)


def to_finite_array(pixels: Pixels) -> Floats:
    """Return a float32 copy of `pixels`, with NaN and infinity replaced by the median of the rest."""
    return to_finite_tensor(pixels).numpy()
