"""Reading a stack's ground truth from a label image, a wall mask or a set of Fiji ROIs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy

from core.domain.ground_truth import GroundTruthContours
from core.domain.labels import LUMEN, WALL
from core.domain.stack import Stack, StackSource
from core.io.stack_file import read_stack
from core.utils.arrays import Bools, Pixels
from core.utils.errors import InputError

_ROI_SUFFIXES = (".zip", ".roi")


def read_ground_truth(path: Path, stack: Stack, axis: str | None = None) -> GroundTruthContours:
    """Read the labels of `stack` from `path`, and extract their contours in the planes perpendicular to `axis`."""
    if path.suffix.lower() in _ROI_SUFFIXES:
        from core.io.rois import read_rois

        labels = Stack(read_rois(path, stack.shape_zyx)[None], stack.voxel_size_um, path.name)
        return GroundTruthContours.from_labels(labels, stack, axis)
    # Labels that were drawn on a stack whose planes are recorded as time have the same metadata.
    has_planes_as_z = bool(stack.source and (stack.source.axes or "").upper() == "ZYX")
    labels = read_stack(StackSource(path, axes="ZYX" if has_planes_as_z else None))
    if len(labels.image) == 1:
        labels = replace(labels, image=_normalize_labels(labels.image[0], labels.name)[None])
    return GroundTruthContours.from_labels(labels, stack, axis)


def _normalize_labels(volume: Pixels, file_name: str) -> Pixels:
    """Map the nonzero values of the (z, y, x) `volume` to `LUMEN` and `WALL`, as uint8.

    A single value is the wall, and its holes are the lumen. Of two values other than `LUMEN` and `WALL`, the wall is
    the one with the larger fraction of its voxels adjacent to the background.
    """
    values = np.setdiff1d(np.concatenate([np.unique(plane) for plane in volume]), 0)
    if len(values) > 2 or not np.isfinite(values).all():
        raise InputError(f"{file_name} has values other than 0, 1 (lumen) and 2 (wall).")
    if len(values) == 0 or values.tolist() == [LUMEN, WALL]:
        return volume.astype(np.uint8)

    if len(values) == 1:
        wall_mask = volume != 0
        lumen_mask = max((_find_holes(wall_mask, axis) for axis in range(3)), key=np.count_nonzero)
        if not lumen_mask.any():
            raise InputError(
                f"{file_name} is one solid region. Label the lumen 1 and the wall 2, or mask the wall alone."
            )
    else:
        dilated_background = scipy.ndimage.binary_dilation(volume == 0)
        masks = [volume == value for value in values]
        lumen_mask, wall_mask = sorted(masks, key=lambda mask: dilated_background[mask].mean())
    labels = np.zeros(volume.shape, np.uint8)
    labels[lumen_mask] = LUMEN
    labels[wall_mask] = WALL
    return labels


def _find_holes(wall_mask: Bools, axis: int) -> Bools:
    """Return the mask of the voxels that `wall_mask` encloses within the planes perpendicular to `axis`."""
    planes = np.moveaxis(wall_mask, axis, 0)
    filled_mask = np.stack([scipy.ndimage.binary_fill_holes(plane) if plane.any() else plane for plane in planes], axis)
    return filled_mask & ~wall_mask
