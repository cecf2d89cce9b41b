"""Converting an image whose pixels are indices into a palette."""

import numpy as np

from core.domain.labels import WALL
from core.utils.arrays import Pixels

_LOOKUP_TABLE_SIZE = 256
_MAX_LOOKUP_TABLE_STEP = 16
"""The largest difference between consecutive entries of a continuous lookup table, in any color component."""


def apply_palette(indices: Pixels, palette: Pixels) -> Pixels:
    """Return the values of the (y, x) image `indices`, whose `palette` is (entry, RGB) uint8.

    A palette that an encoder built is in arbitrary order, so the values are its entries: (y, x) if they are gray, and
    otherwise (y, x, RGB). A continuous lookup table such as Fiji's, or the colors of labels, only display the indices,
    which are then returned.
    """
    steps = np.abs(np.diff(palette.astype(int), axis=0))
    if len(palette) == _LOOKUP_TABLE_SIZE and steps.max() <= _MAX_LOOKUP_TABLE_STEP:
        return indices
    if is_gray_palette(palette[: int(indices.max()) + 1]):
        return palette[indices, 0]
    return indices if indices.max() <= WALL else palette[indices]


def is_gray_palette(palette: Pixels) -> bool:
    return bool((palette == palette[:, :1]).all())
