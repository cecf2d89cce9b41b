"""Editing the centerline intervals that the measurements use: named ranges, sinuses and the flow direction."""

from collections.abc import Sequence
from dataclasses import replace

from core.domain.segment import VesselSegment
from core.measurement.sections import measure_sections
from core.measurement.sinuses import find_sinuses
from core.measurement.summary import WHOLE_RANGE
from core.utils.errors import InputError
from core.utils.formatting import format_number


def find_sections_by_distance(segment: VesselSegment, from_um: float, to_um: float) -> slice:
    """Return the sections from the one nearest to `from_um` along the centerline to the one nearest to `to_um`."""
    distances_um = measure_sections(segment)["distance_um"]
    length_um = distances_um[-1]
    if not (from_um < to_um and from_um <= length_um and to_um >= 0):
        extent = f"runs from 0 to {format_number(length_um)}"
        raise InputError(f"{from_um:g} to {to_um:g} µm is no part of the vessel, which {extent}.")

    def find_nearest_index(distance_um: float) -> int:
        clamped_um = min(max(distance_um, 0), length_um)
        return int(abs(distances_um - clamped_um).argmin())

    return slice(find_nearest_index(from_um), find_nearest_index(to_um) + 1)


def with_range(segment: VesselSegment, name: str, sections: slice | None) -> VesselSegment:
    """Set the range `name` to `sections`, or remove it if `sections` is None."""
    if name in ("", WHOLE_RANGE):
        raise InputError(f'A range needs a name other than "{WHOLE_RANGE}".')
    ranges = [interval for interval in segment.edits.ranges if interval.name != name]
    if sections is not None:
        ranges.append(segment.create_interval(sections, name))
    return replace(segment, edits=replace(segment.edits, ranges=tuple(ranges)))


def with_sinuses(segment: VesselSegment, sinuses: Sequence[slice] | None) -> VesselSegment:
    """Set the sections of each sinus, or restore automatic detection if `sinuses` is None."""
    intervals = None if sinuses is None else tuple(map(segment.create_interval, sinuses))
    return replace(segment, edits=replace(segment.edits, sinuses=intervals))


def replace_sinus(segment: VesselSegment, new_sections: slice | None, replaced_sections: slice) -> VesselSegment:
    """Remove the sinuses that overlap `replaced_sections` or `new_sections`, then add `new_sections` unless None."""
    sinuses = [sinus for sinus in find_sinuses(segment) if not _has_overlap(sinus, replaced_sections)]
    if new_sections is not None:
        sinuses = [sinus for sinus in sinuses if not _has_overlap(sinus, new_sections)]
        sinuses.append(new_sections)
    return with_sinuses(segment, sinuses)


def with_flow(segment: VesselSegment, direction: int) -> VesselSegment:
    """Set the flow `direction`: 1 from the first section to the last, -1 for the reverse, or 0 to unset it."""
    interval = segment.create_interval(slice(None, None, direction)) if direction else None
    return replace(segment, edits=replace(segment.edits, flow=interval))


def _has_overlap(first: slice, second: slice) -> bool:
    return first.start < second.stop and second.start < first.stop
