"""The plane that the stack view displays, and the conversion between stack and view coordinates."""

from dataclasses import dataclass

import numpy as np

from core.utils.arrays import Floats, Points, Triple

AXIS_NAMES = "zyx"


@dataclass(frozen=True)
class StackPlane:
    """One axis-aligned plane of the stack, or the maximum projection along its normal.

    View coordinates are complex: horizontal + 1j * vertical, in the unit of `spacing_um`.
    """

    axis: int
    """The stack axis that is normal to the plane: 0 for z, 1 for y and 2 for x."""
    index: int
    """The plane's voxel index along `axis`."""
    spacing_um: Triple
    """The voxel spacing. It is (1, 1, 1) if the stack is not calibrated."""
    is_projection: bool

    @property
    def displayed_axes(self) -> list[int]:
        """The stack axes that are vertical and horizontal on the screen, in that order."""
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def pixel_size_um(self) -> complex:
        """A pixel's width + 1j * height."""
        return complex(self.to_view_coordinates(np.array(self.spacing_um)))

    @property
    def thickness_um(self) -> float:
        """The distance between adjacent planes."""
        return self.spacing_um[self.axis]

    @property
    def depth_um(self) -> float:
        """The plane's coordinate along `axis`."""
        return self.index * self.thickness_um

    def to_view_coordinates(self, points_um: Floats) -> Points:
        """Project the (..., zyx) stack coordinates `points_um` onto the plane."""
        return points_um[..., self.displayed_axes] @ np.array([1j, 1])

    def to_stack_coordinates(self, position: complex) -> Floats:
        """Return the z, y, x coordinates in µm of `position` in the plane."""
        return np.insert([position.imag, position.real], self.axis, self.depth_um)
