"""Tubes whose measurements are known exactly. They lie flat, as a vessel on a slide does, and run along x."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from core.domain.segment import BORDER_POINT_COUNT, VesselSegment
from core.domain.stack import Stack
from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.utils.arrays import Floats, Points

_PIXEL_UM = 1
_STACK_MARGIN_PX = 14
_BOUNDS_SECTION_COUNT = 65
_PERIMETER_POINT_COUNT = 20_000
_RENDERING_POINT_COUNT = 2000
_LATERAL_BLUR_PX = 0.8
_BACKGROUND_LEVEL = 0.04


@dataclass(frozen=True)
class AnalyticTube:
    """A tube with an elliptical lumen and a wall of constant thickness. A pixel is 1 µm."""

    radius_px: float = 24
    """The radius of a circle with the lumen's area."""
    wall_px: float = 5
    length_px: float = 120
    aspect_ratio: float = 1
    """The lumen's width over its height, at the same area."""
    tilt_deg: float = 0
    """The angle between the tube and the image plane."""
    bend_radius_px: float = np.inf
    """The radius of a bend within the image plane."""

    def get_border(self, offset_px: float, point_count: int = BORDER_POINT_COUNT) -> Points:
        """Return (point,): the curve that lies `offset_px` outside the lumen's border, centered on the origin."""
        circle = contours.make_unit_circle(point_count)
        half_width, half_height = self._semi_axes_px
        normals = half_height * circle.real + 1j * half_width * circle.imag
        return half_width * circle.real + 1j * half_height * circle.imag + offset_px * normals / abs(normals)

    def compute_true_measurements(self) -> dict[str, float]:
        """Return the exact measurements of a section by column name, from Steiner's formula for parallel curves."""
        half_width, half_height = self._semi_axes_px
        perimeter = float(abs(np.diff(self.get_border(0, _PERIMETER_POINT_COUNT), append=half_width)).sum())
        lumen_area = np.pi * self.radius_px**2
        wall_area = perimeter * self.wall_px + np.pi * self.wall_px**2
        measurements = {"lumen_area_um2": lumen_area, "wall_area_um2": wall_area, "wall_thickness_um": self.wall_px}
        for border, area, offset_px in (("inner", lumen_area, 0), ("outer", lumen_area + wall_area, self.wall_px)):
            width = 2 * (half_width + offset_px)
            measurements[f"{border}_diameter_um"] = 2 * np.sqrt(area / np.pi)
            measurements[f"{border}_min_diameter_um"] = 2 * (half_height + offset_px)
            measurements[f"{border}_max_diameter_um"] = width
            measurements[f"{border}_width_um"] = width
        return measurements

    def create_segment(self, pitch_px: float = 1) -> VesselSegment:
        """Return the true borders, in the coordinates of `render_stack`. Each section represents `pitch_px`."""
        positions_px = np.arange(pitch_px / 2, self.length_px, pitch_px) - self.length_px / 2
        borders = np.tile([self.get_border(0), self.get_border(self.wall_px)], (len(positions_px), 1, 1))
        centered_frames = self._create_frames(positions_px)
        lower_corner, _ = self._stack_bounds_px
        frames = SectionFrames(centered_frames.origin - lower_corner, centered_frames.axes)
        confidence = np.ones(borders.shape)
        status = np.zeros(borders.shape, int)
        return VesselSegment.from_px(frames, borders, confidence, status, _PIXEL_UM, None)

    def render_stack(self, z_step_px: int, blur_z_px: float, *, photon_count: float = 30, seed: int = 0) -> Stack:
        """Return an image of a bright wall with Poisson noise.

        `blur_z_px` is the standard deviation of the axial blur, and `photon_count` is the mean count in a wall voxel.
        """
        distance_px = self._compute_signed_distance()
        dye = (distance_px + 0.5).clip(0, 1) - (distance_px - self.wall_px + 0.5).clip(0, 1)
        blur_px = (blur_z_px, _LATERAL_BLUR_PX, _LATERAL_BLUR_PX)
        intensity = gaussian_filter(dye, blur_px, mode="nearest")[::z_step_px]
        image = np.random.default_rng(seed).poisson(photon_count * (intensity + _BACKGROUND_LEVEL)).astype(np.uint16)
        return Stack(image[None], (z_step_px, 1.0, 1.0), "Analytic tube")

    def _compute_signed_distance(self) -> Floats:
        """Return (z, y, x): the distance outside the lumen's border, in pixels. It is infinite far from the wall."""
        z, y, x = np.ix_(*map(np.arange, *self._stack_bounds_px, strict=True))
        cosine = np.cos(np.radians(self.tilt_deg))
        sine = np.sin(np.radians(self.tilt_deg))
        axial = x * cosine + z * sine
        vertical = z * cosine - x * sine
        lateral = y if np.isinf(self.bend_radius_px) else self.bend_radius_px - np.hypot(axial, self.bend_radius_px - y)
        section_points = np.stack(np.broadcast_arrays(lateral, vertical), -1)

        border = self.get_border(0, _RENDERING_POINT_COUNT)
        tree = KDTree(np.c_[border.real, border.imag])
        distance_px, nearest_index = tree.query(section_points, distance_upper_bound=self.wall_px + 1)
        # Beyond the upper bound, the index is len(border).
        border_radius_px = abs(border)[nearest_index % len(border)]
        distance_px *= np.sign(np.linalg.norm(section_points, axis=-1) - border_radius_px + 1e-9)
        return distance_px

    def _create_frames(self, positions_px: Floats) -> SectionFrames:
        """Return the frames at (section,) arc lengths from the tube's middle, which is the origin."""
        bend_rad = positions_px / self.bend_radius_px
        tilt_rad = np.radians(self.tilt_deg)
        vertical = np.array([np.cos(tilt_rad), 0, -np.sin(tilt_rad)])
        lateral = np.array([0.0, 1.0, 0.0])
        tangent = np.array([np.sin(tilt_rad), 0, np.cos(tilt_rad)])
        chord_px = positions_px * np.sinc(bend_rad / (2 * np.pi))
        origin = np.outer(chord_px * np.cos(bend_rad / 2), tangent) + np.outer(chord_px * np.sin(bend_rad / 2), lateral)
        first_axis = np.outer(np.cos(bend_rad), lateral) - np.outer(np.sin(bend_rad), tangent)
        second_axis = np.zeros_like(first_axis) + vertical
        return SectionFrames(origin, np.stack([first_axis, second_axis], 1))

    @property
    def _semi_axes_px(self) -> Floats:
        """The lumen's half width and half height."""
        return self.radius_px * self.aspect_ratio ** np.array([0.5, -0.5])

    @cached_property
    def _stack_bounds_px(self) -> tuple[Floats, Floats]:
        """The lower and the upper (z, y, x) corner of the stack, relative to the tube's middle."""
        frames = self._create_frames(np.linspace(-0.5, 0.5, _BOUNDS_SECTION_COUNT) * self.length_px)
        outer_borders = np.tile(self.get_border(self.wall_px), (_BOUNDS_SECTION_COUNT, 1))
        points = frames.to_stack_coordinates(outer_borders).reshape(-1, 3)
        return np.floor(points.min(0)) - _STACK_MARGIN_PX, points.max(0) + _STACK_MARGIN_PX


SHAPES = {
    "straight": AnalyticTube(),
    "tilted 45°": AnalyticTube(tilt_deg=45),
    "curved": AnalyticTube(bend_radius_px=90),
    "elliptical": AnalyticTube(aspect_ratio=1.6),
}
