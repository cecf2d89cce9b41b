"""A tube along z on which the default method goes wrong, for tests of corrections. Voxels are 1 µm cubes."""

import numpy as np
from scipy.ndimage import gaussian_filter

from core.domain.stack import Stack

INNER_RADIUS_UM = 24
OUTER_RADIUS_UM = 29
CENTER_UM = 50 + 50j
"""The tube's axis, as x + 1j * y."""
MISLEADING_SECTIONS = slice(30, 50)


def make_misleading_stack(seed, sheet_offset_px, rows=slice(None)):
    """Return a stack in whose `MISLEADING_SECTIONS` one side of the wall is dim.

    A bright sheet branches off there, up to `sheet_offset_px` outwards. `seed` sets the noise, and the side as an angle
    in radians. The stack is cropped to `rows`.
    """
    z, y, x = np.indices((80, 100, 100))
    radius = np.hypot(y - CENTER_UM.imag, x - CENTER_UM.real)
    angle = np.angle((x + 1j * y - CENTER_UM) * np.exp(-1j * seed))
    weight = np.cos(np.minimum(abs(angle) * 1.5, np.pi / 2)) ** 2 * np.interp(z, [26, 31, 48, 53], [0, 1, 1, 0])
    wall_distance = radius - (INNER_RADIUS_UM + OUTER_RADIUS_UM) / 2
    wall = (3 - abs(wall_distance)).clip(0, 1)
    sheet = (3 - abs(wall_distance - sheet_offset_px * weight)).clip(0, 1)
    dimmed_wall = wall * (1 - 0.8 * np.minimum(1, 3 * weight))
    intensity = gaussian_filter(np.maximum(dimmed_wall, sheet), 0.8)
    image = np.random.default_rng(seed).poisson(2 + 30 * intensity).astype(np.uint8)
    return Stack(image[None, :, rows], (1, 1, 1), "misleading.tif")


def measure_border_errors(segment):
    """Return the (border, section, point) distances in µm from the borders of `segment` to the true ones."""
    _, y, x = np.moveaxis(segment.get_surfaces(), -1, 0)
    radii_um = np.hypot(y - CENTER_UM.imag, x - CENTER_UM.real)
    return abs(radii_um - np.array([INNER_RADIUS_UM, OUTER_RADIUS_UM])[:, None, None])
