"""The conversion from stack coordinates, whose z follows the plane index, to coordinates in the specimen's handedness.

Both have their origin at the center of voxel 0. `is_z_descending` is the field of `Stack`.
"""

import numpy as np

from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.measurement.sections import measure_sections
from core.utils.arrays import Floats, Ints, Pixels


def to_specimen_z[T: (float, Floats)](z: T, *, is_z_descending: bool) -> T:
    """Return the specimen's z for the stack's `z`: a coordinate, a step or a component of a direction."""
    # Unlike a negation, the subtraction does not produce -0.
    return 0 - z if is_z_descending else z


def to_specimen_points(points_xyz: Floats, *, is_z_descending: bool) -> Floats:
    """Return the (..., 3) points or directions `points_xyz` in the specimen. The conversion is its own inverse."""
    z = to_specimen_z(points_xyz[..., 2:], is_z_descending=is_z_descending)
    return np.concatenate([points_xyz[..., :2], z], -1)


def to_specimen_triangles(triangles: Ints, *, is_z_descending: bool) -> Ints:
    """Return the (triangle, 3) vertex indices in the order that keeps normals outward after `to_specimen_points`."""
    return triangles[:, ::-1] if is_z_descending else triangles


def measure_specimen_sections(segment: VesselSegment, stack: Stack) -> dict[str, Pixels]:
    """Return `measure_sections` for `segment` in `stack`, with the specimen's z in the column "z_um"."""
    columns = measure_sections(segment)
    return columns | {"z_um": to_specimen_z(columns["z_um"], is_z_descending=stack.is_z_descending)}
