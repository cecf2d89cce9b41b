"""The diagnostics that say how a segment ends, and how they change when sections are removed."""

from dataclasses import replace
from typing import Literal

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import EndReason
from core.domain.segment import VesselSegment

type EndName = Literal["start", "end"]
END_NAMES: tuple[EndName, ...] = ("start", "end")


def open_loop(segment: VesselSegment) -> VesselSegment:
    """Replace the `CLOSED_LOOP` diagnostic of `segment`, if it has one, by two ends with `EndReason.LOOP`."""
    if not segment.has_diagnostic(DiagnosticCode.CLOSED_LOOP):
        return segment
    extent_codes = (DiagnosticCode.CLOSED_LOOP, DiagnosticCode.SEGMENT_END)
    others = [diagnostic for diagnostic in segment.diagnostics if diagnostic.code not in extent_codes]
    ends = [create_end_diagnostic(end, EndReason.LOOP) for end in END_NAMES]
    return replace(segment, diagnostics=(*ends, *others))


def replace_end_reason(segment: VesselSegment, end: EndName, reason: EndReason) -> VesselSegment:
    """Record that sections were removed from `end` of `segment` for `reason`, which opens a loop.

    A segment whose search recorded no reason for that end gets none.
    """
    segment = open_loop(segment)
    diagnostics = []
    for diagnostic in segment.diagnostics:
        is_replaced = diagnostic.code is DiagnosticCode.SEGMENT_END and diagnostic.values["end"] == end
        diagnostics.append(create_end_diagnostic(end, reason) if is_replaced else diagnostic)
    return replace(segment, diagnostics=tuple(diagnostics))


def mark_pipette_ends(segment: VesselSegment) -> VesselSegment:
    """Give each end of `segment` that has a `PIPETTE_TRIMMED` diagnostic the reason `EndReason.PIPETTE`."""
    trims = [diagnostic for diagnostic in segment.diagnostics if diagnostic.code is DiagnosticCode.PIPETTE_TRIMMED]
    for end in END_NAMES:
        if any(trim.values["end"] == end for trim in trims):
            segment = replace_end_reason(segment, end, EndReason.PIPETTE)
    return segment


def create_end_diagnostic(end: EndName, reason: EndReason) -> Diagnostic:
    return Diagnostic(DiagnosticCode.SEGMENT_END, {"end": end, "reason": reason.value})
