"""Trimming the ends of an isolated vessel where it is tied onto a glass pipette.

Glass does not show, and a vessel also narrows by itself. What is detected is therefore the tie: a bright ring around
the whole circumference of a narrow end.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_erosion, minimum_filter1d

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.segment import VesselSegment
from core.geometry import contours
from core.geometry.frames import normalize_vectors
from core.imaging.volume import VolumeView
from core.utils.arrays import Bools, Floats


@dataclass(frozen=True)
class PipetteParameters:
    """How a tie is detected. The sections that are not narrow are called wide, and serve as the reference."""

    reference_radius_percentile: float = 75
    """This percentile of the inner radii is the radius of the vessel where it is not tied."""
    narrow_radius_ratio: float = 0.9
    """A section is narrow if its inner radius is less than this fraction of that radius."""
    point_stride: int = 5
    """The image is sampled at every so many border points."""
    circumference_percentile: float = 25
    """A section's intensity is this percentile around the wall. It is low, because a fat cell lies on one side only."""
    tie_gap_px: float = 1.5
    """The band in which a tie is sought starts this far outside the wall."""
    tie_width_radii: float = 0.2
    """The width of that band, in mean inner radii."""
    tie_sample_count: int = 6
    """The number of samples across the band."""
    background_window_radii: float = 2
    """The local background is the band's minimum intensity over this length of the vessel."""
    wall_intensity_percentile: float = 75
    """This percentile over the wide sections is the lower limit of a section's wall intensity."""
    min_tie_contrast: float = 0.5
    """A tie exceeds the background by more than this fraction of the wall's contrast."""
    min_tie_z_score: float = 5
    """And by more than this many standard deviations of the band's intensity in the wide sections."""


_DEFAULT_PARAMETERS = PipetteParameters()


def trim_pipettes(
    segment: VesselSegment, volume: VolumeView, pixel_um: float, parameters: PipetteParameters = _DEFAULT_PARAMETERS
) -> VesselSegment:
    """Remove each narrow end of `segment` that has a tie in `volume`, and add a diagnostic for it."""
    radii_um = contours.compute_equal_area_radius(segment.get_contours()[:, 0])
    reference_radius_um = np.percentile(radii_um, parameters.reference_radius_percentile)
    is_narrow = radii_um < parameters.narrow_radius_ratio * reference_radius_um
    if segment.appearance.has_bright_lumen or not is_narrow.any():
        return segment
    is_wide = ~is_narrow
    # The erosion requires three consecutive sections.
    is_tied = binary_erosion(_detect_bright_rings(segment, volume, pixel_um, is_wide, parameters) & is_narrow)

    wide_sections = np.flatnonzero(is_wide)
    wide_start = int(wide_sections[0])
    wide_stop = int(wide_sections[-1]) + 1
    start = wide_start if is_tied[:wide_start].any() else 0
    stop = wide_stop if is_tied[wide_stop:].any() else len(segment)

    steps_um = np.linalg.norm(np.diff(segment.origin_um, axis=0), axis=1)
    trimmed_steps_um = {"start": steps_um[:start], "end": steps_um[stop - 1 :]}
    diagnostics = [
        Diagnostic(DiagnosticCode.PIPETTE_TRIMMED, {"length_um": float(end_steps_um.sum()), "end": end})
        for end, end_steps_um in trimmed_steps_um.items()
        if end_steps_um.size
    ]
    return segment.select_sections(slice(start, stop)).with_diagnostics(*diagnostics)


def _detect_bright_rings(
    segment: VesselSegment, volume: VolumeView, pixel_um: float, is_wide: Bools, parameters: PipetteParameters
) -> Bools:
    """Return which sections are bright around their whole circumference, just outside the wall."""
    subsampled = segment.select_sections(slice(None), slice(None, None, parameters.point_stride))
    surfaces_px = subsampled.get_surfaces() / pixel_um
    inner_px = surfaces_px[0]
    radial_px = inner_px - segment.origin_um[:, None] / pixel_um
    directions = normalize_vectors(radial_px)
    radii_px = np.linalg.norm(radial_px, axis=-1).mean(1)

    # The same wall around a narrower lumen is thicker.
    wide_thickness_px = np.median(np.linalg.norm(surfaces_px[-1] - inner_px, axis=-1)[is_wide])
    thickness_px = wide_thickness_px * np.median(radii_px[is_wide]) / radii_px
    outer_px = inner_px + directions * thickness_px[:, None, None]

    def sample_intensity(starts_px: Floats, offsets_px: Floats) -> Floats:
        intensities = volume.sample_along_rays(starts_px, directions, offsets_px).mean(-1).numpy()
        return np.percentile(intensities, parameters.circumference_percentile, axis=1)

    wall_intensity = sample_intensity((inner_px + outer_px) / 2, np.zeros(1))
    band_offsets_px = np.linspace(0, parameters.tie_width_radii, parameters.tie_sample_count) * radii_px.mean()
    band_intensity = sample_intensity(outer_px, parameters.tie_gap_px + band_offsets_px)

    # The background is local, because a tie differs from the sections beside it, while loose tissue thickens gradually.
    pitch_px = np.linalg.norm(np.diff(segment.origin_um, axis=0), axis=1).mean() / pixel_um
    window_size = 1 + int(parameters.background_window_radii * radii_px.mean() / pitch_px)
    background = np.maximum(np.median(band_intensity[is_wide]), minimum_filter1d(band_intensity, window_size))
    min_wall_intensity = np.percentile(wall_intensity[is_wide], parameters.wall_intensity_percentile)
    wall_contrast = np.maximum(min_wall_intensity, wall_intensity) - background
    noise_threshold = parameters.min_tie_z_score * band_intensity[is_wide].std()
    return band_intensity - background > np.maximum(parameters.min_tie_contrast * wall_contrast, noise_threshold)
