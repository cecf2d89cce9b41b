"""Whether a detected lumen is brighter than its wall. The emission network reads such an image negated."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from core.geometry import contours
from core.imaging.volume import VolumeView
from core.segmentation.borders.solver import BorderSolver
from core.segmentation.detection.track import Track
from core.utils.arrays import subsample_uniformly
from core.utils.parallel import map_parallel


@dataclass(frozen=True, kw_only=True)
class PolarityParameters:
    """The radial profile is the mean over the vessel. Its positions are fractions of the outer border's radius."""

    profile_extent: float = 1.4
    profile_sample_count: int = 43
    lumen_extent: float = 0.75
    """The lumen's level is the profile's minimum within this fraction of the inner radius. A clot does not raise it."""
    rim_contrast_range: tuple[float, float] = (0.06, 0.45)
    """The profile's peak above that level, relative to its range. The lumen is bright below these, and dark above."""
    section_count: int = 5
    """In between, it is a stained wall around a dyed lumen, or the rim of a filled one. The emission network then fits
    this many sections both ways."""
    rim_half_width: float = 0.12
    """The initial borders of the stained wall lie this fraction of the peak's radius to either side of it."""
    filled_weight: float = 0.9
    """The factor of a filled lumen's score. Its one edge also shows around a stained wall, so it fits both."""


DEFAULT_POLARITY_PARAMETERS = PolarityParameters()


def choose_polarity(
    track: Track,
    volume: VolumeView,
    create_solver: Callable[[Track], BorderSolver],
    parameters: PolarityParameters = DEFAULT_POLARITY_PARAMETERS,
) -> Track:
    """Return `track` with the `has_bright_lumen` that `volume` shows."""
    rim_contrast, rim_fraction = _measure_rim(track, volume, parameters)
    low, high = parameters.rim_contrast_range
    if not low < rim_contrast < high:
        return replace(track, has_bright_lumen=rim_contrast <= low)

    def compute_score(candidate: Track) -> float:
        solver = create_solver(candidate)
        sections = subsample_uniformly(list(range(len(track.frames))), parameters.section_count)
        fits = [solver.fit_section(candidate.select_sections([section])) for section in sections]
        return sum(fit.evidence * fit.sharpness for fit in fits)

    # The detector may have counted the wall as lumen, so the guide of a stained wall is centered on the peak.
    centers = contours.compute_centroid(track.borders.mean(1))[:, None, None]
    half_width = parameters.rim_half_width
    rim_borders = centers + (track.borders[:, 1:] - centers) * rim_fraction * np.array(
        [[1 - half_width], [1 + half_width]]
    )
    stained = replace(track, borders=rim_borders, has_bright_lumen=False)
    filled = replace(track, has_bright_lumen=True)
    stained_score, filled_score = map_parallel(compute_score, [stained, filled])
    return stained if stained_score > parameters.filled_weight * filled_score else filled


def _measure_rim(track: Track, volume: VolumeView, parameters: PolarityParameters) -> tuple[float, float]:
    """Return the relative height of the radial profile's peak outside the lumen, and its position."""
    track = track.select_sections(slice(None, None, 1 + len(track.frames) // parameters.profile_sample_count))
    fractions = np.linspace(0, parameters.profile_extent, parameters.profile_sample_count)
    profile = track.sample_radial_profiles(volume, fractions).double().mean((0, 1)).numpy()
    inner_radius_px, outer_radius_px = np.median(contours.compute_equal_area_radius(track.borders), axis=0)
    is_lumen = fractions <= parameters.lumen_extent * inner_radius_px / outer_radius_px
    lumen_end = profile[is_lumen].argmin()
    peak = lumen_end + profile[lumen_end:].argmax()
    contrast = (profile[peak] - profile[lumen_end]) / max(np.ptp(profile), np.finfo(float).tiny)
    return float(contrast), float(fractions[peak])
