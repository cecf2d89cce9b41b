"""The true borders of a vessel, as contours traced from a label volume."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from contourpy import contour_generator

from core.domain.labels import LUMEN, WALL
from core.domain.stack import Stack
from core.geometry import contours
from core.utils.arrays import Bools, Ints, Pixels, Points
from core.utils.errors import InputError

_CONTOUR_POINT_COUNT = 360
_MIN_LUMEN_VOXEL_COUNT = 4


@dataclass(frozen=True)
class GroundTruthContours:
    """A label volume, and the contours in its labeled planes: those that have both a lumen and a wall."""

    labels: Pixels
    """(z, y, x), with the values of `core.domain.labels`."""
    axis: int
    """The index of the axis that is perpendicular to the labeled planes."""
    plane_indices: Ints
    """(labeled section,): the indices of the labeled planes along `axis`."""
    borders: Points
    """(labeled section, border, point) in px, the inner border first."""

    @classmethod
    def from_labels(cls, labels: Stack, stack: Stack, axis: str | None = None) -> Self:
        """Trace the borders in `labels`, a single-channel label volume with the shape of `stack`.

        `axis` is "z", "y" or "x", and by default the axis that the vessel runs along. Raise `InputError` if `labels`
        has the wrong shape, an unknown value or no labeled plane.
        """
        expected_shape = (1, *stack.shape_zyx)
        if labels.image.shape != expected_shape:
            raise InputError(
                f"{labels.name} has the shape {labels.image.shape} (channel, z, y, x), but labels for "
                f"{stack.name} need {expected_shape}."
            )
        label_volume = labels.image[0]
        if label_volume.max() > WALL:
            raise InputError(f"{labels.name} has values other than 0, 1 (lumen) and 2 (wall).")

        axis_index = "zyx".index(axis) if axis else estimate_vessel_axis(label_volume == LUMEN, label_volume == 0)
        row_spacing_px, column_spacing_px = np.delete(stack.get_spacing_um(), axis_index) / stack.pixel_um
        plane_indices = []
        borders = []
        for plane_index, plane in enumerate(np.moveaxis(label_volume, axis_index, 0)):
            if np.count_nonzero(plane == LUMEN) < _MIN_LUMEN_VOXEL_COUNT or not (plane == WALL).any():
                continue
            inner_mask, outer_mask = extract_border_masks(plane)
            if outer_mask.sum() > inner_mask.sum():
                inner_contour = _trace_contour(inner_mask, row_spacing_px, column_spacing_px)
                outer_contour = _trace_contour(outer_mask, row_spacing_px, column_spacing_px)
                plane_indices.append(plane_index)
                borders.append([inner_contour, outer_contour])
        if not plane_indices:
            raise InputError(f"{labels.name} has no section with both a lumen (1) and a wall (2).")
        return cls(label_volume, axis_index, np.array(plane_indices), np.array(borders))


def extract_border_masks(plane: Pixels) -> tuple[Bools, Bools]:
    """Return the masks inside the inner and inside the outer border of the 2D labels `plane`, which needs a lumen.

    Only the largest connected component of the lumen and the wall connected to it are kept. Holes are filled.
    """
    lumen_components, _ = scipy.ndimage.label(plane == LUMEN)
    largest_component = np.bincount(lumen_components[lumen_components > 0]).argmax()
    inner_mask = scipy.ndimage.binary_fill_holes(lumen_components == largest_component)
    vessel_components, _ = scipy.ndimage.label(inner_mask | (plane > 0))
    outer_mask = scipy.ndimage.binary_fill_holes(vessel_components == vessel_components[inner_mask][0])
    return inner_mask, outer_mask


def estimate_vessel_axis(lumen_mask: Bools, background_mask: Bools) -> int:
    """Return the axis along which the most lumen voxels are adjacent to the background or to a face of the volume."""
    open_face_counts = []
    for axis in range(3):
        lumen = np.moveaxis(lumen_mask, axis, 0)
        background = np.moveaxis(background_mask, axis, 0)
        open_faces = (lumen[0], lumen[-1], lumen[1:] & background[:-1], lumen[:-1] & background[1:])
        open_face_counts.append(sum(map(np.count_nonzero, open_faces)))
    return int(np.argmax(open_face_counts))


def _trace_contour(mask: Bools, row_spacing_px: float, column_spacing_px: float) -> Points:
    """Return the longest contour of `mask` in px, halfway between inside and outside voxels, with a positive area."""
    loops = contour_generator(z=np.pad(mask, 1).astype(float)).lines(0.5)
    longest_loop = max(map(np.asarray, loops), key=len)
    # Drop the repeated first point, and subtract the padding.
    contour = (longest_loop[:-1] - 1) @ np.array([column_spacing_px, 1j * row_spacing_px])
    if contours.compute_area(contour) <= 0:
        contour = contour[::-1]
    return contours.resample_contour(contour, _CONTOUR_POINT_COUNT)
