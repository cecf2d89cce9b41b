"""Detection of the regions of a tiled scan that no tile covers. Stitching programs fill them with zeros."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from core.utils.arrays import Bools, Floats, Pixels


@dataclass(frozen=True, kw_only=True)
class PaddingParameters:
    """The criteria that distinguish padding from a dark background."""

    min_width_voxels: int = 9
    """The smallest width and height of a padded region."""
    min_perimeter_per_corner: int = 24
    """In voxels. Padding consists of rectangles, whereas the outline of a dark background has many corners."""


DEFAULT_PADDING_PARAMETERS = PaddingParameters()


@dataclass(frozen=True)
class Padding:
    """The padded region of a stack, which is the same in every z plane."""

    mask: Bools
    """(y, x): true where no tile covers the voxel."""
    spacing_yx: Floats
    """The voxel spacing in px."""

    @classmethod
    def detect(
        cls, image: Pixels, spacing_yx: Floats, parameters: PaddingParameters = DEFAULT_PADDING_PARAMETERS
    ) -> Self | None:
        """Return the rectangles at the edge of the (z, y, x) `image` that are zero in every plane, if there are any."""
        if min(image.shape[1:]) <= 2:
            return None
        sides = (image[:, 0], image[:, -1], image[:, :, 0], image[:, :, -1])
        nonzero_masks = [side.any(0) for side in sides]
        if all(mask.all() for mask in nonzero_masks):
            return None
        # Tiles touch all four sides. A vessel on a background of zeros does not.
        if not all(mask.any() for mask in nonzero_masks):
            return None

        eroded_mask = ndimage.minimum_filter(~image.any(0), parameters.min_width_voxels)
        zero_mask = ndimage.maximum_filter(eroded_mask, parameters.min_width_voxels)
        edge_mask = zero_mask.copy()
        edge_mask[1:-1, 1:-1] = False
        mask = ndimage.binary_propagation(edge_mask, mask=zero_mask)

        corner_count = np.count_nonzero(np.diff(np.diff(mask.astype(np.int8), axis=0), axis=1))
        perimeter = np.count_nonzero(np.diff(mask, axis=0)) + np.count_nonzero(np.diff(mask, axis=1))
        if corner_count and perimeter > parameters.min_perimeter_per_corner * corner_count:
            return cls(mask, spacing_yx)
        return None

    def contains(self, points_zyx: Floats) -> Bools:
        """Return which of the (..., 3) `points_zyx`, in px, are nearest to a padded voxel."""
        indices = np.rint(points_zyx[..., 1:] / self.spacing_yx).astype(int)
        indices = indices.clip(0, np.subtract(self.mask.shape, 1))
        return self.mask[indices[..., 0], indices[..., 1]]
