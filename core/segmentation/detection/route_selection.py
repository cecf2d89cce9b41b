"""Choosing one route: that through a seed, or the most prominent one."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from core.domain.settings import Settings
from core.segmentation.detection.centerline_graph import CenterlineGraph
from core.segmentation.detection.course import compute_axis_cosines
from core.segmentation.detection.detection_maps import DetectionMaps
from core.segmentation.detection.route_ends import locate_ends
from core.segmentation.detection.routes import Route, find_segment_nodes, iter_segments, trace_route
from core.utils.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class SelectionParameters:
    max_segment_count: int = 150
    """Routes are traced from this many segments, those with the most evidence."""
    min_probability: float = 0.75
    """The least mean probability of a route without a seed."""
    min_length_radii: float = 6
    """A shorter route may be a cell, unless it crosses the stack."""
    min_length_px: float = 20
    """The lower limit of that length."""
    min_short_radius_px: float = 5
    """Without a seed, a route that crosses a stack within that length needs this radius. Noise forms smaller ones."""
    length_probabilities: tuple[float, float] = (0.85, 0.95)
    length_factors: tuple[float, float] = (2, 1)
    """A less probable route must be longer: over that range of probability, by these factors."""
    min_seeded_length_fraction: float = 0.5
    """A seed is evidence too, so its route needs only that length, or that probability and this fraction of it."""
    min_crossing_fraction: float = 0.6
    """A route crosses the stack if it has this fraction of the longest length that its direction allows."""
    wrong_polarity_weight: float = 0.1
    """The factor of the evidence of a route whose polarity contradicts the given appearance."""
    seed_reach_radii: float = 3
    """A seed may be this far from the axis of a flat lumen."""
    seed_sample_count: int = 12
    """The lumen's probability is sampled at this many points between the seed and a node."""
    wall_seed_score: float = 0.2
    """A seed within a node's outer radius counts as having at least this probability of lying in its lumen."""
    min_seed_score: float = 0.15
    """A node with a lower such probability is not around the seed."""
    min_other_radius_ratio: float = 0.3
    """Other vessels are reported down to this fraction of the chosen one's radius."""


DEFAULT_SELECTION_PARAMETERS = SelectionParameters()


@dataclass(frozen=True)
class RouteSelector:
    maps: DetectionMaps
    settings: Settings
    is_axis_required: bool
    """Whether a route must advance along an image axis even if `settings` name none."""
    parameters: SelectionParameters = DEFAULT_SELECTION_PARAMETERS

    def select_prominent_route(self, centerlines: CenterlineGraph) -> Route | None:
        """Return the route with the greatest evidence among those that are a vessel."""
        return next(self._iter_routes(centerlines), None)

    def select_seeded_route(self, centerlines: CenterlineGraph, seed_px: Floats) -> Route | None:
        """Return the route whose lumen, or else whose wall, contains the (3,) `seed_px`."""
        for node in self._rank_seed_nodes(centerlines, seed_px):
            route = self._trace_route(centerlines, find_segment_nodes(centerlines, node), node)
            is_probable = route.compute_mean(route.nodes.probability) > self.parameters.min_probability
            if self._is_tubular(route, self.parameters.min_seeded_length_fraction if is_probable else 1):
                return route
        return None

    def iter_other_routes(self, chosen: Route) -> Iterator[Route]:
        """Yield further vessels of the polarity of `chosen`, by decreasing evidence, that share no node."""
        graph = chosen.centerlines.graph.copy()
        graph.remove_nodes_from(chosen.indices.tolist())
        used_nodes: set[int] = set()
        for route in self._iter_routes(CenterlineGraph(chosen.centerlines.nodes, graph)):
            is_similar = route.radius_px > self.parameters.min_other_radius_ratio * chosen.radius_px
            is_similar &= route.has_bright_lumen == chosen.has_bright_lumen
            if is_similar and used_nodes.isdisjoint(route.indices.tolist()):
                used_nodes.update(route.indices.tolist())
                yield route

    def _iter_routes(self, centerlines: CenterlineGraph) -> Iterator[Route]:
        """Yield the routes that are a vessel, by decreasing evidence."""
        parameters = self.parameters
        nodes = centerlines.nodes
        # Nodes are spaced in proportion to their radius.
        node_evidence = nodes.probability * nodes.radius_px**2
        segments = nlargest(
            self.parameters.max_segment_count,
            iter_segments(centerlines),
            key=lambda segment: node_evidence[segment].sum(),
        )
        routes = [
            self._trace_route(centerlines, segment, self._find_anchor(centerlines, segment)) for segment in segments
        ]
        for route in sorted(routes, key=self._weigh_evidence, reverse=True):
            probability = route.compute_mean(route.nodes.probability)
            length_factor = np.interp(probability, parameters.length_probabilities, parameters.length_factors)
            is_large = route.length_px > parameters.min_length_px or route.radius_px > parameters.min_short_radius_px
            if is_large and probability > parameters.min_probability and self._is_tubular(route, float(length_factor)):
                yield route

    def _find_anchor(self, centerlines: CenterlineGraph, segment: list[int]) -> int:
        """Return the node of `segment` that is best aligned with the given axis, or else its middle one."""
        if not self.settings.axis:
            return segment[len(segment) // 2]
        return segment[abs(centerlines.nodes.tangent[segment, "zyx".index(self.settings.axis)]).argmax()]

    def _trace_route(self, centerlines: CenterlineGraph, segment: list[int], anchor: int) -> Route:
        route = trace_route(centerlines, segment)
        if self.settings.axis:
            return route.restrict_to_axis("zyx".index(self.settings.axis), anchor)
        if self.is_axis_required:
            return route.restrict_to_axis(int(compute_axis_cosines(route).argmax()), anchor)
        return route

    def _weigh_evidence(self, route: Route) -> float:
        """A route counts less if it turns from one arm of a fork into the other, or lies partly outside the stack."""
        weight = route.measure_straightness() * self._estimate_imaged_fraction(route) ** 2
        appearance = self.settings.appearance
        if appearance and appearance.has_bright_lumen != route.has_bright_lumen:
            weight *= self.parameters.wrong_polarity_weight
        return weight * route.evidence

    def _estimate_imaged_fraction(self, route: Route) -> float:
        """Return the mean fraction of the lumen's width that lies in the stack, over the sections of `route`."""
        volume = self.maps.pyramid.volume
        nodes = route.nodes
        half_widths_px = nodes.radius_px[:, None] * np.sqrt((1 - nodes.tangent**2).clip(1e-6))
        lower_px = np.maximum(nodes.position_px - half_widths_px, volume.origin - volume.spacing / 2)
        upper_px = np.minimum(nodes.position_px + half_widths_px, volume.far_corner + volume.spacing / 2)
        return route.compute_mean(((upper_px - lower_px) / (2 * half_widths_px)).clip(0).prod(1))

    def _is_tubular(self, route: Route, length_factor: float) -> bool:
        """Return whether `route` has `length_factor` times the length that distinguishes a tube from a cell."""
        parameters = self.parameters
        volume = self.maps.pyramid.volume
        cosines = compute_axis_cosines(route).clip(1e-3)
        max_length_px = float(((volume.far_corner - volume.origin) / cosines).min())
        radius_px = float(np.median(route.nodes.radius_px))
        min_length_px = max(parameters.min_length_px, parameters.min_length_radii * radius_px)
        min_length_px = min(length_factor * min_length_px, parameters.min_crossing_fraction * max_length_px)
        extension_px = sum(max(0, end.extension_px) for end in locate_ends(route, volume))
        return route.length_px + extension_px / 4 >= min_length_px

    def _rank_seed_nodes(self, centerlines: CenterlineGraph, seed_px: Floats) -> list[int]:
        parameters = self.parameters
        indices = np.fromiter(centerlines.graph, int)
        nodes = centerlines.nodes[indices]
        distances_px = np.linalg.norm(nodes.position_px - seed_px, axis=1)
        is_near = distances_px < parameters.seed_reach_radii * nodes.radius_px + nodes.cell_px
        indices, nodes, distances_px = indices[is_near], nodes[is_near], distances_px[is_near]
        points_px = np.linspace(seed_px, nodes.position_px, parameters.seed_sample_count, axis=1)
        scores = self.maps.sample_lumen(points_px, nodes.cell_px).min(1)
        scores = np.maximum(scores, parameters.wall_seed_score * (distances_px < nodes.outer_radius_px + nodes.cell_px))
        priorities = scores * nodes.probability / (1 + distances_px / nodes.radius_px)
        order = np.argsort(-priorities, kind="stable")
        return indices[order[scores[order] > parameters.min_seed_score]].tolist()
