"""Indexed triangle meshes."""

from dataclasses import dataclass

import numpy as np

from core.utils.arrays import Floats, Ints


@dataclass(frozen=True)
class TriangleMesh:
    """A surface whose normals point out of the solid that it bounds."""

    vertices: Floats
    """(vertex, 3) as x, y, z in µm."""
    triangles: Ints
    """(triangle, 3): indices into `vertices`."""

    @property
    def normals(self) -> Floats:
        """(triangle, 3). The length of each normal is twice the area of its triangle."""
        first, second, third = self.vertices[self.triangles.T]
        return np.cross(second - first, third - first)


def triangulate_band(rings: Ints, *, is_closed: bool = True) -> Ints:
    """Return the (triangle, 3) vertex indices that join each row of the (ring, line) indices `rings` to the next.

    If `is_closed`, the last line is also joined to the first.
    """
    next_lines = np.roll(rings, -1, 1)
    quads = np.stack([rings[:-1], next_lines[:-1], next_lines[1:], rings[:-1], next_lines[1:], rings[1:]], -1)
    if not is_closed:
        quads = quads[:, :-1]
    return quads.reshape(-1, 3)
