"""The voxel grid on which a straight specimen is rendered, and the labels of its voxels."""

from typing import NamedTuple, SupportsFloat

import numpy as np

from core.utils.arrays import Floats, Points

DARK_INTERIOR = 1
"""The label of voxels inside a tube or a cell whose rim is brighter."""
BRIGHT_INTERIOR = 2
"""The label of voxels inside a tube or a cell that the dye fills."""


class Grid(NamedTuple):
    """The ascending coordinates of the voxel centers on each axis."""

    positions_px: Floats
    """(section,): along the vessel."""
    rows_px: Floats
    columns_px: Floats

    @property
    def section_points(self) -> Points:
        """(row, column): the voxel centers of one section."""
        return self.columns_px + 1j * self.rows_px[:, None]


def compute_voxel_coverage(depth_px: Floats) -> Floats:
    """Return the fraction of a voxel that lies under a surface, given the depth of its center."""
    return np.clip(depth_px + 0.5, 0, 1)


def find_index_range(coordinates_px: Floats, low_px: SupportsFloat, high_px: SupportsFloat) -> slice:
    """Return the slice of the ascending `coordinates_px` from `low_px` to `high_px`, padded by one pixel."""
    return slice(*np.searchsorted(coordinates_px, [float(low_px) - 1, float(high_px) + 1]))
