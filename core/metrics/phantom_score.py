"""The error of a segmentation against exact ground truth: a phantom's geometry, or a complete label volume."""

from dataclasses import dataclass

import numpy as np

from core.domain.labels import LUMEN
from core.domain.segment import VesselSegment
from core.synthetic.phantom import Phantom
from core.synthetic.tube import compute_obliquity
from core.utils.arrays import Bools, Floats, Pixels

# These two define the coverage metric, so changing them makes scores incomparable.
_VISIBILITY_ANGLE_STRIDE = 8
"""The stride of the tube's angles at which its wall is tested for lying inside the stack."""
_MIN_RELATIVE_VISIBILITY = 0.6
"""A true section counts if the fraction of its wall inside the stack exceeds this times the maximum fraction."""


@dataclass(frozen=True)
class PhantomScore:
    """The result of `score_phantom`."""

    error_px: Floats
    """(section, border, line): each point's distance to the true border. NaN for points outside the stack."""
    coverage: float
    """The fraction of the vessel's length inside the stack that the segment covers."""

    @property
    def mean_error_px(self) -> Floats:
        """(border,): the mean of `error_px`."""
        return np.nanmean(self.error_px, (0, 2))


def score_phantom(segment: VesselSegment, phantom: Phantom, pixel_um: float = 1) -> PhantomScore:
    """Compare `segment`, from a stack with the pixel size `pixel_um`, with the true borders of `phantom`.

    A single border is compared with the middle of the true wall.
    """
    tube = phantom.tube
    points_px = segment.get_surfaces() / pixel_um
    axial_px, transverse_px = phantom.pose.to_specimen(points_px)
    # (true border, segment border, section, line)
    border_distances_px = tube.compute_border_distances(axial_px, transverse_px)
    if segment.border_count == 2:
        radial_error_px = np.stack([border_distances_px[0, 0], border_distances_px[1, 1]])
    else:
        radial_error_px = border_distances_px.mean(0)

    # Dividing by the obliquity converts a radial distance into a distance along the border's normal.
    angles_rad = np.angle(transverse_px - tube.interpolate_center(axial_px))
    obliquity = tube.interpolate_table(compute_obliquity(tube.radii.mean(0)), axial_px, angles_rad)
    error_px = np.where(phantom.contains(points_px), abs(radial_error_px) / obliquity, np.nan)
    return PhantomScore(error_px.swapaxes(0, 1), _compute_coverage(phantom, axial_px[0].mean(1)))


def _compute_coverage(phantom: Phantom, section_positions_px: Floats) -> float:
    """Return the fraction of the visible true sections within the range of the axial `section_positions_px`."""
    tube = phantom.tube
    true_positions_px = tube.positions_px
    midwall_px = tube.interpolate_midwall(true_positions_px[:, None], tube.angles[::_VISIBILITY_ANGLE_STRIDE])
    visible_fractions = phantom.contains(phantom.pose.to_stack(true_positions_px[:, None], midwall_px)).mean(1)
    visible_positions_px = true_positions_px[visible_fractions > _MIN_RELATIVE_VISIBILITY * visible_fractions.max()]

    margin_px = np.diff(true_positions_px).max(initial=1) + 0.5
    start_px = section_positions_px.min() - margin_px
    end_px = section_positions_px.max() + margin_px
    return float(((visible_positions_px > start_px) & (visible_positions_px < end_px)).mean())


def compute_area_overlap(predicted_labels: Pixels, true_labels: Pixels) -> tuple[float, float]:
    """Return the intersection over union of two label volumes, inside the inner and inside the outer border.

    Both are from 0 to 1 (Essa, Jones and Xie 2019, eq. 15). An empty union gives 0, as in `compute_region_metrics`.
    """
    inner_overlap = _compute_jaccard_index(predicted_labels == LUMEN, true_labels == LUMEN)
    outer_overlap = _compute_jaccard_index(predicted_labels > 0, true_labels > 0)
    return inner_overlap, outer_overlap


def _compute_jaccard_index(first_mask: Bools, second_mask: Bools) -> float:
    union_count = int(np.count_nonzero(first_mask | second_mask))
    return float(np.count_nonzero(first_mask & second_mask) / max(union_count, 1))
