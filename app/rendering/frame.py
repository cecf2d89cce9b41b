"""The rendering process's response to a list of commands."""

from dataclasses import dataclass

from core.utils.arrays import Floats, Pixels


@dataclass(frozen=True)
class RenderedFrame:
    """One image of the scene, with the values needed to draw its scale bar, axes and legend."""

    pixels: Pixels
    """(row, column, RGB), top row first."""
    height_um: float
    """The extent of the scene that the image's height covers."""
    screen_axes: Floats
    """(3, 2): the rightward and downward screen components of the x, y and z unit vectors."""
    value_range: tuple[float, float] | None
    """The values at the two ends of the color table, or None if the walls are plain."""
    picked_point_um: Floats | None
    """The z, y, x position on a wall that this frame's `PickPoint` command hit, if any."""
