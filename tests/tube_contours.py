"""The points that a user would click to annotate a tube."""

import numpy as np

from core.geometry import contours


def make_tube_contour(center_zyx, radius, tilt_deg=0, point_count=12):
    """Return (point, 3) coordinates on a tube along z, in a plane that is tilted by `tilt_deg` about the y axis."""
    circle = radius * contours.make_unit_circle(point_count)
    return center_zyx + np.stack([circle.real * np.tan(np.radians(tilt_deg)), circle.imag, circle.real], 1)
