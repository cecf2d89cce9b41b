"""Maps a quantity on the wall surfaces to vertex colors."""

from dataclasses import dataclass

import numpy as np

from app.rendering.modes import WallColoring
from core.domain.segment import VesselSegment
from core.measurement.sections import compute_thickness_map
from core.utils.arrays import Pixels

_THICKNESS_PERCENTILES = (1, 99)
_MIN_THICKNESS_RATIO = 1.01
"""The minimum ratio of the range's ends, which keeps the range of a uniform wall from being empty."""


@dataclass(frozen=True)
class WallColors:
    vertex_colors: Pixels
    """(section, border, point, RGB)"""
    value_range: tuple[float, float]
    """The values that map to the first and the last entry of the color table."""


def compute_wall_colors(segment: VesselSegment, coloring: WallColoring, color_table: Pixels) -> WallColors | None:
    """Look up each border point's value in the (entry, RGB) `color_table`. Return None if the walls are plain."""
    if coloring is WallColoring.CONFIDENCE:
        values = segment.confidence
        value_range = (0.0, 1.0)
    elif coloring is WallColoring.THICKNESS and segment.border_count > 1:
        thickness_um = compute_thickness_map(segment)
        values = np.stack([thickness_um, thickness_um], axis=1)
        low, high = np.percentile(values, _THICKNESS_PERCENTILES).tolist()
        value_range = (low, max(high, _MIN_THICKNESS_RATIO * low))
    else:
        return None
    table_positions = np.interp(values, value_range, (0, len(color_table) - 1))
    table_indices = np.nan_to_num(table_positions).round().astype(int)
    return WallColors(color_table[table_indices], value_range)
