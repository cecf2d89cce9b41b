"""The strip of triangles that closes the mesh of a loop."""

import numpy as np

from core.meshing.border_triangulation import BorderTriangulation
from core.utils.arrays import Ints


def triangulate_seam(border: BorderTriangulation, line_period: int | None) -> Ints:
    """Return the (triangle, 3) vertex indices that join the last rim of `border` to its first.

    `line_period` is the number of lines of a closed border, and None for an open one.
    """
    rims = []
    rim_lines = []
    for rim in reversed(border.rims):
        lines = border.uv_coordinates.real[rim]
        rims.append(np.append(rim, rim[0]) if line_period else rim)
        rim_lines.append(np.append(lines, lines[0] + line_period) if line_period else lines)
    last_rim, first_rim = rims

    # Each triangle has one edge on a rim. Sorting those edges by their midpoints interleaves the two rims.
    midpoints = np.concatenate([(lines[:-1] + lines[1:]) / 2 for lines in rim_lines])
    is_on_last_rim = midpoints.argsort() < len(last_rim) - 1
    last_indices = np.append(0, is_on_last_rim.cumsum())
    first_indices = np.append(0, (~is_on_last_rim).cumsum())
    next_vertices = np.where(is_on_last_rim, last_rim[last_indices[1:]], first_rim[first_indices[1:]])
    return np.stack([last_rim[last_indices[:-1]], next_vertices, first_rim[first_indices[:-1]]], 1)
