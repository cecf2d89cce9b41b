"""Checks that tell which parts of a segment need the user's attention."""

import numpy as np

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import PointStatus, SectionFlag
from core.domain.segment import VesselSegment, cache_on_segment
from core.measurement.sections import (
    find_runs,
    get_awaiting_review_mask,
    get_included_mask,
    get_low_confidence_mask,
    get_mostly_inferred_mask,
)

_MIN_HEIGHT_TO_WIDTH = 0.85
"""A flatter lumen suggests a wrong z step."""
_MAX_HEIGHT_TO_WIDTH = 1.25
"""So does a taller one. This limit is further from 1, because blur in z also makes a lumen taller."""
_MIN_Z_ALIGNMENT = 0.8
"""A section's height is measured only if the z axis, projected into the section, is at least this long."""
_MIN_STRETCHED_Z_ALIGNMENT = 0.5
"""The same for the upper limit. It is lower, because a z step that is too long also makes a vessel steeper."""


@cache_on_segment
def collect_diagnostics(segment: VesselSegment) -> tuple[Diagnostic, ...]:
    """Return the findings of the quality checks on `segment`, then the diagnostics that are stored with it."""
    diagnostics = []
    from_sides_fraction = float((segment.status == PointStatus.FROM_SIDES).mean())
    if from_sides_fraction:
        diagnostics.append(Diagnostic(DiagnosticCode.THICKNESS_FROM_SIDES, {"fraction": from_sides_fraction}))

    if get_awaiting_review_mask(segment).any() and not get_included_mask(segment).any():
        diagnostics.append(Diagnostic(DiagnosticCode.NOTHING_COUNTED))
    section_masks = {
        DiagnosticCode.LOW_CONFIDENCE: get_low_confidence_mask(segment),
        DiagnosticCode.EXCLUDED: segment.has_flag(SectionFlag.EXCLUDED),
        DiagnosticCode.MOSTLY_INFERRED: get_mostly_inferred_mask(segment),
        DiagnosticCode.SIDE_BRANCH: segment.has_flag(SectionFlag.BRANCH),
        DiagnosticCode.THICKNESS_UNRESOLVED: segment.has_flag(SectionFlag.BLURRED),
    }
    for code, mask in section_masks.items():
        diagnostics += [Diagnostic(code, interval=range(start, stop)) for start, stop in find_runs(mask)]

    height_to_width = measure_height_to_width(segment)
    if height_to_width < _MIN_HEIGHT_TO_WIDTH:
        diagnostics.append(Diagnostic(DiagnosticCode.FLATTENED_LUMEN, {"height_to_width": height_to_width}))
    elif (height_to_width := measure_height_to_width(segment, _MIN_STRETCHED_Z_ALIGNMENT)) > _MAX_HEIGHT_TO_WIDTH:
        diagnostics.append(Diagnostic(DiagnosticCode.STRETCHED_LUMEN, {"height_to_width": height_to_width}))
    return (*diagnostics, *segment.diagnostics)


def measure_height_to_width(segment: VesselSegment, min_z_alignment: float = _MIN_Z_ALIGNMENT) -> float:
    """Return the median ratio of the lumen's extent along z to its width. Return 1 if `segment` runs along z."""
    z_direction = segment.axes[:, :, 0] @ np.array([1, 1j])
    is_horizontal = abs(z_direction) > min_z_alignment
    if not (segment.is_closed and is_horizontal.any()):
        return 1
    # The division rotates each contour so that z is its real axis.
    contours = segment.get_contours()[is_horizontal, 0] / z_direction[is_horizontal, None]
    return float(np.median(np.ptp(contours.real, axis=1) / np.ptp(contours.imag, axis=1)))
