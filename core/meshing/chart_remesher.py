"""Isotropic remeshing of a surface that a chart maps from 2D uv coordinates to 3D.

Vertices are complex uv coordinates, in which every triangle is counterclockwise and none overlaps another.
Edges are split and flipped, and vertices moved, by their lengths and angles in 3D. Each step processes a set of
edges that share no triangle.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.geometry.contours import compute_cross_product
from core.utils.arrays import Bools, Floats, Ints, Points

_MAX_LENGTH_RATIO = 1.45
_MAX_ITERATION_COUNT, _SMOOTHING_ITERATION_COUNT = 60, 3


@dataclass(frozen=True)
class Chart:
    evaluate: Callable[[Points], Floats]
    """Returns (point, 4): x, y, z and the target edge length."""
    period: float | None = None
    """Of the real part, on a closed tube."""
    can_split_boundary: bool = True

    def compute_offset(self, start: Points, end: Points) -> Points:
        offset = end - start
        return offset - self.period * np.rint(offset.real / self.period) if self.period else offset

    def compute_doubled_area(self, first: Points, second: Points, third: Points) -> Floats:
        return compute_cross_product(self.compute_offset(first, second), self.compute_offset(first, third))


def remesh_chart(chart: Chart, uv_coordinates: Points, triangles: Ints) -> tuple[Points, Ints]:
    """Refine a triangulation. Vertices keep their indices, and boundary vertices also their `uv_coordinates`."""
    remesher = _Remesher(chart, uv_coordinates, triangles)
    for _ in range(_MAX_ITERATION_COUNT):
        remesher.flip_edges()
        if not remesher.split_edges():
            break
        remesher.flip_edges()
        remesher.smooth_vertices()
    for _ in range(_SMOOTHING_ITERATION_COUNT):
        remesher.smooth_vertices()
        remesher.flip_edges()
    return remesher.uv_coordinates, remesher.triangles


class _Remesher:
    """Side 3t + k of triangle t runs from its corner k to the next."""

    def __init__(self, chart: Chart, uv_coordinates: Points, triangles: Ints) -> None:
        self._chart, self.uv_coordinates, self.triangles = chart, uv_coordinates, triangles.copy()
        self._samples = chart.evaluate(uv_coordinates)
        self._update_twins()

    def _update_twins(self) -> None:
        """Find each side's twin in the adjacent triangle. A boundary side is its own twin."""
        start, end, _ = self._get_all_corners()
        edge_keys = np.minimum(start, end) * len(self.uv_coordinates) + np.maximum(start, end)
        order = edge_keys.argsort()
        pair_indices = np.flatnonzero(np.diff(edge_keys[order]) == 0)
        self._twins = np.arange(len(edge_keys))
        self._twins[order[pair_indices]], self._twins[order[pair_indices + 1]] = (
            order[pair_indices + 1],
            order[pair_indices],
        )

    def _get_all_corners(self) -> tuple[Ints, Ints, Ints]:
        """Return each side's start, its end, and the opposite corner."""
        return self.triangles.ravel(), self.triangles[:, [1, 2, 0]].ravel(), self.triangles[:, [2, 0, 1]].ravel()

    def _get_corners(self, sides: Ints) -> tuple[Ints, Ints, Ints]:
        triangle, corner = np.divmod(sides, 3)
        start, end, opposite = (self.triangles[triangle, (corner + k) % 3] for k in range(3))
        return start, end, opposite

    def _compute_length_ratios(self) -> Floats:
        """Return each side's length divided by its target length."""
        start, end, _ = self._get_all_corners()
        first, last = self._samples.take(start, 0), self._samples.take(end, 0)
        side = (last - first)[:, :3]
        return 2 * np.sqrt(np.einsum("ij,ij->i", side, side)) / (first[:, 3] + last[:, 3])

    def _select_independent_sides(self, sides: Ints, priorities: Floats) -> Ints:
        """Return those of `sides`, one per edge, that have the highest priority in both of their triangles."""
        ranks, max_ranks = priorities.argsort().argsort(), np.full(len(self.triangles), -1)
        side_triangles, twin_triangles = sides // 3, self._twins[sides] // 3
        np.maximum.at(max_ranks, np.append(side_triangles, twin_triangles), np.tile(ranks, 2))
        return sides[(max_ranks[side_triangles] == ranks) & (max_ranks[twin_triangles] == ranks)]

    def split_edges(self) -> bool:
        length_ratios, all_sides = self._compute_length_ratios(), np.arange(len(self._twins))
        sides: Ints = np.flatnonzero(
            (length_ratios > _MAX_LENGTH_RATIO) & (self._twins + self._chart.can_split_boundary > all_sides)
        )
        sides = self._select_independent_sides(sides, length_ratios[sides])
        start, end, _ = self._get_corners(sides)
        midpoints = (
            self.uv_coordinates[start]
            + self._chart.compute_offset(self.uv_coordinates[start], self.uv_coordinates[end]) / 2
        )
        new_vertices, is_interior = len(self.uv_coordinates) + np.arange(len(sides)), self._twins[sides] != sides
        sides, new_vertices = (
            np.append(sides, self._twins[sides][is_interior]),
            np.append(new_vertices, new_vertices[is_interior]),
        )
        start, end, opposite = self._get_corners(sides)
        self.triangles[sides // 3] = np.stack([start, new_vertices, opposite], 1)
        self.triangles = np.concatenate([self.triangles, np.stack([new_vertices, end, opposite], 1)])
        self.uv_coordinates, self._samples = (
            np.append(self.uv_coordinates, midpoints),
            np.vstack([self._samples, self._chart.evaluate(midpoints)]),
        )
        self._update_twins()
        return bool(sides.size)

    def flip_edges(self) -> None:
        """Flip each edge whose two opposite angles sum to more than π."""
        sides: Ints = np.arange(len(self._twins))
        for _ in range(10 * _MAX_ITERATION_COUNT):
            sides = sides[self._twins[sides] > sides]
            (start, end, left), right = self._get_corners(sides), self._get_corners(self._twins[sides])[2]
            excess = -self._compute_cosines(left, start, end) - self._compute_cosines(right, start, end)
            candidates = np.flatnonzero(excess > 1e-3)
            a, b, c, d = (self.uv_coordinates[corner[candidates]] for corner in (start, end, left, right))
            min_area = 0.02 * (self._chart.compute_doubled_area(a, b, c) + self._chart.compute_doubled_area(b, a, d))
            candidates = candidates[
                (self._chart.compute_doubled_area(a, d, c) > min_area)
                & (self._chart.compute_doubled_area(d, b, c) > min_area)
            ]
            if not candidates.size:
                return
            changed_sides = self._flip_sides(self._select_independent_sides(sides[candidates], excess[candidates]))
            sides = np.concatenate([sides[candidates], changed_sides, self._twins[changed_sides]])
            sides = np.flatnonzero(np.bincount(sides))

    def _flip_sides(self, sides: Ints) -> Ints:
        """Flip edges that share no triangle. Return the sides of the new triangles."""
        twins, side_mapping = self._twins[sides], np.arange(len(self._twins))
        left, right = self._get_corners(sides)[2], self._get_corners(twins)[2]
        next_sides, twin_next_sides = (side + np.where(side % 3 == 2, -2, 1) for side in (sides, twins))
        # In each triangle, the side after the edge moves to the other triangle and is replaced by the new edge.
        corners = self.triangles.reshape(-1)
        corners[next_sides], corners[twin_next_sides] = right, left
        side_mapping[twin_next_sides], side_mapping[next_sides] = sides, twins
        old_sides = np.append(twin_next_sides, next_sides)
        new_sides, outer_twins = side_mapping[old_sides], side_mapping[self._twins[old_sides]]
        self._twins[new_sides], self._twins[outer_twins] = outer_twins, new_sides
        self._twins[next_sides], self._twins[twin_next_sides] = twin_next_sides, next_sides
        return (np.append(sides, twins)[:, None] // 3 * 3 + np.arange(3)).ravel()

    def _compute_cosines(self, corner: Ints, first: Ints, second: Ints) -> Floats:
        apex = self._samples.take(corner, 0)
        first_leg, second_leg = ((self._samples.take(end, 0) - apex)[:, :3] for end in (first, second))
        squared_length_product = np.einsum("ij,ij->i", first_leg, first_leg) * np.einsum(
            "ij,ij->i", second_leg, second_leg
        )
        return np.einsum("ij,ij->i", first_leg, second_leg) / np.sqrt(squared_length_product).clip(1e-300)

    def smooth_vertices(self) -> None:
        """Move each interior vertex towards the mean of its neighbors, weighted by the edges' length ratios."""
        (start, end, _), weights, vertex_count = (
            self._get_all_corners(),
            self._compute_length_ratios(),
            len(self.uv_coordinates),
        )
        force = weights * self._chart.compute_offset(self.uv_coordinates[start], self.uv_coordinates[end])
        displacements = np.bincount(start, force.real, vertex_count) + 1j * np.bincount(start, force.imag, vertex_count)
        displacements *= 0.7 / np.bincount(start, weights, vertex_count).clip(1e-30)
        displacements[start[self._twins == np.arange(len(start))]] = 0
        initial_areas = self._chart.compute_doubled_area(*self.uv_coordinates[self.triangles.T])
        while (is_collapsed := self._find_collapsed_triangles(displacements, initial_areas)).any():
            displacements[self.triangles[is_collapsed]] = 0
        self.uv_coordinates = self.uv_coordinates + displacements
        self._samples = self._chart.evaluate(self.uv_coordinates)

    def _find_collapsed_triangles(self, displacements: Points, initial_areas: Floats) -> Bools:
        return self._chart.compute_doubled_area(
            *(self.uv_coordinates + displacements)[self.triangles.T]
        ) < initial_areas - 0.8 * abs(initial_areas)
