"""A Voronoi tessellation of a tube's surface into elongated cells."""

import numpy as np
from scipy.spatial import KDTree

from core.utils.arrays import Floats

_MIN_CELL_COUNT = 4


def sample_outline_distances(
    rng: np.random.Generator, positions_px: Floats, angles: Floats, radius_px: float, cell_size_px: tuple[float, float]
) -> Floats:
    """Return the (section, angle) distance in pixels to the nearest cell outline, on a cylinder of `radius_px`.

    `cell_size_px` is the mean size of a cell along the tube and around it. `positions_px` start at zero.
    """
    cell_size = np.array(cell_size_px)
    # The tessellation is periodic, in units of `cell_size`. The padding hides the axial period.
    period = np.array([positions_px[-1] + 3 * cell_size[0], 2 * np.pi * radius_px]) / cell_size
    sites = rng.random((max(_MIN_CELL_COUNT, round(period.prod())), 2)) * period
    points = np.stack(np.broadcast_arrays(positions_px[:, None], angles * radius_px), -1) / cell_size
    distances, indices = KDTree(sites, boxsize=period).query(points, k=2)
    site_offsets = (sites[indices[..., 1]] - sites[indices[..., 0]] + period / 2) % period - period / 2
    gradients = 2 * np.linalg.norm(site_offsets / cell_size, axis=-1)
    return (distances[..., 1] ** 2 - distances[..., 0] ** 2) / gradients
