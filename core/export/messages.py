"""Segments and diagnostics in sentences. Parameters are mentioned as `core.domain.parameter_names` describes."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

import numpy as np

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import EndReason
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.measurement.end_extension import get_solid_extension
from core.measurement.quality_checks import collect_diagnostics
from core.measurement.sections import get_included_mask, get_low_confidence_mask, measure_sections
from core.measurement.shape import measure_shape
from core.measurement.summary import measure_length_um
from core.utils.formatting import format_count, format_number

_TEMPLATES = {
    DiagnosticCode.OTHER_VESSEL: "There is another vessel at the seed {z},{y},{x}.",
    DiagnosticCode.CLOSED_LOOP: "It is a closed ring, and is measured once round.",
    DiagnosticCode.PIPETTE_TRIMMED: (
        "{length_um} µm at the {end} is tied onto a pipette, and is trimmed. To leave it, set `pipettes=keep`."
    ),
    DiagnosticCode.PARTLY_IMAGED_OPEN: (
        "Only {imaged_fraction:.0%} of the circumference is in the stack, so that part is measured. "
        "For areas and solids, set `missing_side=circle`."
    ),
    DiagnosticCode.PARTLY_IMAGED_COMPLETED: (
        "Only {imaged_fraction:.0%} of the circumference is in the stack. "
        "The rest is completed as a circle, so areas and solids are partly assumed."
    ),
    DiagnosticCode.HOT_PIXELS_CORRECTED: "Hot pixels were replaced for the search: {count} in each plane.",
    DiagnosticCode.SPIKES_CORRECTED: "Isolated bright voxels were replaced for the search: {count} in the stack.",
    DiagnosticCode.SCAN_OFFSET_CORRECTED: (
        "A bidirectional scan offset of {offset_px:.1f} px along {axis} was corrected for the search."
    ),
    DiagnosticCode.OUTER_BORDER_HIDDEN: (
        "The wall is as bright as the tissue around it, so it has no outer border or thickness."
    ),
    DiagnosticCode.WALL_NOT_VISIBLE: "No wall shows around the dyed lumen, so it has no outer border or thickness.",
    DiagnosticCode.WALL_TOO_THIN: "The wall is one thin line, so it has no outer border or thickness.",
    DiagnosticCode.WALL_SATURATED: (
        "{fraction:.0%} of the wall is saturated, so its thickness is less certain. Image it with less gain."
    ),
    DiagnosticCode.SERIES_DISCONTINUITY: "It was not where the stack before had it, so it may be another vessel.",
    DiagnosticCode.CONSTRAINT_OFF_SEGMENT: "A pin lies off this vessel, and is not applied.",
    DiagnosticCode.CONSTRAINT_OUTSIDE_THICKNESS_RANGE: "Pins put the wall outside its thickness range, and they win.",
    DiagnosticCode.NOTE: "{text}",
    DiagnosticCode.THICKNESS_FROM_SIDES: (
        "Blur in z hides the thickness of {fraction:.0%} of the wall, so that of the sides is used."
    ),
    DiagnosticCode.LOW_CONFIDENCE: "Doubtful: {sections}.",
    DiagnosticCode.NOTHING_COUNTED: (
        "No section is free of doubt, so means and medians are empty until you accept or correct some."
    ),
    DiagnosticCode.EXCLUDED: "Excluded: {sections}.",
    DiagnosticCode.MOSTLY_INFERRED: "Too much inferred for the summaries: {sections}.",
    DiagnosticCode.SIDE_BRANCH: "Side branch: {sections}.",
    DiagnosticCode.THICKNESS_UNRESOLVED: "So thin that blur decides the thickness: {sections}.",
    DiagnosticCode.FLATTENED_LUMEN: (
        "The lumen is flattened along z, to {height_to_width:.0%} of its width: check the z step and factor."
    ),
    DiagnosticCode.STRETCHED_LUMEN: (
        "The lumen is stretched along z, to {height_to_width:.0%} of its width: check the z step and factor."
    ),
    DiagnosticCode.MESH_FOLD_SMOOTHED: "The surface folded over {mesh_location}, and was smoothed there.",
    DiagnosticCode.MESH_SELF_INTERSECTION: (
        "The surface passes through itself {mesh_location}. Correct or trim it there."
    ),
}
"""The fields are the diagnostic's values, and `sections` and `mesh_location`, which describe its interval."""
_END_CLAUSES = {
    EndReason.BOUNDARY: "it leaves the stack",
    EndReason.NO_EVIDENCE: "it no longer shows",
    EndReason.JUNCTION: "it meets another vessel",
    EndReason.LOOP: "it returns to itself",
    EndReason.AXIS: "it turns away from the chosen axis",
    EndReason.PATH: "your path stops",
    EndReason.TRIM: "you have trimmed it",
    EndReason.PIPETTE: "it meets a pipette",
}
_EXTENT_CODES = (DiagnosticCode.SEGMENT_END, DiagnosticCode.CLOSED_LOOP)
"""Every result of the default method has one of these, so they are not warnings."""
_MEDIAN_FORMATS = {
    "inner_diameter_um": ("inner diameter", 4),
    "fitted_inner_diameter_um": ("fitted inner diameter", 4),
    "inner_width_um": ("inner width", 4),
    "wall_thickness_um": ("wall thickness", 3),
}
"""The title and the number of significant digits, by column."""
_MAX_LISTED_INTERVALS = 3


def format_summary(segment: VesselSegment, stack: Stack | None = None) -> str:
    """Return `format_measurements`, followed by all diagnostics of `segment`."""
    return " ".join([format_measurements(segment, stack), *format_all_diagnostics(segment)])


def format_measurements(segment: VesselSegment, stack: Stack | None = None) -> str:
    """Return the appearance, length, median sizes, inferred fraction and number of doubtful sections of `segment`.

    The length is that of the summary table. It depends on where `segment` exits `stack`, and is omitted without one.
    """
    table = measure_sections(segment)
    medians = _format_medians(segment)
    extent = format_count(len(segment), "section")
    if stack and len(segment) > 1:
        length_um = measure_length_um(segment, get_solid_extension(segment, stack))
        extent += f" over {format_number(length_um)} µm"
    sentences = [f"{segment.appearance.label.capitalize()}: {extent}."]
    if medians:
        sentences.append(f"Median {', '.join(medians)}.")
    sentences.append(f"{1 - table['measured_fraction'].mean():.0%} of the border is inferred.")
    if not segment.uses_legacy_rules and (doubtful_count := int(get_low_confidence_mask(segment).sum())):
        sentences.append(f"Summaries leave out {format_count(doubtful_count, 'doubtful section')}.")
    return " ".join(sentences)


def format_all_diagnostics(segment: VesselSegment) -> list[str]:
    """Return the sentence that says how `segment` ends, if it has one, followed by `format_warnings`."""
    extent_diagnostics = [diagnostic for diagnostic in segment.diagnostics if diagnostic.code in _EXTENT_CODES]
    return format_diagnostics(extent_diagnostics) + format_warnings(segment)


def format_warnings(segment: VesselSegment) -> list[str]:
    """Return the sentences for the stored and the derived diagnostics of `segment`, other than how it ends."""
    diagnostics = collect_diagnostics(segment)
    return format_diagnostics(diagnostic for diagnostic in diagnostics if diagnostic.code not in _EXTENT_CODES)


def format_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Return a sentence per diagnostic.

    The reasons for both ends share the first one. So do consecutive diagnostics that differ only in their interval.
    """
    end_reasons = {}
    others = []
    for diagnostic in diagnostics:
        if diagnostic.code is DiagnosticCode.SEGMENT_END:
            end_reasons[str(diagnostic.values["end"])] = EndReason(str(diagnostic.values["reason"]))
        else:
            others.append(diagnostic)
    sentences = [_format_end_reasons(end_reasons)] if end_reasons else []
    for (code, values), group in groupby(others, lambda diagnostic: (diagnostic.code, diagnostic.values)):
        intervals = [diagnostic.interval for diagnostic in group if diagnostic.interval]
        sections = _format_intervals(intervals)
        mesh_location = f"near {sections}" if intervals else "in an extension"
        lengths = {name: format_number(float(value), 3) for name, value in values.items() if name.endswith("_um")}
        fields = {**values, **lengths}
        sentences.append(_TEMPLATES[code].format(**fields, sections=sections, mesh_location=mesh_location))
    return sentences


def _format_medians(segment: VesselSegment) -> list[str]:
    """Return a title and a value for each main measurement that the counted sections of `segment` have."""
    table = measure_sections(segment)
    if not segment.is_closed:
        table = table | measure_shape(segment)
    is_included = get_included_mask(segment)
    medians = []
    for column, (title, digits) in _MEDIAN_FORMATS.items():
        if column in table and (values := table[column][is_included & np.isfinite(table[column])]).size:
            medians.append(f"{title} {format_number(float(np.median(values)), digits)} µm")
    return medians


def _format_end_reasons(reasons: Mapping[str, EndReason]) -> str:
    """Return one sentence for `reasons`, which has the key "start", the key "end", or both."""
    if reasons.get("start") is reasons.get("end"):
        return f"At both ends {_END_CLAUSES[reasons['start']]}."
    clauses = [f"the {end} {_END_CLAUSES[reasons[end]]}" for end in ("start", "end") if end in reasons]
    return f"At {', and at '.join(clauses)}."


def _format_intervals(intervals: Sequence[range]) -> str:
    """List the sections of `intervals` by their numbers, from 1, or count them if the list would be long."""
    section_count = sum(map(len, intervals))
    if len(intervals) > _MAX_LISTED_INTERVALS:
        return f"{section_count} sections"
    listing = ", ".join(
        f"{interval.start + 1} to {interval.stop}" if len(interval) > 1 else str(interval.stop)
        for interval in intervals
    )
    return f"sections {listing}" if section_count > 1 else f"section {listing}"
