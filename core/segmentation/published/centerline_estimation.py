"""Estimating the centerline that the papers take as given."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.domain.settings import Settings
from core.imaging.volume import VolumeView
from core.segmentation.detection.detector_loading import load_detector
from core.segmentation.detection.locator import VesselLocator, create_no_vessel_error, get_search_axes, get_seed_px
from core.segmentation.detection.track import Track
from core.segmentation.published.axial_centerline import AxialCenterline
from core.utils.arrays import Floats
from core.utils.errors import NoVesselError
from core.utils.progress import Progress


@dataclass(frozen=True)
class RadialProfileParameters:
    """How a straight vessel is detected in the radial intensity profile around a seed."""

    angle_count: int = 64
    """The profile is the median over this many directions."""
    length_fraction: float = 0.7
    """The length of the profile, as a fraction of the plane's shorter side."""
    min_length_px: int = 8
    """An axis whose profile would be shorter is skipped."""
    sigma_px: float = 1.5
    """The smoothing of the profile."""
    min_radius_px: int = 3
    """The few pixels nearer to the center are noisy, and are ignored."""
    min_contrast: float = 0.75
    """The range of the profile, in standard deviations of the image, up to which there is no vessel."""
    wall_range_radii: tuple[float, float] = (0.8, 1.4)
    """The part of the profile that stands for the wall. The inner half of the radius stands for the lumen."""
    min_dark_wall_contrast: float = 0.3
    """A dark wall is darker than the lumen by this many standard deviations. The margin is needed because a thin
    bright wall hardly raises the mean over `wall_range_radii`."""


_DEFAULT_PARAMETERS = RadialProfileParameters()


def estimate_axial_centerline(
    volume: VolumeView,
    pixel_um: float,
    settings: Settings,
    progress: Progress,
    path_px: Floats,
    parameters: RadialProfileParameters = _DEFAULT_PARAMETERS,
) -> AxialCenterline:
    """Return the centerline of the vessel that `settings` or the (point, 3) `path_px` selects.

    The papers assume a centered vessel, so the bundled detector follows it where it can. The fallback is a straight
    line through the seed. That is preferred for an open border, and for a dark wall, as other tissue is often as dark.
    """
    straight_centerline = None
    if settings.seed_zyx and not len(path_px):
        straight_centerline = _fit_straight_centerline(volume, pixel_um, settings, parameters)
    if straight_centerline and (settings.arc_deg or not straight_centerline.has_bright_wall):
        return straight_centerline
    with suppress(NoVesselError):
        locator = VesselLocator(load_detector(), volume, settings, progress, allows_steering=False)
        vessel = locator.locate_along_path(path_px) if len(path_px) else locator.locate_vessel()
        if vessel:
            track = vessel.track
            start_px = get_seed_px(volume, settings) or track.centers[len(track.centers) // 2]
            axis = track.nearest_axis
            return _convert_track(track, replace(volume, axis=axis), pixel_um, start_px[axis])
    if not straight_centerline:
        raise create_no_vessel_error(settings)
    return straight_centerline


def _fit_straight_centerline(
    volume: VolumeView, pixel_um: float, settings: Settings, parameters: RadialProfileParameters
) -> AxialCenterline | None:
    """Take the seed as the center of a straight vessel, as the papers do. This needs no network.

    The axis is the one whose radial profile has the most contrast, and the radius is that of its strongest edge.
    """
    seed_px = get_seed_px(volume, settings)
    assert seed_px
    first_deg, last_deg = settings.arc_deg or (0, 360)
    directions = np.exp(1j * np.radians(np.linspace(first_deg, last_deg, parameters.angle_count, endpoint=False)))
    extent_px = np.multiply(volume.image.shape, volume.spacing_zyx)
    best_centerline = None
    best_contrast = parameters.min_contrast
    for axis in get_search_axes(settings):
        profile_length_px = int(np.delete(extent_px, axis).min() * parameters.length_fraction)
        if profile_length_px < parameters.min_length_px:
            continue
        oriented_volume = replace(volume, axis=axis)
        seed_plane = oriented_volume.find_nearest_plane(seed_px[axis])
        row_px, column_px = np.delete(seed_px, axis)
        center = complex(column_px, row_px)
        polar_image = oriented_volume.sample_plane(
            seed_plane, center + np.arange(profile_length_px)[:, None] * directions
        )
        contrast, radius_px, has_bright_wall = _analyze_radial_profile(polar_image, parameters)
        if contrast > best_contrast:
            best_contrast = contrast
            plane_count = len(oriented_volume)
            best_centerline = AxialCenterline(
                oriented_volume,
                pixel_um,
                plane_indices=np.arange(plane_count),
                centers=np.full(plane_count, center),
                radii_px=np.full(plane_count, float(radius_px)),
                start_section=seed_plane,
                has_bright_wall=has_bright_wall,
            )
    return best_centerline


def _analyze_radial_profile(polar_image: Floats, parameters: RadialProfileParameters) -> tuple[float, int, bool]:
    """Return the contrast of a (radius, angle) image, its wall's radius in px, and whether that wall is bright."""
    profile = np.median(polar_image, 1)
    image_sd = polar_image.std()
    smoothed = gaussian_filter1d(profile, parameters.sigma_px)[parameters.min_radius_px :]
    contrast = np.ptp(smoothed) / max(float(image_sd), np.finfo(np.float32).tiny)

    gradient = gaussian_filter1d(profile, parameters.sigma_px, order=1)[parameters.min_radius_px :]
    radius_px = parameters.min_radius_px + int(abs(gradient).argmax())
    wall_start_px, wall_end_px = (int(ratio * radius_px) for ratio in parameters.wall_range_radii)
    lumen_intensity = profile[: radius_px // 2 + 1].mean()
    wall_intensity = profile[wall_start_px : wall_end_px + 1].mean()
    has_bright_wall = lumen_intensity - wall_intensity < parameters.min_dark_wall_contrast * image_sd
    return contrast, radius_px, bool(has_bright_wall)


def _convert_track(track: Track, volume: VolumeView, pixel_um: float, start_position_px: float) -> AxialCenterline:
    """Interpolate the centers and the radii of `track` to the planes of `volume`."""
    plane_indices = track.get_plane_indices(volume)
    plane_positions_px = volume.positions[plane_indices]
    track_positions_px, rows_px, columns_px = track.centers.T[volume.axis_order]
    return AxialCenterline(
        volume,
        pixel_um,
        plane_indices,
        centers=np.interp(plane_positions_px, track_positions_px, columns_px + 1j * rows_px),
        radii_px=np.interp(plane_positions_px, track_positions_px, track.radii_px),
        start_section=int(abs(plane_positions_px - start_position_px).argmin()),
        has_bright_wall=not track.has_bright_lumen,
    )
