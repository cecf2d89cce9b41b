"""Applying `Settings.missing_side` to a vessel that has much of its circumference outside the stack."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import MissingSide
from core.domain.segment import VesselSegment
from core.segmentation.borders.partial_arcs import complete_as_circle, extract_visible_arcs
from core.segmentation.borders.solver_parameters import SolverParameters
from core.utils.arrays import Bools


def handle_missing_side(
    segment: VesselSegment,
    is_in_stack: Bools,
    imaged_fraction: float,
    missing_side: MissingSide,
    parameters: SolverParameters,
) -> VesselSegment:
    """Cut the borders of `segment` to open arcs, or complete them as circles, and add a diagnostic that says so.

    `is_in_stack` is (section, point). `imaged_fraction`, of the circumference, goes into the diagnostic.
    """
    # A section that the end of the stack cuts as well has a shorter arc than its neighbors.
    arc_fractions = is_in_stack.mean(1)
    longest_nearby = maximum_filter1d(arc_fractions, parameters.end_arc_window_sections)
    uncut_sections = np.flatnonzero(arc_fractions >= parameters.min_end_arc_ratio * longest_nearby)
    sections = slice(uncut_sections[0], uncut_sections[-1] + 1)
    segment = segment.select_sections(sections)

    if missing_side is MissingSide.CIRCLE:
        segment = complete_as_circle(segment, is_in_stack[sections])
        code = DiagnosticCode.PARTLY_IMAGED_COMPLETED
    else:
        segment = extract_visible_arcs(segment, is_in_stack[sections])
        code = DiagnosticCode.PARTLY_IMAGED_OPEN
    return segment.with_diagnostics(Diagnostic(code, {"imaged_fraction": imaged_fraction}))
