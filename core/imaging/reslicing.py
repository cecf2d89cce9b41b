"""2D images resampled through a segment, for display and editing. This module must not import torch.

A point in a reslice is complex: the real part runs along its columns, and the imaginary part along its rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import override

import numpy as np

from core.domain.segment import VesselSegment
from core.utils.arrays import Floats, Ints, Pixels, Points, Triple

_HALF_EXTENT_RADII = 1.3
_LONGITUDINAL_ROW_COUNT = 200
_MAX_LONGITUDINAL_COLUMN_COUNT = 1000
_MAX_BORDER_DEVIATION_RAD = 0.15
"""A longitudinal reslice shows a border where it has a point within this angle of the reslice's plane."""


def interpolate_volume(image: Pixels, voxel_coordinates: Floats, order: int = 1) -> Floats:
    """Return float32 samples of the (z, y, x) `image` at the (..., 3) `voxel_coordinates`, and NaN outside it.

    `order` is 0 for the nearest voxel, and 1 for trilinear interpolation.

    `scipy.ndimage.map_coordinates` is not used: it takes about twice as long for a reslice of a 512³ image, rejects
    float16, and rounds differently, which would change exported wall maps and straightened stacks. `VolumeView` is
    not used because it imports torch. `image` should be C-contiguous, since any other is copied on every call.
    """
    flat_image = image.reshape(-1)
    flat_indices = np.zeros(voxel_coordinates.shape[:-1], int)
    outside_mask = np.zeros(flat_indices.shape, bool)
    strides_and_weights = []
    for axis, size in enumerate(image.shape):
        stride = prod(image.shape[axis + 1 :])
        coordinates = voxel_coordinates[..., axis].astype(np.float32)
        outside_mask |= abs(coordinates - (size - 1) / 2) > size / 2
        coordinates.clip(0, size - 1, out=coordinates)
        if order and size > 1:
            indices = np.minimum(np.floor(coordinates), size - 2)
            strides_and_weights.append((stride, coordinates - indices))
        else:
            indices = np.rint(coordinates)
        flat_indices += indices.astype(int) * stride
    values = _interpolate_axes(flat_image, flat_indices, strides_and_weights)
    return np.where(outside_mask, np.float32(np.nan), values)


def _interpolate_axes(flat_image: Pixels, flat_indices: Ints, strides_and_weights: list[tuple[int, Floats]]) -> Floats:
    """Interpolate linearly along each axis in turn, from `flat_indices` towards the voxels one stride further."""
    if not strides_and_weights:
        return flat_image.take(flat_indices).astype(np.float32)
    (stride, weights), *remaining_axes = strides_and_weights
    lower_values = _interpolate_axes(flat_image, flat_indices, remaining_axes)
    upper_values = _interpolate_axes(flat_image[stride:], flat_indices, remaining_axes)
    return lower_values + weights * (upper_values - lower_values)


def append_nan_separator(polylines: Points) -> Points:
    """Append a NaN to each of the (..., point) `polylines`, so that they stay disconnected when concatenated."""
    return np.concatenate([polylines, np.full((*polylines.shape[:-1], 1), np.nan)], -1)


@dataclass(frozen=True)
class Reslice(ABC):
    """The pixel grid of a 2D image through `segment`, and its mapping to the stack."""

    segment: VesselSegment
    section: int
    """The index of the current section."""

    @property
    @abstractmethod
    def corners(self) -> tuple[complex, complex]:
        """The outer corners of the first and the last pixel, in reslice coordinates."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""

    @abstractmethod
    def to_stack_coordinates(self, points: Points) -> Floats:
        """Convert (...) `points` in reslice coordinates to (..., 3) stack coordinates in µm."""

    @abstractmethod
    def get_borders(self) -> tuple[Points, Ints]:
        """Return (border, point) NaN-separated polylines in reslice coordinates, and each point's `PointStatus`."""

    @property
    def half_extent_um(self) -> float:
        """The distance from the centerline to the edge of the reslice."""
        return _HALF_EXTENT_RADII * self.segment.max_radius_um

    @cached_property
    def grid(self) -> Points:
        """(row, column): the pixel centers, in reslice coordinates."""
        min_corner, max_corner = self.corners
        extent = max_corner - min_corner
        row_fractions, column_fractions = ((np.arange(count) + 0.5) / count for count in self.shape)
        return min_corner + extent.real * column_fractions + 1j * extent.imag * row_fractions[:, None]

    def sample_image(self, image: Pixels, spacing_um: Triple, order: int = 1) -> Floats:
        """Return the (row, column) reslice of the (z, y, x) `image` with voxels of `spacing_um`, and 0 outside it.

        `order` is 0 for the nearest voxel, and 1 for trilinear interpolation.
        """
        voxel_coordinates = self.to_stack_coordinates(self.grid) / spacing_um
        return np.nan_to_num(interpolate_volume(image, voxel_coordinates, order), copy=False)


class SectionReslice(Reslice):
    """A reslice in the plane of one section."""

    @abstractmethod
    def to_section_coordinates(self, points: Points) -> Points:
        """Convert `points` in reslice coordinates to section coordinates in µm."""

    @abstractmethod
    def project_lines(self, polylines: Points) -> Points:
        """Convert (..., point) `polylines` in section coordinates to NaN-terminated ones in reslice coordinates."""

    def project_borders(self, borders: Points, *, is_closed: bool) -> Points:
        """Apply `project_lines` to (border, point) `borders`. If `is_closed`, each ends with its first point."""
        if is_closed:
            borders = _repeat_first_point(borders)
        return self.project_lines(borders)

    @override
    def to_stack_coordinates(self, points: Points) -> Floats:
        return self.segment.to_stack_coordinates(self.to_section_coordinates(points)[None], self.section)[0]

    @override
    def get_borders(self) -> tuple[Points, Ints]:
        polylines = self.project_borders(self.segment.get_contours(self.section), is_closed=self.segment.is_closed)
        status = self.segment.status[self.section]
        if self.segment.is_closed:
            status = _repeat_first_point(status)
        status = _append_separator_status(status)
        # `project_lines` may return several copies of each border.
        copy_count = polylines.shape[1] // status.shape[1]
        return polylines, np.tile(status, copy_count)


class CrossSectionReslice(SectionReslice):
    """A square around the centerline. Its coordinates are those of the section, in µm."""

    shape = (256, 256)

    @property
    @override
    def corners(self) -> tuple[complex, complex]:
        return -self.half_extent_um * (1 + 1j), self.half_extent_um * (1 + 1j)

    @override
    def to_section_coordinates(self, points: Points) -> Points:
        return points

    @override
    def project_lines(self, polylines: Points) -> Points:
        return append_nan_separator(polylines)


class PolarReslice(SectionReslice):
    """A section in polar coordinates: the angle in degrees + 1j * the radius in µm."""

    shape = (160, 360)

    @property
    @override
    def corners(self) -> tuple[complex, complex]:
        return 0, 360 + 1j * self.half_extent_um

    @override
    def to_section_coordinates(self, points: Points) -> Points:
        angles = np.radians(points.real, dtype=np.float32)
        return points.imag * (np.cos(angles) + 1j * np.sin(angles))

    @override
    def project_lines(self, polylines: Points) -> Points:
        angles_deg = np.degrees(np.unwrap(np.angle(polylines)))
        period = append_nan_separator(angles_deg + 1j * abs(polylines))
        # Three periods cover 0 to 360 degrees, whatever the angle of a polyline's first point.
        return np.concatenate([period - 360, period, period + 360], -1)


@dataclass(frozen=True)
class LongitudinalReslice(Reslice):
    """The straightened segment: the distance along the centerline + 1j * the signed distance from it, in µm."""

    angle_deg: float
    """The direction, in each section, of positive distances from the centerline."""

    @cached_property
    def pitch_um(self) -> float:
        """The width of one section in the reslice. A segment with a single section is `half_extent_um` wide."""
        return self.segment.frames.pitch or self.half_extent_um

    @property
    @override
    def shape(self) -> tuple[int, int]:
        return _LONGITUDINAL_ROW_COUNT, min(len(self.segment), _MAX_LONGITUDINAL_COLUMN_COUNT)

    @property
    @override
    def corners(self) -> tuple[complex, complex]:
        min_corner = -self.pitch_um / 2 - 1j * self.half_extent_um
        return min_corner, min_corner + len(self.segment) * self.pitch_um + 2j * self.half_extent_um

    def find_section(self, distance_um: Floats) -> Ints:
        """Return the index of the section nearest to each `distance_um` along the centerline."""
        return np.rint(distance_um / self.pitch_um).astype(int).clip(0, len(self.segment) - 1)

    @override
    def to_stack_coordinates(self, points: Points) -> Floats:
        section_indices = self.find_section(points.real)
        angle = np.radians(self.angle_deg)
        directions = np.array([np.cos(angle), np.sin(angle)]) @ self.segment.axes
        return self.segment.origin_um[section_indices] + points.imag[..., None] * directions[section_indices]

    @override
    def get_borders(self) -> tuple[Points, Ints]:
        # After this rotation, the reslice's plane contains the real axis of every section.
        rotated_contours = self.segment.get_contours() * np.exp(-1j * np.radians(self.angle_deg))
        cosines = rotated_contours.real / abs(rotated_contours).clip(1e-30)
        distances_um = self.pitch_um * np.arange(len(self.segment))
        polylines = []
        statuses = []
        for side in (1, -1):
            nearest_indices = (side * cosines).argmax(-1, keepdims=True)
            points = np.take_along_axis(rotated_contours, nearest_indices, -1)[..., 0].T
            status = np.take_along_axis(self.segment.status, nearest_indices, -1)[..., 0].T
            # An open border may not cross the plane on this side.
            in_plane_mask = abs(np.angle(side * points)) < _MAX_BORDER_DEVIATION_RAD
            polylines.append(append_nan_separator(np.where(in_plane_mask, distances_um + 1j * points.real, np.nan)))
            statuses.append(_append_separator_status(status))
        return np.hstack(polylines), np.hstack(statuses)


def _repeat_first_point(values: Pixels) -> Pixels:
    """Close (border, point) `values`."""
    return np.hstack([values, values[:, :1]])


def _append_separator_status(status: Ints) -> Ints:
    """Append a 0 to each row of (border, point) `status`, to match `append_nan_separator`."""
    return np.pad(status, ((0, 0), (0, 1)))
