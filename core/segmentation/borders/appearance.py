"""Classifying a vessel's appearance. The network always yields two borders, but some appearances have only one."""

from dataclasses import replace

import numpy as np

from core.domain.diagnostics import DiagnosticCode
from core.domain.enums import Appearance, SectionFlag
from core.domain.segment import VesselSegment
from core.segmentation.borders.fine_pass import DecodedBorders, FinePass
from core.segmentation.borders.solver_parameters import SolverParameters
from core.utils.arrays import Floats

SINGLE_BORDER_REASONS = {
    Appearance.FILLED: DiagnosticCode.WALL_NOT_VISIBLE,
    Appearance.LINING: DiagnosticCode.WALL_TOO_THIN,
}
"""A dark lumen in bright tissue also has the appearance `LINING`, but the reason `OUTER_BORDER_HIDDEN`."""


def is_outer_border_hidden(decoded: DecodedBorders, fine_pass: FinePass, parameters: SolverParameters) -> bool:
    """Return whether `decoded`, from `fine_pass`, is a dark lumen in bright tissue.

    A lining also shows a single border, but is dark on both sides of it.
    """
    if fine_pass.volumes[-1].has_bright_lumen or not _is_thickness_unresolved(
        decoded, fine_pass.rays.step_px, parameters
    ):
        return False
    offsets_px = parameters.edge_sample_distance_px * np.array([-1.0, 0.0, 1.0])
    inside, on_edge, outside = fine_pass.sample_wall_profiles(decoded, offsets_px).mean(0)
    return bool(outside > inside + parameters.min_outside_intensity_fraction * (on_edge - inside))


def classify_appearance(
    decoded: DecodedBorders,
    step_px: float,
    parameters: SolverParameters,
    *,
    has_bright_lumen: bool,
    has_thickness_limit: bool,
) -> Appearance:
    """Return the appearance that the polarity and the thickness imply. A thickness limit implies two borders."""
    has_two_borders = has_thickness_limit or not _is_thickness_unresolved(decoded, step_px, parameters)
    if has_bright_lumen:
        return Appearance.DARK if has_two_borders else Appearance.FILLED
    return Appearance.BRIGHT if has_two_borders else Appearance.LINING


def _is_thickness_unresolved(decoded: DecodedBorders, step_px: float, parameters: SolverParameters) -> bool:
    gap_states = np.diff(decoded.states, axis=1)[:, 0]
    return bool(np.median(gap_states[decoded.visible_mask]) * step_px < parameters.min_resolved_thickness_px)


def select_borders(
    decoded: DecodedBorders, reason: DiagnosticCode | None, fine_pass: FinePass, parameters: SolverParameters
) -> DecodedBorders:
    """Separate the two borders of `decoded`, or merge them if there is a `reason` for a single border."""
    if reason is None:
        min_gap, max_gap = fine_pass.decoder.gap
        min_gap = max(min_gap, parameters.min_border_gap_px / fine_pass.rays.step_px)
        decoder = replace(fine_pass.decoder, gap=(min(min_gap, max_gap), max_gap))
        return replace(decoded, states=decoder.clamp_gap(decoded.states))
    return replace(
        decoded,
        states=merge_borders(decoded.states, reason),
        confidence=merge_borders(decoded.confidence, reason),
        measured_mask=decoded.measured_mask[:, :1],
        # A single border has no thickness for blur to affect.
        flags=decoded.flags & SectionFlag.BRANCH,
    )


def get_single_border_reason(segment: VesselSegment) -> DiagnosticCode:
    """Return why `segment` has the one border that it has."""
    if any(diagnostic.code is DiagnosticCode.OUTER_BORDER_HIDDEN for diagnostic in segment.diagnostics):
        return DiagnosticCode.OUTER_BORDER_HIDDEN
    return DiagnosticCode.WALL_NOT_VISIBLE if segment.appearance.has_bright_lumen else DiagnosticCode.WALL_TOO_THIN


def merge_borders(values: Floats, reason: DiagnosticCode) -> Floats:
    """Reduce (..., 2, ray) `values` to (..., 1, ray).

    A thin lining lies midway between the two borders. Without a visible wall, the lumen ends at the inner one.
    """
    if reason is DiagnosticCode.WALL_TOO_THIN:
        return values.mean(-2, keepdims=True)
    return values[..., :1, :]
