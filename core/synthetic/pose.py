"""The transform between the coordinates of a straight specimen and those of the stack."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from core.utils.arrays import Floats, Points


@dataclass(frozen=True)
class Pose:
    """A bend, then a rotation, then a translation.

    A specimen's coordinates are an axial position and a point in the section there, both in pixels.
    """

    basis: Floats
    """(3, 3): the stack directions of the specimen's axis, rows and columns at the middle of the bend."""
    translation_px: Floats = field(default_factory=lambda: np.zeros(3))
    bend_position_px: float = 0
    """The axial position of the middle of the bend."""
    pivot_column_px: float = 0
    """The column that the specimen bends around."""
    bend_radius_px: float = 1
    """The distance from the pivot at which the bend preserves lengths."""
    half_bend_rad: float = 0
    """Half of the total change of direction. The specimen is straight beyond the bend."""

    @classmethod
    def from_axis(cls, axis: int) -> Self:
        """Return the pose of a straight specimen that runs along the stack's `axis` (0 is z)."""
        return cls(np.eye(3)[[axis, *np.delete(range(3), axis)]])

    def to_stack(self, positions_px: Floats, points: Points) -> Floats:
        """Return the (..., 3) stack coordinates of section `points` at the axial `positions_px`, which broadcast."""
        offset_px = positions_px - self.bend_position_px
        angle = np.clip(offset_px / self.bend_radius_px, -self.half_bend_rad, self.half_bend_rad)
        beyond_bend_px = offset_px - angle * self.bend_radius_px
        # In the plane of the bend and relative to the pivot: the real part is radial, the imaginary part axial.
        bent = (self.pivot_column_px - points.real + 1j * beyond_bend_px) * np.exp(1j * angle)
        local = np.broadcast_arrays(self.bend_position_px + bent.imag, points.imag, self.pivot_column_px - bent.real)
        return np.stack(local, -1) @ self.basis + self.translation_px

    def to_specimen(self, points_px: Floats) -> tuple[Floats, Points]:
        """Return the axial positions and the section points of the (..., 3) stack coordinates `points_px`."""
        axial, row, column = np.moveaxis((points_px - self.translation_px) @ self.basis.T, -1, 0)
        if not self.half_bend_rad:
            return axial, column + 1j * row
        bent = self.pivot_column_px - column + 1j * (axial - self.bend_position_px)
        angle = np.angle(bent).clip(-self.half_bend_rad, self.half_bend_rad)
        straightened = bent * np.exp(-1j * angle)
        positions_px = self.bend_position_px + angle * self.bend_radius_px + straightened.imag
        return positions_px, self.pivot_column_px - straightened.real + 1j * row

    def map_plane_to_specimen(self, z_px: float, shape: tuple[int, ...]) -> tuple[Floats, Points]:
        """Apply `to_specimen` to each pixel of the stack's plane at `z_px`, which has the (y, x) `shape`."""
        return self.to_specimen(np.stack([np.full(shape, z_px), *np.indices(shape)], -1))
