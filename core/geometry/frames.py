"""The coordinate frames of a vessel's sections."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.utils.arrays import Floats, Ints, Points


def normalize_vectors(vectors: Floats) -> Floats:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)


def rotate_vectors(vectors: Floats, start: Floats, end: Floats) -> Floats:
    """Apply the minimal rotation from the unit vector `start` to the unit vector `end` to the (..., 3) `vectors`.

    `vectors` must be perpendicular to `start`, and `end` must not be opposite to `start`.
    """
    return vectors - (vectors @ end)[..., None] * (start + end) / (1 + start @ end)


@dataclass(frozen=True)
class SectionFrames:
    """A sequence of planes in the stack, each with a 2D coordinate system. All lengths have the unit of `origin`."""

    origin: Floats
    """(section, 3) as z, y, x."""
    axes: Floats
    """(section, 2, 3): the orthonormal directions of each section's real and imaginary coordinate."""

    @classmethod
    def from_image_planes(cls, axis: int, positions: Floats) -> Self:
        """Return the frames of the image planes at `positions` along `axis`. Their coordinates are column and row."""
        normal, row_direction, column_direction = np.eye(3)[[axis, *np.delete(range(3), axis)]]
        return cls(np.outer(positions, normal), np.tile([column_direction, row_direction], (len(positions), 1, 1)))

    @classmethod
    def from_tangents(cls, origin: Floats, tangents: Floats) -> Self:
        """Return rotation-minimizing frames at the (section, 3) `origin`, perpendicular to the unit `tangents`."""
        section_count = len(origin)
        middle = section_count // 2
        axes = np.empty((section_count, 2, 3))
        # The middle section takes its axes from the image plane whose normal is closest to its tangent.
        image_plane = cls.from_image_planes(int(abs(tangents[middle]).argmax()), np.zeros(1))
        image_normal = image_plane.normal[0] * np.sign(image_plane.normal[0] @ tangents[middle])
        axes[middle] = rotate_vectors(image_plane.axes[0], image_normal, tangents[middle])
        for index in range(middle + 1, section_count):
            axes[index] = rotate_vectors(axes[index - 1], tangents[index - 1], tangents[index])
        for index in reversed(range(middle)):
            axes[index] = rotate_vectors(axes[index + 1], tangents[index + 1], tangents[index])
        return cls(origin, axes)

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, indices: slice | Ints | list[int]) -> Self:
        return type(self)(self.origin[indices], self.axes[indices])

    @cached_property
    def normal(self) -> Floats:
        """(section, 3): the cross product of `axes`. It may point towards the next section or the previous one."""
        return np.cross(self.axes[:, 0], self.axes[:, 1])

    @property
    def pitch(self) -> float:
        """The mean distance between adjacent origins, or 0 for a single section."""
        return float(np.linalg.norm(np.diff(self.origin, axis=0), axis=1).sum()) / max(len(self) - 1, 1)

    def to_stack_vectors(self, vectors: Points) -> Floats:
        """Convert (section, ...) in-plane `vectors` to (section, ..., 3) stack vectors."""
        components = np.stack([vectors.real, vectors.imag], -1).reshape(len(self), -1, 2)
        return (components @ self.axes).reshape(*vectors.shape, 3)

    def to_stack_coordinates(self, points: Points) -> Floats:
        """Convert (section, ...) in-plane `points` to (section, ..., 3) stack coordinates."""
        coordinates = self.to_stack_vectors(points).reshape(len(self), -1, 3) + self.origin[:, None]
        return coordinates.reshape(*points.shape, 3)

    def locate(self, points: Floats, initial_indices: Ints, *, iteration_count: int) -> tuple[Floats, Points]:
        """Return the fractional section index and the in-plane coordinates of each of the (point, 3) `points`.

        The search starts at the sections `initial_indices`, and projects onto the nearest section `iteration_count`
        times. It needs at least two sections. An index is out of range for a point beyond the first or last section.
        """
        sections_per_length = np.sign(self.normal[0] @ (self.origin[1] - self.origin[0])) / self.pitch
        fractional_indices: Floats = initial_indices.astype(float)
        for _ in range(iteration_count):
            nearest_indices = np.rint(fractional_indices).astype(int).clip(0, len(self) - 1)
            plane_points, heights = self[nearest_indices].project(points)
            fractional_indices = nearest_indices + heights * sections_per_length
        return fractional_indices, plane_points

    def project(self, points: Floats) -> tuple[Points, Floats]:
        """Return the in-plane coordinates of the (section, ..., 3) `points`, and their heights along `normal`."""
        offsets = points.reshape(len(self), -1, 3) - self.origin[:, None]
        basis = np.concatenate([self.axes, self.normal[:, None]], 1)
        components = (offsets @ basis.mT).reshape(points.shape)
        return components[..., 0] + 1j * components[..., 1], components[..., 2]
