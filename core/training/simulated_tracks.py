"""Tracks from a phantom's ground truth, with the errors of the detector's. They exercise `BorderSolver` alone."""

from dataclasses import dataclass

import numpy as np

from core.geometry import contours
from core.geometry.frames import SectionFrames, normalize_vectors
from core.imaging.volume import VolumeView
from core.segmentation.detection.track import Track
from core.synthetic.phantom import Phantom
from core.synthetic.sampling import Bounds, sample_angle


@dataclass(frozen=True, kw_only=True)
class TrackErrorParameters:
    """The distributions of a track's errors. A scale is a factor of the lumen's radius."""

    section_spacing_radii: float = 0.4
    """The distance between the track's sections."""
    min_relative_visibility: float = 0.6
    """A section is omitted if less of its wall lies in the stack than this, relative to the best section."""
    point_count: int = 32
    """The number of points on each border."""
    rounding: Bounds = (0, 0.6)
    """The fraction of the way to a circle by which the track is rounder than the lumen."""
    log_scale_std: float = 0.06
    """The standard deviation of the logarithm of the scale of the whole track."""
    shift_std_radii: float = 0.06
    """The standard deviation of each component of its lateral shift."""
    sector_log_scale: Bounds = (-0.3, 0.3)
    """The logarithm of the scale at the center of one sector, in one interval of the vessel."""
    sector_width_rad: float = 0.5
    """The standard deviation of that sector's angular profile."""
    sector_length_radii: float = 1.5
    """The standard deviation of its profile along the vessel."""
    thickness_scale: Bounds = (0.5, 1.4)
    """The track's constant thickness over the true median."""


DEFAULT_TRACK_ERROR_PARAMETERS = TrackErrorParameters()


def get_phantom_volume(phantom: Phantom) -> VolumeView:
    """Return the image of `phantom`, viewed along the axis that it was rendered along."""
    return VolumeView(phantom.image, phantom.parameters.axis, phantom.spacing_px)


def sample_track(
    phantom: Phantom, rng: np.random.Generator, parameters: TrackErrorParameters = DEFAULT_TRACK_ERROR_PARAMETERS
) -> Track:
    """Return an inexact track along the part of the vessel of `phantom` that lies in its stack."""
    tube = phantom.tube
    pose = phantom.pose
    radius_px = float(np.median(tube.radii[0]))
    true_points_px = pose.to_stack(tube.positions_px[:, None], tube.get_borders()[:, 0])
    visible_fractions = phantom.contains(true_points_px).mean(1)
    indices = np.flatnonzero(visible_fractions >= parameters.min_relative_visibility * visible_fractions.max())
    length_px = np.ptp(tube.positions_px[indices])
    section_count = min(len(indices), 2 + int(length_px / parameters.section_spacing_radii / radius_px))
    indices = indices[np.linspace(0, len(indices) - 1, section_count).round().astype(int)]
    positions_px = tube.positions_px[indices, None]

    radii_px = tube.radii[0, indices]
    radii_px = radii_px * (radii_px.mean(1, keepdims=True) / radii_px) ** rng.uniform(*parameters.rounding)
    angular_weights = np.exp((np.cos(tube.angles - sample_angle(rng)) - 1) / parameters.sector_width_rad**2)
    axial_distances = (positions_px - rng.choice(positions_px)) / radius_px / parameters.sector_length_radii
    sector_weights = angular_weights * np.exp(-0.5 * axial_distances**2)
    radii_px *= np.exp(sector_weights * rng.uniform(*parameters.sector_log_scale))
    radii_px *= np.exp(rng.normal(0, parameters.log_scale_std))
    shift = complex(*rng.normal(0, parameters.shift_std_radii, 2))
    centers = tube.centers[indices, None] + shift * radii_px.mean(1, keepdims=True)
    inner_points_px = pose.to_stack(positions_px, centers + radii_px * np.exp(1j * tube.angles))

    origins = pose.to_stack(positions_px, centers)[:, 0]
    tangents = pose.to_stack(positions_px + 1, centers)[:, 0] - origins
    frames = SectionFrames.from_tangents(origins, normalize_vectors(tangents))
    inner, _ = frames.project(inner_points_px)
    inner = inner if contours.compute_area(inner).mean() > 0 else inner[:, ::-1]
    inner = contours.resample_contour(inner, parameters.point_count)
    thickness_px = np.median(np.diff(tube.radii, axis=0)) * rng.uniform(*parameters.thickness_scale)
    borders = np.stack([inner, inner + thickness_px * contours.compute_normals(inner)], 1)
    return Track(frames, borders, None, has_bright_lumen=phantom.parameters.wall_level is not None)
