"""The confidence of whole sections, and whether their likely error matters for a vessel of their size."""

from dataclasses import dataclass

import numpy as np
import scipy

from core.domain.enums import PointStatus
from core.domain.segment import TOLERANCE_PX, VesselSegment
from core.utils.arrays import Bools, Floats


@dataclass(frozen=True)
class ConfidenceParameters:
    """Parameters of `find_uncertain_sections`. A tolerance is never less than `TOLERANCE_PX`."""

    window_fraction: float = 1 / 24
    """A section's confidence is the minimum of a moving average over this fraction of the circumference."""
    min_probability: float = 0.6
    """A section is uncertain if its borders are within a tolerance with a lower probability."""
    window_tolerance_sizes: float = 0.2
    """The tolerance in the least certain window, as a fraction of the section's size."""
    mean_tolerance_sizes: float = 0.125
    """The tolerance for the mean probability of each border, as a fraction of the section's size."""
    max_size_thicknesses: float = 5
    """The size is the radius to the middle of the wall, but at most this many wall thicknesses."""
    max_bridge_fraction: float = 0.25
    """The measured points on both sides bound the error of an inferred arc up to this fraction of the border."""


DEFAULT_CONFIDENCE_PARAMETERS = ConfidenceParameters()


def compute_section_confidence(
    segment: VesselSegment, parameters: ConfidenceParameters = DEFAULT_CONFIDENCE_PARAMETERS
) -> Floats:
    """Return the (section,) probability that the least certain window of each section is within `TOLERANCE_PX`."""
    # Between two imaged arcs, an open border stands for nothing.
    confidence = np.where(segment.is_closed | segment.imaged_mask[:, None], segment.confidence, 1)
    return _compute_window_minimum(confidence, parameters, is_closed=segment.is_closed)


def find_uncertain_sections(
    segment: VesselSegment, parameters: ConfidenceParameters = DEFAULT_CONFIDENCE_PARAMETERS
) -> Bools:
    """Return the (section,) mask of the sections of `segment` that probably have an error that matters.

    Without `segment.pixel_um`, the tolerance is `TOLERANCE_PX` whatever the size.
    """
    if segment.pixel_um is None:
        return compute_section_confidence(segment, parameters) < parameters.min_probability
    sizes_px = _measure_sizes_um(segment, parameters) / segment.pixel_um
    is_imaged = segment.status != PointStatus.NOT_IMAGED

    probabilities = _convert_confidence(segment.confidence, parameters.mean_tolerance_sizes * sizes_px)
    mean_probabilities = (probabilities * is_imaged).sum(2) / is_imaged.sum(2).clip(1)

    probabilities = _convert_confidence(segment.confidence, parameters.window_tolerance_sizes * sizes_px)
    probabilities[~is_imaged | _find_short_bridges(segment, parameters)] = 1
    window_probabilities = _compute_window_minimum(probabilities, parameters, is_closed=segment.is_closed)
    return np.minimum(mean_probabilities.min(1), window_probabilities) < parameters.min_probability


def _measure_sizes_um(segment: VesselSegment, parameters: ConfidenceParameters) -> Floats:
    """Return the (section,) sizes. None exceeds the median, so that a border that runs off gains no tolerance."""
    borders_um = segment.get_contours()
    sizes_um = abs(borders_um).mean((1, 2))
    if segment.border_count > 1:
        thickness_um = abs(borders_um[:, 1] - borders_um[:, 0]).mean(1)
        sizes_um = np.minimum(sizes_um, parameters.max_size_thicknesses * thickness_um)
    return np.minimum(sizes_um, np.median(sizes_um))


def _convert_confidence(confidence: Floats, tolerances_px: Floats) -> Floats:
    """Return the probability that each of the (section, border, point) points is within the (section,) tolerances.

    For a normally distributed error with a standard deviation s, `confidence` is erf(`TOLERANCE_PX` / (√2 s)).
    """
    ratios = np.maximum(tolerances_px / TOLERANCE_PX, 1)[:, None, None]
    return scipy.special.erf(ratios * scipy.special.erfinv(confidence.clip(0, 1)))


def _find_short_bridges(segment: VesselSegment, parameters: ConfidenceParameters) -> Bools:
    """Return the (section, border, point) mask of the inferred arcs that are within `max_bridge_fraction`."""
    is_inferred = segment.status == PointStatus.INFERRED
    window_size = int(parameters.max_bridge_fraction * is_inferred.shape[-1]) | 1
    # The reflection doubles an arc at the end of an open border, which has measured points on one side only.
    mode = "wrap" if segment.is_closed else "reflect"
    is_in_long_arc = scipy.ndimage.grey_opening(is_inferred, (1, 1, window_size), mode=mode)
    return is_inferred & ~is_in_long_arc


def _compute_window_minimum(values: Floats, parameters: ConfidenceParameters, *, is_closed: bool) -> Floats:
    """Return the (section,) minimum of the moving average of the (section, border, point) probabilities `values`."""
    window_size = max(1, round(parameters.window_fraction * values.shape[-1]))
    moving_average = scipy.ndimage.uniform_filter1d(values, window_size, mode="wrap" if is_closed else "reflect")
    return moving_average.min((1, 2)).clip(0, 1)
