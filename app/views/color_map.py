"""The color map for measured values, which the map view and the 3D view share."""

import pyqtgraph as pg

from core.utils.arrays import Pixels

_COLOR_MAP_NAME = "viridis"
_COLOR_TABLE_SIZE = 256


def get_color_map() -> pg.ColorMap:
    """Return pyqtgraph's bundled copy, which it caches. Loading it does not import Matplotlib."""
    return pg.colormap.get(_COLOR_MAP_NAME)


def create_color_table() -> Pixels:
    """Return the color map as (entry, RGB) uint8, for the rendering process, which cannot import pyqtgraph."""
    return get_color_map().getLookupTable(nPts=_COLOR_TABLE_SIZE, alpha=False)
