"""Preparing the volumes that the border solvers read: their polarity, and the diffusion of the part that is needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.imaging.diffusion import DIFFUSION_RADIUS_PX, diffuse_volume, estimate_contrast
from core.imaging.search_rays import STATE_COUNT, SearchRays
from core.imaging.volume import VolumeView
from core.segmentation.borders.fine_pass import InputVolume
from core.segmentation.detection.track import Track
from core.utils.arrays import Floats
from core.utils.progress import Progress, ignore_progress


@dataclass(frozen=True)
class InputParameters:
    """How the volumes are prepared for the border solver."""

    diffusion_margin_radii: float = 0.5
    """The diffused region extends this many vessel radii beyond the track's outer border."""
    diffusion_margin_px: float = 20
    """And this much further."""
    lookahead_px: float = 16
    """A block of `LazyDiffusion` extends this far along the vessel, to either side of the rays that need it."""
    block_margin_px: float = 4
    """And this far in every direction, because the rays move with the border."""
    profile_extent: float = 1.1
    """The radial intensity profile runs from the center to this multiple of the outer radius."""
    profile_sample_count: int = 34
    lumen_sample_count: int = 8
    """This many samples at the start of the profile stand for the lumen."""


_PARAMETERS = InputParameters()


def create_inputs(volumes: Sequence[VolumeView], track: Track) -> list[InputVolume]:
    """Pair each of `volumes` with its polarity along `track`. The last one has that of `track`."""
    inputs = [InputVolume(volume, _has_bright_lumen(volume, track)) for volume in volumes[:-1]]
    return [*inputs, InputVolume(volumes[-1], track.has_bright_lumen)]


def estimate_contrasts(inputs: Sequence[InputVolume], track: Track) -> list[float]:
    """Return the contrast of each of `inputs` around the whole vessel's `track`.

    With these, a part of the vessel is diffused as it is in the search, even if it is dimmer than the rest.
    """
    bounds_zyx = _compute_track_bounds(track)
    return [estimate_contrast(_crop_box(volume, bounds_zyx)) for volume, _ in inputs]


def diffuse_around_track(
    inputs: Sequence[InputVolume], contrasts: Sequence[float], track: Track, progress: Progress
) -> list[InputVolume]:
    """Crop each of `inputs` to the surroundings of `track`, and diffuse it with its entry of `contrasts`."""
    return _diffuse_box(inputs, contrasts, _compute_track_bounds(track), progress)


class LazyDiffusion:
    """Diffuses `inputs` in blocks on demand, since a point constraint reads few sections and cannot predict which."""

    def __init__(self, inputs: Sequence[InputVolume], contrasts: Sequence[float]) -> None:
        self._inputs = inputs
        self._contrasts = contrasts
        self._blocks: list[tuple[Floats, list[InputVolume]]] = []

    def get_inputs(self, rays: SearchRays) -> list[InputVolume]:
        """Return diffused crops of the inputs that contain every state of `rays`."""
        end_states = np.array([[0.0], [STATE_COUNT - 1]])
        points_zyx = rays.frames.to_stack_coordinates(rays.get_points(end_states)).reshape(-1, 3)
        for (min_corner, max_corner), inputs in self._blocks:
            if ((points_zyx >= min_corner) & (points_zyx <= max_corner)).all():
                return inputs
        lookahead_zyx = _PARAMETERS.lookahead_px * rays.frames.normal[len(rays.frames) // 2]
        swept_points_zyx = np.concatenate([points_zyx - lookahead_zyx, points_zyx + lookahead_zyx])
        bounds_zyx = _compute_bounds(swept_points_zyx, _PARAMETERS.block_margin_px)
        inputs = _diffuse_box(self._inputs, self._contrasts, bounds_zyx, ignore_progress)
        self._blocks.append((bounds_zyx, inputs))
        return inputs


def _compute_bounds(points_zyx: Floats, margin_px: float) -> Floats:
    """Return the (2, 3) corners of the box that extends `margin_px` beyond the (point, 3) `points_zyx`."""
    return np.stack([points_zyx.min(0) - margin_px, points_zyx.max(0) + margin_px])


def _compute_track_bounds(track: Track) -> Floats:
    outer_points_zyx = track.frames.to_stack_coordinates(track.borders[:, 1]).reshape(-1, 3)
    margin_px = _PARAMETERS.diffusion_margin_radii * track.radius_px + _PARAMETERS.diffusion_margin_px
    return _compute_bounds(outer_points_zyx, margin_px)


def _crop_box(volume: VolumeView, bounds_zyx: Floats) -> VolumeView:
    """Crop `volume` so that diffusion has no edge effects in the box with the (2, 3) corners `bounds_zyx`."""
    min_corner_px, max_corner_px = bounds_zyx[:, volume.axis_order]
    return volume.crop(min_corner_px - DIFFUSION_RADIUS_PX, max_corner_px + DIFFUSION_RADIUS_PX)


def _diffuse_box(
    inputs: Sequence[InputVolume], contrasts: Sequence[float], bounds_zyx: Floats, progress: Progress
) -> list[InputVolume]:
    diffused_inputs = []
    for (volume, has_bright_lumen), contrast in zip(inputs, contrasts, strict=True):
        diffused = diffuse_volume(_crop_box(volume, bounds_zyx), progress, contrast=contrast)
        diffused_inputs.append(InputVolume(diffused, has_bright_lumen))
    return diffused_inputs


def _has_bright_lumen(volume: VolumeView, track: Track) -> bool:
    """Return whether the dye in `volume` fills the lumen rather than a layer of the wall."""
    fractions = np.linspace(0, _PARAMETERS.profile_extent, _PARAMETERS.profile_sample_count)
    profile = track.sample_radial_profiles(volume, fractions).mean((0, 1))
    lumen_level = profile[: _PARAMETERS.lumen_sample_count].mean()
    return bool(lumen_level > (profile.min() + profile.max()) / 2)
