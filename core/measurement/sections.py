"""The basic measurements of each section, perpendicular to the vessel, and the centerline that they depend on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from core.domain.enums import PointStatus, SectionFlag
from core.domain.segment import VesselSegment, cache_on_segment
from core.geometry import contours
from core.geometry.frames import normalize_vectors
from core.measurement.confidence import compute_section_confidence, find_uncertain_sections
from core.utils.arrays import Bools, Floats, Ints, Pixels

_LOW_CONFIDENCE_LABEL = "doubtful"
_FLAG_LABELS = {
    SectionFlag.BLURRED: "blur decides thickness",
    SectionFlag.BRANCH: "side branch",
    SectionFlag.ACCEPTED: "accepted",
    SectionFlag.EXCLUDED: "excluded",
}


@dataclass(frozen=True)
class SectionMeasurementParameters:
    """Parameters of the per-section measurements."""

    min_measured_fraction: float = 0.1
    """A section with a smaller fraction of measured points is reported as low-confidence."""
    min_included_fraction: float = 0.5
    """A section with a smaller fraction of measured points is omitted from summary statistics."""
    sigmas_per_window: float = 3
    """Tangents are smoothed with a sigma of their window divided by this. The centerline's window is one radius."""
    wall_window_thicknesses: float = 2
    """The window for the wall's tangents, in wall thicknesses."""


DEFAULT_SECTION_PARAMETERS = SectionMeasurementParameters()


@cache_on_segment
def measure_sections(segment: VesselSegment) -> dict[str, Pixels]:
    """Return the (section,) measurements of `segment` by column name.

    A measurement that is undefined for open borders or for a single border is NaN.
    """
    section_count = len(segment)
    centers, steps = compute_centerline(segment)
    spacings_um = np.linalg.norm(steps[1:] + steps[:-1], axis=1) / 2

    areas_um2 = np.full((section_count, 2), np.nan)
    if segment.is_closed:
        areas_um2[:, : segment.border_count] = contours.compute_area(segment.get_contours()).clip(0)
    # The perpendicular area is an oblique section's area times the cosine between its normal and the centerline.
    areas_um2 *= abs((segment.frames.normal * normalize_vectors(steps)).sum(1))[:, None]
    inner_areas_um2, outer_areas_um2 = areas_um2.T

    if segment.border_count > 1:
        thickness_um = reduce_imaged_points(np.ma.mean, compute_thickness_map(segment), segment)
    else:
        thickness_um = np.full(section_count, np.nan)

    low_confidence_mask = get_low_confidence_mask(segment)
    flag_texts = [
        _format_flags(SectionFlag(int(flags)), is_low_confidence)
        for flags, is_low_confidence in zip(segment.flags, low_confidence_mask, strict=True)
    ]
    return {
        "section": np.arange(1, section_count + 1),
        "distance_um": np.append(0, spacings_um.cumsum()),
        "x_um": centers[:, 2],
        "y_um": centers[:, 1],
        "z_um": centers[:, 0],
        "lumen_area_um2": inner_areas_um2,
        "wall_area_um2": outer_areas_um2 - inner_areas_um2,
        "inner_diameter_um": 2 * np.sqrt(inner_areas_um2 / np.pi),
        "outer_diameter_um": 2 * np.sqrt(outer_areas_um2 / np.pi),
        "wall_thickness_um": thickness_um,
        "measured_fraction": _compute_measured_fraction(segment),
        "confidence": compute_section_confidence(segment),
        "flags": np.array(flag_texts),
    }


@cache_on_segment
def compute_centerline(segment: VesselSegment) -> tuple[Floats, Floats]:
    """Return the centers of the sections of `segment` and the smoothed steps between them.

    Both are (section, 3) as z, y, x in µm. A center is the lumen's centroid, or the section's origin for open borders.
    A step is a tangent with the length of the local section spacing. For a single section it is the unit normal.
    """
    inner_contours = segment.get_contours()[:, 0]
    if segment.is_closed:
        centers = segment.to_stack_coordinates(contours.compute_centroid(inner_contours))
    else:
        centers = segment.origin_um
    if len(segment) > 1:
        return centers, _estimate_tangents(centers, float(np.median(abs(inner_contours))), is_loop=segment.is_loop)
    return centers, segment.frames.normal


@cache_on_segment
def compute_thickness_map(
    segment: VesselSegment, parameters: SectionMeasurementParameters = DEFAULT_SECTION_PARAMETERS
) -> Floats:
    """Return the (section, line) distance in µm between the two borders of `segment`, along the wall's 3D normal."""
    inner_surface, outer_surface = segment.get_surfaces()
    midwall = (inner_surface + outer_surface) / 2
    line_tangents = (
        np.roll(midwall, -1, 1) - np.roll(midwall, 1, 1) if segment.is_closed else np.gradient(midwall, axis=1)
    )

    border_offsets = outer_surface - inner_surface
    if len(segment) > 1:
        in_plane_thickness_um = float(np.linalg.norm(border_offsets, axis=-1).mean())
        window_um = parameters.wall_window_thicknesses * in_plane_thickness_um
        axial_tangents = _estimate_tangents(midwall, window_um, parameters, is_loop=segment.is_loop)
    else:
        axial_tangents = segment.frames.normal[:, None]
    wall_normals = normalize_vectors(np.cross(line_tangents, axial_tangents))
    return abs((border_offsets * wall_normals).sum(-1))


def reduce_imaged_points(reduction: Callable[..., Pixels], values: Pixels, segment: VesselSegment) -> Floats:
    """Apply the `numpy.ma` `reduction` to each section's (section, point) `values` on the imaged part of `segment`."""
    reduced = reduction(np.ma.masked_array(values, ~segment.imaged_mask, float), axis=1)
    return np.ma.filled(reduced, np.nan)


def compute_section_gradient(values: Floats, *, is_loop: bool, axis: int = 0) -> Floats:
    """Return the central differences of `values` along their section `axis`, which wraps around if `is_loop`."""
    if is_loop:
        return (np.roll(values, -1, axis) - np.roll(values, 1, axis)) / 2
    return np.gradient(values, axis=axis)


def get_included_mask(segment: VesselSegment) -> Bools:
    """Return the (section,) mask that summary statistics use: not excluded, mostly inferred or awaiting review."""
    is_omitted = segment.has_flag(SectionFlag.EXCLUDED) | get_mostly_inferred_mask(segment)
    return ~(is_omitted | get_awaiting_review_mask(segment))


def get_mostly_inferred_mask(
    segment: VesselSegment, parameters: SectionMeasurementParameters = DEFAULT_SECTION_PARAMETERS
) -> Bools:
    """Return the (section,) mask of the sections that have too few measured points, other than the excluded ones."""
    is_mostly_inferred = _compute_measured_fraction(segment) < parameters.min_included_fraction
    return is_mostly_inferred & ~segment.has_flag(SectionFlag.EXCLUDED)


def get_awaiting_review_mask(segment: VesselSegment) -> Bools:
    """Return the (section,) mask of the sections that accepting would add to the summary statistics."""
    is_omitted = get_low_confidence_mask(segment) & (not segment.uses_legacy_rules)
    return is_omitted & ~get_mostly_inferred_mask(segment)


@cache_on_segment
def get_low_confidence_mask(
    segment: VesselSegment, parameters: SectionMeasurementParameters = DEFAULT_SECTION_PARAMETERS
) -> Bools:
    """Return the (section,) mask of the sections of `segment` to review. Accepted and excluded sections are False."""
    is_unmeasured = _compute_measured_fraction(segment) < parameters.min_measured_fraction
    is_reviewed = segment.has_flag(SectionFlag.ACCEPTED | SectionFlag.EXCLUDED)
    return (find_uncertain_sections(segment) | is_unmeasured) & ~is_reviewed


def find_low_confidence_sections(segment: VesselSegment) -> list[int]:
    """Return the index of the section with the lowest confidence in each run of `get_low_confidence_mask`."""
    confidence = measure_sections(segment)["confidence"]
    runs = find_runs(get_low_confidence_mask(segment))
    return [int(start + confidence[start:stop].argmin()) for start, stop in runs]


def find_runs(mask: Bools) -> Ints:
    """Return the (run, 2) start index and exclusive stop index of each run of True in the 1D `mask`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _format_flags(flags: SectionFlag, is_low_confidence: bool) -> str:
    labels = [_LOW_CONFIDENCE_LABEL] if is_low_confidence else []
    labels.extend(_FLAG_LABELS[flag] for flag in flags)
    return "; ".join(labels)


def _compute_measured_fraction(segment: VesselSegment) -> Floats:
    """Return the (section,) fraction of the points that show in the image. Of open borders, only imaged arcs count."""
    is_imaged = segment.status != PointStatus.NOT_IMAGED
    is_measured = PointStatus.get_measured_mask(segment.status)
    if segment.is_closed:
        return is_measured.mean((1, 2))
    return is_measured.sum((1, 2)) / is_imaged.sum((1, 2)).clip(1)


def _estimate_tangents(
    points: Floats,
    window_um: float,
    parameters: SectionMeasurementParameters = DEFAULT_SECTION_PARAMETERS,
    *,
    is_loop: bool,
) -> Floats:
    """Return the step per section of (section, ..., 3) `points`.

    The steps are smoothed over `window_um` on either side, so that noise does not lengthen or tilt them.
    """
    steps = compute_section_gradient(points, is_loop=is_loop)
    spacing_um = np.median(np.linalg.norm(steps.reshape(len(steps), -1, 3), axis=-1))
    sigma_sections = max(window_um / parameters.sigmas_per_window / spacing_um, 1e-3)
    # Adding back what a second smoothing removes prevents the steps in a bend from shrinking.
    mode = "wrap" if is_loop else "reflect"
    smoothed_steps = scipy.ndimage.gaussian_filter1d(steps, sigma_sections, axis=0, mode=mode)
    return 2 * smoothed_steps - scipy.ndimage.gaussian_filter1d(smoothed_steps, sigma_sections, axis=0, mode=mode)
