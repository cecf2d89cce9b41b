"""Routes through the centerline graph. A route takes the widest and straightest arm of each junction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.domain.enums import EndReason
from core.geometry.frames import normalize_vectors
from core.geometry.polylines import compute_arc_lengths, interpolate_rows
from core.segmentation.detection.axis_points import AxisPoints
from core.segmentation.detection.centerline_graph import CenterlineGraph
from core.utils.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class RouteParameters:
    lookahead_radii: float = 5
    """Arms are compared over this length, in radii of the junction."""
    min_lookahead_cells: float = 16
    """The lower limit of that length."""
    straightness_exponent: float = 1.5
    """An arm's evidence is multiplied by this power of (1 + the cosine of the turn) / 2."""
    min_turn_cosine: float = -0.2
    """An arm that turns back more sharply does not continue the vessel."""
    max_radius_ratio: float = 2.8
    """Nor does an arm whose radius differs by a larger factor from that of the segment where the route started."""
    min_axis_cosine: float = 0.35
    """Sections that are bound to an axis follow the vessel while its tangent has this component along that axis."""


DEFAULT_ROUTE_PARAMETERS = RouteParameters()


@dataclass(frozen=True)
class Route:
    centerlines: CenterlineGraph
    indices: Ints
    """Into the graph's nodes, in order."""
    end_reasons: tuple[EndReason, EndReason]
    """At an end of the graph it is `NO_EVIDENCE`, even where the stack ends too."""
    is_ring: bool = False
    """Whether an edge joins the last node to the first."""

    @cached_property
    def nodes(self) -> AxisPoints:
        return self.centerlines.nodes[self.indices]

    @cached_property
    def node_lengths_px(self) -> Floats:
        """(node,): the length that each node stands for. An end node also stands for half a radius beyond it."""
        edge_lengths_px = np.linalg.norm(np.diff(self.nodes.position_px, axis=0), axis=1)
        padded_lengths_px = np.concatenate([self.nodes.radius_px[:1], edge_lengths_px, self.nodes.radius_px[-1:]])
        return (padded_lengths_px[1:] + padded_lengths_px[:-1]) / 2

    @property
    def length_px(self) -> float:
        return float(self.node_lengths_px.sum())

    @property
    def evidence(self) -> float:
        """The probability times the radius, summed along the route. It is proportional to the area of the wall."""
        return float(self.node_lengths_px @ (self.nodes.probability * self.nodes.radius_px))

    def compute_mean(self, values: Floats) -> float:
        """Return the mean along the route of the (node,) `values`."""
        return float(np.average(values, weights=self.node_lengths_px))

    @property
    def radius_px(self) -> float:
        return self.compute_mean(self.nodes.radius_px)

    @property
    def has_bright_lumen(self) -> bool:
        return self.compute_mean(self.nodes.bright_probability) > 0.5

    @property
    def midpoint_px(self) -> Floats:
        return self.nodes.position_px[len(self.indices) // 2]

    @cached_property
    def tangents(self) -> Floats:
        """(node, 3): the detector's unit tangents, directed from the first node to the last."""
        if len(self.indices) == 1:
            return self.nodes.tangent
        is_reversed = np.vecdot(self.nodes.tangent, np.gradient(self.nodes.position_px, axis=0)) < 0
        return np.where(is_reversed[:, None], -self.nodes.tangent, self.nodes.tangent)

    def measure_straightness(self, parameters: RouteParameters = DEFAULT_ROUTE_PARAMETERS) -> float:
        """Return (1 + the cosine of the sharpest turn at a junction) / 2, which is 1 if there is no junction."""
        degrees = np.array([degree for _, degree in self.centerlines.graph.degree(self.indices.tolist())])
        junctions = np.flatnonzero(degrees[1:-1] > 2) + 1
        positions_px = self.nodes.position_px
        arc_lengths_px = compute_arc_lengths(positions_px)
        chord_px = parameters.lookahead_radii / 2 * self.nodes.radius_px[junctions]
        before, after = (
            normalize_vectors(
                interpolate_rows(arc_lengths_px[junctions] + sign * chord_px, arc_lengths_px, positions_px)
                - positions_px[junctions]
            )
            for sign in (-1, 1)
        )
        return float((1 - np.vecdot(before, after)).min(initial=2) / 2)

    def reverse(self) -> Self:
        return replace(self, indices=self.indices[::-1], end_reasons=self.end_reasons[::-1])

    def restrict_to_axis(self, axis: int, node: int, parameters: RouteParameters = DEFAULT_ROUTE_PARAMETERS) -> Self:
        """Return the part around the graph's `node` that advances along `axis` in one direction."""
        position = int(np.flatnonzero(self.indices == node)[0])
        if self.is_ring:
            centered = np.roll(self.indices, len(self.indices) // 2 - position)
            return replace(self, indices=centered, is_ring=False).restrict_to_axis(axis, node, parameters)
        cosines = self.tangents[:, axis] * np.sign(self.tangents[position, axis])
        turns = np.flatnonzero(cosines < parameters.min_axis_cosine)
        start = turns[turns < position].max(initial=-1) + 1
        stop = turns[turns > position].min(initial=len(cosines))
        first_reason = EndReason.AXIS if start else self.end_reasons[0]
        last_reason = EndReason.AXIS if stop < len(cosines) else self.end_reasons[1]
        return replace(self, indices=self.indices[start:stop], end_reasons=(first_reason, last_reason), is_ring=False)

    def iter_side_arms(self) -> Iterator[AxisPoints]:
        """Yield the nodes of each arm that the route does not take, from its junction to the next."""
        graph = self.centerlines.graph
        members = set(self.indices.tolist())
        for node in self.indices.tolist():
            for neighbor in graph[node]:
                if neighbor not in members:
                    yield self.centerlines.nodes[[node, *self.centerlines.trace_chain(node, neighbor)]]


def iter_segments(centerlines: CenterlineGraph) -> Iterator[list[int]]:
    """Yield the nodes of each unbranched piece of the graph, with its junctions."""
    visited: set[int] = set()
    for node, degree in centerlines.graph.degree:
        if degree <= 2 and node not in visited:
            segment = find_segment_nodes(centerlines, node)
            visited.update(segment)
            yield segment


def find_segment_nodes(centerlines: CenterlineGraph, node: int) -> list[int]:
    """Return the unbranched piece that contains `node`, or at a junction its widest arm. A ring's first node recurs."""
    neighbors = list(centerlines.graph[node])
    chains = [centerlines.trace_chain(node, neighbor) for neighbor in neighbors]
    if len(chains) == 2 and chains[0][-1] != node:
        return [*chains[0][::-1], node, *chains[1]]
    return [node, *max(chains, key=lambda chain: np.median(centerlines.nodes.radius_px[chain]), default=[])]


def trace_route(
    centerlines: CenterlineGraph, segment: list[int], parameters: RouteParameters = DEFAULT_ROUTE_PARAMETERS
) -> Route:
    """Extend the unbranched `segment` through the junctions at both its ends, without visiting a node twice."""
    if len(segment) > 1 and segment[0] == segment[-1]:
        ring = segment[1:]
        # The start and the direction of a ring must not depend on where it was entered.
        ring = np.roll(ring, -np.argmin(ring)).tolist()
        ring = ring if ring[1] < ring[-1] else [ring[0], *ring[:0:-1]]
        return Route(centerlines, np.array(ring), (EndReason.LOOP, EndReason.LOOP), is_ring=True)
    radius_px = float(np.median(centerlines.nodes.radius_px[segment]))
    path = segment.copy() if segment[0] < segment[-1] else segment[::-1]
    first_reason = _extend_path(centerlines, path, radius_px, parameters)
    path.reverse()
    last_reason = _extend_path(centerlines, path, radius_px, parameters)
    route = Route(centerlines, np.array(path), (first_reason, last_reason))
    is_ring = first_reason is last_reason is EndReason.LOOP and centerlines.graph.has_edge(path[0], path[-1])
    return replace(route if path[0] < path[-1] else route.reverse(), is_ring=is_ring)


def _extend_path(
    centerlines: CenterlineGraph, path: list[int], radius_px: float, parameters: RouteParameters
) -> EndReason:
    """Append nodes to `path` until it ends, and return why it does."""
    graph = centerlines.graph
    visited = set(path)
    while graph.degree[path[-1]] > 1:
        neighbors = [node for node in graph[path[-1]] if node not in visited]
        if not neighbors:
            return EndReason.LOOP
        if graph.degree[path[-1]] > 2:
            scores = [_score_arm(centerlines, path, neighbor, radius_px, parameters) for neighbor in neighbors]
            if not max(scores):
                return EndReason.JUNCTION
            neighbors = [neighbors[np.argmax(scores)]]
        path.append(neighbors[0])
        visited.add(neighbors[0])
    return EndReason.NO_EVIDENCE


def _score_arm(
    centerlines: CenterlineGraph, path: list[int], neighbor: int, radius_px: float, parameters: RouteParameters
) -> float:
    """Return how well the arm from the end of `path` to `neighbor` continues it, or 0 if it does not."""
    nodes = centerlines.nodes
    junction = path[-1]
    junction_px = nodes.position_px[junction]
    lookahead_px = max(
        parameters.lookahead_radii * nodes.radius_px[junction], parameters.min_lookahead_cells * nodes.cell_px[junction]
    )
    evidence, arm = _find_best_continuation(centerlines, [junction, neighbor], lookahead_px)
    far_radius_px = np.median(nodes.radius_px[arm[len(arm) // 2 :]])
    if abs(np.log(far_radius_px / radius_px)) > np.log(parameters.max_radius_ratio):
        return 0

    def compute_direction(chain: list[int]) -> Floats:
        """Return the direction from the junction to the node of `chain` that is half the lookahead away."""
        offsets_px = nodes.position_px[chain] - junction_px
        distances_px = np.maximum.accumulate(np.linalg.norm(offsets_px, axis=1))
        return normalize_vectors(offsets_px[min(np.searchsorted(distances_px, lookahead_px / 2), len(chain) - 1)])

    cosine = -compute_direction(path[: -len(arm) - 10 : -1]) @ compute_direction(arm)
    if cosine < parameters.min_turn_cosine:
        return 0
    return evidence * ((1 + cosine) / 2) ** parameters.straightness_exponent


def _find_best_continuation(centerlines: CenterlineGraph, path: list[int], length_px: float) -> tuple[float, list[int]]:
    """Return the greatest evidence within `length_px` from the last edge of `path` on, and the path that has it."""
    previous, current = path[-2:]
    nodes = centerlines.nodes
    edge_length_px = centerlines.graph[previous][current]["weight"]
    evidence = min(edge_length_px, length_px) * nodes.probability[current] * nodes.radius_px[current]
    remaining_px = length_px - edge_length_px
    continuations = [
        _find_best_continuation(centerlines, [*path, neighbor], remaining_px)
        for neighbor in centerlines.graph[current]
        if neighbor not in path and remaining_px > 0
    ]
    further_evidence, best_path = max(continuations, default=(0.0, path))
    return float(evidence + further_evidence), best_path
