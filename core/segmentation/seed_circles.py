"""Finding a lumen around a seed with the emission network alone.

In a stack of a few planes, the detector has little to go on, and a model that was trained for another kind of image may
not have adapted it. Circles of all sizes around the seed then compete with what it found.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from core.domain.enums import EndReason
from core.geometry import contours
from core.imaging.volume import VolumeView
from core.segmentation.borders.solver import BorderSolver, SectionFit
from core.segmentation.detection.locator import LocatedVessel
from core.segmentation.detection.track import Track
from core.utils.arrays import Floats
from core.utils.parallel import map_parallel


@dataclass(frozen=True, kw_only=True)
class SeedCircleParameters:
    min_radius_px: float = 5
    radius_ratio: float = 1.5
    """The ratio of the radii of successive circles."""
    max_radius_fraction: float = 1 / 3
    """The largest radius, relative to the shorter side of the plane."""
    outer_radii: float = 1.25
    """The initial outer border, relative to the circle."""
    point_count: int = 64
    bright_lumen_weight: float = 0.6
    """Cells and clumps of dye are bright inside too, so the score of a bright lumen is multiplied by this."""
    detected_weight: float = 1.25
    """The factor of the score of the detector's own result."""
    min_evidence: float = 0.55
    """A circle needs this mean probability of a stained wall."""
    min_contrast: float = 0.35
    """And its mean radial profile this range, in standard deviations around the wall."""
    profile_radii: tuple[float, float, int] = (0.3, 1.5, 37)
    """The start, stop and count of that profile's samples, in outer radii."""


DEFAULT_SEED_CIRCLE_PARAMETERS = SeedCircleParameters()


def choose_seeded_vessel(
    detected: LocatedVessel | None,
    create_solver: Callable[[Track], BorderSolver],
    volume: VolumeView,
    seed_px: Floats,
    polarities: Sequence[bool],
    parameters: SeedCircleParameters = DEFAULT_SEED_CIRCLE_PARAMETERS,
) -> LocatedVessel | None:
    """Return `detected` or a circle around the (3,) `seed_px` that fits the wall better, extended through all planes.

    The sections are the planes of `volume`. `polarities` holds the values that `Track.has_bright_lumen` may have.
    """
    circles = list(_iter_circles(volume, seed_px, polarities, parameters))
    candidates = [_select_seed_section(detected.track, seed_px, volume.axis)] if detected else []
    fits = list(map_parallel(lambda track: create_solver(track).fit_section(track), [*candidates, *circles]))

    def compute_score(fit: SectionFit) -> float:
        seed_point, _ = fit.track.frames.project(seed_px[None])
        if not contours.contains_point(fit.track.borders[0, 1], seed_point[0]):
            return 0
        return fit.evidence * fit.sharpness * (parameters.bright_lumen_weight if fit.track.has_bright_lumen else 1)

    min_score = parameters.detected_weight * compute_score(fits.pop(0)) if detected else 0
    for fit in sorted(fits, key=compute_score, reverse=True):
        is_better = compute_score(fit) > min_score and fit.evidence > parameters.min_evidence
        if is_better and _measure_contrast(fit.track, volume, parameters) > parameters.min_contrast:
            return _extend_to_all_planes(fit.track, volume)
    return _extend_to_all_planes(detected.track, volume) if detected else None


def _iter_circles(
    volume: VolumeView, seed_px: Floats, polarities: Sequence[bool], parameters: SeedCircleParameters
) -> Iterator[Track]:
    frames = volume.frames[[volume.find_nearest_plane(seed_px[volume.axis])]]
    center, _ = frames.project(seed_px[None])
    max_radius_px = parameters.max_radius_fraction * (volume.spacing * volume.shape)[1:].min()
    log_radii = np.arange(np.log(parameters.min_radius_px), np.log(max_radius_px), np.log(parameters.radius_ratio))
    unit_borders = np.outer([1, parameters.outer_radii], contours.make_unit_circle(parameters.point_count))
    for radius_px, has_bright_lumen in product(np.exp(log_radii), polarities):
        yield Track(frames, center + radius_px * unit_borders[None], volume.axis, has_bright_lumen)


def _select_seed_section(track: Track, seed_px: Floats, axis: int) -> Track:
    return track.select_sections([int(abs(track.centers[:, axis] - seed_px[axis]).argmin())])


def _measure_contrast(track: Track, volume: VolumeView, parameters: SeedCircleParameters) -> float:
    """Return the range of the mean radial profile of `track`, in standard deviations of the noise."""
    profiles = track.sample_radial_profiles(volume, np.linspace(*parameters.profile_radii))[0].numpy()
    return float(np.ptp(profiles.mean(0)) / max(profiles.std(0).min(), np.finfo(np.float32).tiny))


def _extend_to_all_planes(track: Track, volume: VolumeView) -> LocatedVessel:
    """Give each plane the nearest section of `track`. The border solver follows the wall, and drops what has none."""
    distances_px = abs(volume.positions[:, None] - track.frames.origin[:, volume.axis])
    nearest = track.select_sections(distances_px.argmin(1).tolist())
    borders, _ = volume.frames.project(nearest.frames.to_stack_coordinates(nearest.borders))
    extended = replace(track, frames=volume.frames, borders=borders)
    return LocatedVessel(extended, np.zeros(len(volume), bool), (EndReason.BOUNDARY, EndReason.BOUNDARY), [])
