"""Totals and statistics of a segment and of its named ranges, each also split into tube and sinuses."""

from collections.abc import Iterator
from math import nan

import numpy as np

from core.domain.segment import VesselSegment, cache_on_segment
from core.geometry import contours
from core.measurement.end_extension import EndExtension
from core.measurement.sections import (
    compute_centerline,
    compute_section_gradient,
    find_runs,
    get_included_mask,
    get_low_confidence_mask,
    measure_sections,
)
from core.measurement.shape import compute_surface_areas, measure_shape
from core.measurement.sinuses import find_sinuses
from core.utils.arrays import Bools, Floats
from core.utils.tables import Row

WHOLE_RANGE = "whole vessel"
"""The "range" value of the rows that cover every section."""

# The values of the "part" column. A sinus has its number appended.
ALL_PART = "all"
TUBE_PART = "tube"
SINUS_PART = "sinus"

TOTAL_TITLES = {
    "length_um": "Length (µm)",
    "tortuosity": "Tortuosity",
    "lumen_volume_um3": "Lumen (µm³)",
    "wall_volume_um3": "Wall (µm³)",
    "inner_surface_um2": "Inner surface (µm²)",
    "sinus_to_tube_ratio": "Sinus to tube",
}
"""The display titles of the totals in an abridged summary, by column."""
MEAN_TITLES = {
    "inner_diameter_um": "Inner diameter (µm)",
    "outer_diameter_um": "Outer diameter (µm)",
    "fitted_inner_diameter_um": "Fitted diameter (µm)",
    "inner_width_um": "Width in XY (µm)",
    "wall_thickness_um": "Thickness (µm)",
    "wall_to_lumen_ratio": "Wall to lumen",
}
"""The display titles of the statistics in an abridged summary, by column without its "mean_" or "sd_" prefix."""
_COLUMNS_WITHOUT_STATISTICS = ("section", "distance_um", "x_um", "y_um", "z_um", "flags")


@cache_on_segment
def summarize_segment(segment: VesselSegment, end_extension: EndExtension) -> list[Row]:
    """Return summary rows for the whole of `segment`, and then for each of its named ranges.

    Each has a row for all its sections, one for its tube, and one for each sinus in it. Totals cover every section
    and `end_extension`, as `get_solid_extension` returns it. Statistics cover the sections of `get_included_mask`.
    """
    columns = measure_sections(segment) | measure_shape(segment)
    diameters_um = columns["inner_diameter_um"]
    included_mask = get_included_mask(segment)
    part_names = get_part_names(segment)
    tube_mask = part_names == TUBE_PART
    contributions = _compute_contributions(segment, end_extension)

    rows = []
    for range_name, range_mask in _iter_range_masks(segment):
        reference_mask = range_mask & tube_mask & included_mask
        if not reference_mask.any():
            # The range has no tube to compare its sinuses with, so use the tube of the whole segment.
            reference_mask = tube_mask & included_mask
        sinus_names = dict.fromkeys(part_names[range_mask & ~tube_mask].tolist())

        for part_name in (ALL_PART, TUBE_PART, *sinus_names):
            part_mask = range_mask if part_name == ALL_PART else range_mask & (part_names == part_name)
            if not part_mask.any():
                continue
            statistics_mask = part_mask & included_mask
            distances_um = columns["distance_um"][part_mask]
            row: Row = {
                "range": range_name,
                "part": part_name,
                "sections": int(part_mask.sum()),
                "sections_counted": int(statistics_mask.sum()),
                "sections_doubtful": int((part_mask & get_low_confidence_mask(segment)).sum()),
                "from_um": float(distances_um[0]),
                "to_um": float(distances_um[-1]),
            }
            row |= {column: float(values[part_mask].sum()) for column, values in contributions.items()}
            row["tortuosity"] = _compute_tortuosity(segment, part_mask)
            row["sinus_to_tube_ratio"] = nan
            if part_name in sinus_names and statistics_mask.any() and reference_mask.any():
                tube_diameter_um = np.median(diameters_um[reference_mask])
                row["sinus_to_tube_ratio"] = float(diameters_um[statistics_mask].max() / tube_diameter_um)
            for column, values in columns.items():
                if column not in _COLUMNS_WITHOUT_STATISTICS:
                    row |= _compute_statistics(column, values[statistics_mask])
            rows.append(row)
    return rows


def format_section_counts(row: Row) -> str:
    """Return how many sections of the summary `row` are counted, and how many are doubtful."""
    counts = f"{row['sections_counted']} of {row['sections']}"
    return f"{counts}; {row['sections_doubtful']} doubtful" if row["sections_doubtful"] else counts


def measure_length_um(segment: VesselSegment, end_extension: EndExtension) -> float:
    """Return the "length_um" of the whole of `segment`, as in `summarize_segment`. It is NaN for a single section."""
    return float(_compute_slab_lengths(segment, end_extension).sum())


def get_part_names(segment: VesselSegment) -> np.ndarray[tuple[int], np.dtypes.StringDType]:
    """Return the (section,) name of each section's part of `segment`: "tube", "sinus 1", "sinus 2" and so on."""
    names = np.full(len(segment), TUBE_PART, np.dtypes.StringDType())
    for sinus_number, sections in enumerate(find_sinuses(segment), 1):
        names[sections] = f"{SINUS_PART} {sinus_number}"
    return names


def _iter_range_masks(segment: VesselSegment) -> Iterator[tuple[str, Bools]]:
    """Yield the name and (section,) mask of the whole segment, and of each named range that overlaps it."""
    yield WHOLE_RANGE, np.ones(len(segment), bool)
    for interval in segment.edits.ranges:
        sections = segment.find_sections_between(interval.first_um, interval.last_um)
        if sections is not None:
            mask = np.zeros(len(segment), bool)
            mask[sections] = True
            yield interval.name, mask


def _compute_slab_weights(section_count: int, end_extension: EndExtension) -> Floats:
    """Return the (section,) thickness of each section's slab, in section spacings. It ends halfway to a neighbor."""
    first_position = -end_extension[0]
    last_position = section_count - 1 + end_extension[1]
    slab_bounds = np.r_[first_position, np.arange(section_count - 1) + 0.5, last_position]
    return np.diff(slab_bounds.clip(first_position, last_position))


def _compute_slab_lengths(segment: VesselSegment, end_extension: EndExtension) -> Floats:
    """Return the (section,) length in µm of the centerline in each section's slab."""
    if len(segment) == 1:
        return np.full(1, nan)
    _, steps = compute_centerline(segment)
    return _compute_slab_weights(len(segment), end_extension) * np.linalg.norm(steps, axis=1)


def _compute_contributions(segment: VesselSegment, end_extension: EndExtension) -> dict[str, Floats]:
    """Return the (section,) terms of each total, which are those of each section's slab."""
    section_count = len(segment)
    lengths_um = _compute_slab_lengths(segment, end_extension)
    surface_areas_um2 = np.full((2, section_count), nan)
    if section_count > 1:
        slab_weights = _compute_slab_weights(section_count, end_extension)
        centers, steps = compute_centerline(segment)

        # By Pappus's theorem, an area whose centroid is offset towards the inside of a bend sweeps a smaller volume.
        outer_centroids = segment.to_stack_coordinates(contours.compute_centroid(segment.get_contours()[:, -1]))
        normals = segment.frames.normal
        normal_steps = compute_section_gradient(normals, is_loop=segment.is_loop)
        normal_steps *= np.sign((normals * steps).sum(1))[:, None]
        outer_lengths_um = lengths_um - slab_weights * ((outer_centroids - centers) * normal_steps).sum(1)
        surface_areas_um2[: segment.border_count] = slab_weights * compute_surface_areas(segment)
    else:
        outer_lengths_um = lengths_um

    columns = measure_sections(segment)
    lumen_volumes_um3 = lengths_um * columns["lumen_area_um2"]
    outer_volumes_um3 = outer_lengths_um * (columns["wall_area_um2"] + columns["lumen_area_um2"])
    return {
        "length_um": lengths_um,
        "lumen_volume_um3": lumen_volumes_um3,
        "wall_volume_um3": outer_volumes_um3 - lumen_volumes_um3,
        "inner_surface_um2": surface_areas_um2[0],
        "outer_surface_um2": surface_areas_um2[1],
    }


def _compute_tortuosity(segment: VesselSegment, mask: Bools) -> float:
    """Return the smoothed centerline's arc length over its chord length.

    It is NaN unless `mask` is one run of 2 or more sections, and for a whole loop, which has no chord.
    """
    _, steps = compute_centerline(segment)
    steps = steps[mask]
    if len(steps) < 2 or len(find_runs(mask)) > 1 or (segment.is_loop and mask.all()):
        return nan
    return float(np.linalg.norm(steps, axis=1).sum() / np.linalg.norm(steps.sum(0)))


def _compute_statistics(column: str, values: Floats) -> Row:
    """Return the mean, sample standard deviation and median of the finite `values`, named after `column`."""
    finite_values = values[np.isfinite(values)]
    return {
        f"mean_{column}": float(finite_values.mean()) if finite_values.size else nan,
        f"sd_{column}": float(finite_values.std(ddof=1)) if finite_values.size > 1 else nan,
        f"median_{column}": float(np.median(finite_values)) if finite_values.size else nan,
    }
