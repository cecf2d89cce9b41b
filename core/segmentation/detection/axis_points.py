"""Points on the axes of vessels: the detector's votes, and the evenly spaced nodes that they are merged into."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from core.geometry.frames import normalize_vectors
from core.utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class AxisPoints:
    """The first axis of each field is the point. Lengths are in px."""

    position_px: Floats
    """(point, 3)"""
    orientation: Floats
    """(point, 3, 3): the expected outer product of the unit tangent with itself."""
    radius_px: Floats
    """That of the circle with the lumen's area."""
    thickness_px: Floats
    probability: Floats
    """That there is a vessel."""
    bright_probability: Floats
    """That the lumen is brighter than its wall."""
    cell_px: Floats
    """The cell size of the pyramid level that the point was detected on."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.position_px)

    def __getitem__(self, indices: Ints | Bools | list[int] | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def average(self, weights: csr_array) -> Self:
        """Return a weighted mean of the points for each row of the (mean, point) `weights`."""
        totals = weights.sum(1)[:, None]
        means = []
        for field in fields(self):
            values = getattr(self, field.name)
            means.append((weights @ values.reshape(len(values), -1) / totals).reshape(-1, *values.shape[1:]))
        return type(self)(*means)

    def find_pairs(self, reaches_px: Floats) -> Ints:
        """Return the (pair, 2) indices of the points that are nearer than the sum of their (point,) `reaches_px`."""
        neighbor_lists = KDTree(self.position_px).query_ball_point(self.position_px, 2 * reaches_px)
        firsts = np.repeat(np.arange(len(self)), [len(neighbors) for neighbors in neighbor_lists])
        seconds = np.concatenate(neighbor_lists)
        # The point with the greater reach is sure to list the other, so it comes first.
        ranks = reaches_px.argsort(kind="stable").argsort()
        distances_px = np.linalg.norm(self.position_px[firsts] - self.position_px[seconds], axis=1)
        is_pair = (ranks[firsts] > ranks[seconds]) & (distances_px < reaches_px[firsts] + reaches_px[seconds])
        return np.stack([firsts, seconds], 1)[is_pair]

    def align_directions(self, directions: Floats, min_weight: float = 0.15) -> Floats:
        """Turn each of the (point, 3) `directions` towards its point's tangent, and return unit vectors.

        Positions across a flat lumen are less certain than tangents. The component across the tangent is multiplied by
        about `min_weight`, so a perpendicular direction, as into a side branch, stays.
        """
        return normalize_vectors(np.matvec(self.orientation, directions) + min_weight * directions)

    @cached_property
    def tangent(self) -> Floats:
        """(point, 3): unit vectors of arbitrary sign."""
        return np.linalg.eigh(self.orientation).eigenvectors[..., -1]

    @property
    def radius_cells(self) -> Floats:
        return self.radius_px / self.cell_px

    @property
    def outer_radius_px(self) -> Floats:
        return self.radius_px + self.thickness_px


@dataclass(frozen=True, kw_only=True)
class ClusteringParameters:
    """How votes become nodes. A radius is that of the node."""

    best_radius_cells: float = 5
    """The votes of the level on which a vessel has this radius are taken first."""
    radius_log_sigma: float = 1
    """The width of that preference."""
    cluster_radii: float = 0.55
    """A node merges the votes within this distance, which is therefore the least distance between nodes."""
    min_cluster_cells: float = 1.8
    """The lower limit of that distance."""
    max_radius_ratio: float = 1.6
    """A vote whose radius differs from the node's by a larger factor is of another vessel, or of no vessel."""
    min_support: float = 0.2
    """A node's probability is reduced if it has less than this fraction of the votes that its core has positions."""
    core_volume_radii: float = 1.2
    """The volume of the core that votes for a node, in cubed radii."""
    position_volume_cells: float = 8
    """The volume of which one position is voting."""
    interior_radii: float = 1.15
    """A thinner or finer node within this distance of a node is a part of it: a fold, a clot or a valve's pocket."""
    probability_margin: float = 0.25
    """That holds unless the thinner node is more probable by this much."""


DEFAULT_CLUSTERING_PARAMETERS = ClusteringParameters()


def cluster_votes(votes: AxisPoints, parameters: ClusteringParameters = DEFAULT_CLUSTERING_PARAMETERS) -> AxisPoints:
    """Return nodes that are about half a radius apart on each axis, whichever levels `votes` come from."""
    if not len(votes):
        return votes
    priorities = _compute_priorities(votes, parameters)
    first_votes, clusters = _find_clusters(votes, priorities, parameters)
    vote_counts = np.array([len(members) for members in clusters])
    columns = np.concatenate(clusters)
    weights = csr_array((priorities[columns], columns, np.append(0, vote_counts.cumsum())), (len(clusters), len(votes)))
    nodes = votes.average(weights)
    # A vote with a wrong offset lands beside the axis, where no others support it.
    expected_counts = parameters.core_volume_radii * nodes.radius_cells**3 / parameters.position_volume_cells
    support = np.minimum(1, vote_counts / (parameters.min_support * expected_counts))
    first = votes[first_votes]
    return replace(nodes, probability=first.probability * support, cell_px=first.cell_px)


def thin_nodes(nodes: AxisPoints, parameters: ClusteringParameters = DEFAULT_CLUSTERING_PARAMETERS) -> AxisPoints:
    """Drop those of `nodes` that repeat a better one, or lie within a wider vessel."""
    best_indices, _ = _find_clusters(nodes, _compute_priorities(nodes, parameters), parameters)
    nodes = nodes[best_indices]
    return nodes[~_find_interior_nodes(nodes, parameters)]


def _compute_priorities(points: AxisPoints, parameters: ClusteringParameters) -> Floats:
    log_radius_errors = np.log(points.radius_cells / parameters.best_radius_cells) / parameters.radius_log_sigma
    return points.probability**2 * np.exp(-0.5 * log_radius_errors**2)


def _find_clusters(
    points: AxisPoints, priorities: Floats, parameters: ClusteringParameters
) -> tuple[list[int], list[Ints]]:
    """Cover `points` greedily with balls. Return the index of each ball's center, and of its members of that level."""
    ball_radii_px = np.maximum(
        parameters.cluster_radii * points.radius_px, parameters.min_cluster_cells * points.cell_px
    )
    log_radii = np.log(points.radius_px)
    tree = KDTree(points.position_px)
    is_covered = np.zeros(len(points), bool)
    centers = []
    clusters = []
    for index in np.argsort(-priorities, kind="stable").tolist():
        if is_covered[index]:
            continue
        members = np.array(tree.query_ball_point(points.position_px[index], ball_radii_px[index]))
        members = members[abs(log_radii[members] - log_radii[index]) < np.log(parameters.max_radius_ratio)]
        is_covered[members] = True
        centers.append(index)
        clusters.append(members[points.cell_px[members] == points.cell_px[index]])
    return centers, clusters


def _find_interior_nodes(nodes: AxisPoints, parameters: ClusteringParameters) -> Bools:
    """Return which `nodes` lie within a wider vessel: in its lumen or, if their polarity is opposite, in its wall."""
    reaches_px = np.maximum(nodes.outer_radius_px, parameters.interior_radii * nodes.radius_px)
    neighbor_lists = KDTree(nodes.position_px).query_ball_point(nodes.position_px, reaches_px)
    hosts = np.repeat(np.arange(len(nodes)), [len(neighbors) for neighbors in neighbor_lists])
    guests = np.concatenate(neighbor_lists)
    is_bright = nodes.bright_probability > 0.5
    distances_px = np.linalg.norm(nodes.position_px[hosts] - nodes.position_px[guests], axis=1)
    is_interior = (distances_px < parameters.interior_radii * nodes.radius_px[hosts]) | (
        is_bright[hosts] != is_bright[guests]
    )
    is_wider = nodes.radius_px[hosts] > parameters.max_radius_ratio * nodes.radius_px[guests]
    is_interior &= is_wider | (nodes.cell_px[hosts] > nodes.cell_px[guests])
    is_interior &= nodes.probability[hosts] > nodes.probability[guests] - parameters.probability_margin
    return np.isin(np.arange(len(nodes)), guests[is_interior])
