"""Locating one vessel: the step that every method starts with.

The detector runs on the coarse levels of a pyramid, and on finer ones only where the route needs them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from core.domain.enums import EndReason
from core.domain.settings import Settings
from core.imaging.pyramid import Pyramid, select_cell_sizes
from core.imaging.volume import VolumeView
from core.nn.detector import Detector
from core.segmentation.detection.axis_points import cluster_votes
from core.segmentation.detection.centerline_graph import CenterlineGraph, build_graph
from core.segmentation.detection.course import Course, compute_axis_cosines
from core.segmentation.detection.detection_maps import DetectionMaps, TileKey
from core.segmentation.detection.guide import build_track
from core.segmentation.detection.node_merging import merge_nodes
from core.segmentation.detection.route_ends import locate_ends
from core.segmentation.detection.route_selection import RouteSelector
from core.segmentation.detection.routes import Route
from core.segmentation.detection.track import Track
from core.segmentation.section_order import is_descending
from core.utils.arrays import Bools, Floats, Triple
from core.utils.errors import NoVesselError
from core.utils.progress import Progress


@dataclass(frozen=True, kw_only=True)
class LocatorParameters:
    """Which tiles of the pyramid a search computes."""

    initial_cell_count: float = 6e5
    """Every level of at most this many cells is computed whole."""
    max_comparison_cell_count: float = 8e6
    """Without a seed, so is a level of up to this size if it could show a more prominent vessel."""
    max_search_cell_count: float = 5e7
    """And a level of up to this size if no vessel has been found."""
    unresolved_radius_cells: float = 2.5
    """A level may miss a thinner vessel."""
    max_radius_cells: float = 7.5
    """Along a route, levels are computed down to the finest on which its radius is at most this."""
    end_lookahead_radii: float = 2
    """The tiles that lie within this distance beyond a blind end are computed too, on one finer level."""
    end_lookahead_cells: float = 8
    """And this much further."""
    min_seeded_probability: float = 0.8
    """Finer levels are computed around a seed until it has a route of this mean probability."""
    max_other_vessel_count: int = 3
    half_progress_tile_count: int = 6
    """The number of tiles is not known in advance. The progress is one half after this many."""


DEFAULT_LOCATOR_PARAMETERS = LocatorParameters()


@dataclass(frozen=True)
class LocatedVessel:
    track: Track
    junction_mask: Bools
    """(section,): which sections of `track` lie in a junction."""
    end_reasons: tuple[EndReason, EndReason]
    other_vessel_points_px: list[Floats]
    """Without a seed or a path: a (3,) point on the axis of each of a few further vessels."""


def create_no_vessel_error(settings: Settings) -> NoVesselError:
    """Return the error for a search that found nothing, with advice that fits `settings`."""
    if settings.seed_zyx:
        return NoVesselError("No vessel was found around the seed. Put the seed inside the lumen.")
    return NoVesselError("No vessel was found. Check the channel and the voxel size, or set `seed_zyx` in the lumen.")


class VesselLocator:
    """Finds the vessel that `settings` select in `volume`. Unless `allows_steering`, sections are image planes."""

    def __init__(
        self,
        detector: Detector,
        volume: VolumeView,
        settings: Settings,
        progress: Progress,
        *,
        allows_steering: bool,
        parameters: LocatorParameters = DEFAULT_LOCATOR_PARAMETERS,
    ) -> None:
        self._volume = replace(volume, axis=0)
        self._settings = settings
        self._progress = progress
        self._allows_steering = allows_steering
        self._parameters = parameters
        self._tile_count = 0
        self._maps = DetectionMaps(detector, Pyramid(self._volume), self._report_tile)
        self._levels = self._maps.pyramid.levels
        self._selector = RouteSelector(self._maps, settings, is_axis_required=not allows_steering)

    def locate_vessel(self) -> LocatedVessel | None:
        """Return the vessel of the seed, or the most prominent one, if there is any."""
        seed_px = get_seed_px(self._volume, self._settings)
        route = self._find_seeded_route(np.array([seed_px])) if seed_px else self._find_prominent_route()
        if not route:
            return None
        first_px, last_px = route.nodes.position_px[[0, -1]]
        if is_descending(last_px - first_px):
            route = route.reverse()
        course = Course.from_route(route, self._volume, self._get_axis(route))
        other_routes = () if seed_px else self._selector.iter_other_routes(route)
        other_points_px = [other.midpoint_px for other in islice(other_routes, self._parameters.max_other_vessel_count)]
        return LocatedVessel(*self._build_track(course, route), course.end_reasons, other_points_px)

    def locate_along_path(self, path_px: Floats) -> LocatedVessel:
        """Return the vessel along the user's (point, 3) `path_px`. The points nearest its middle serve as seeds."""
        middle_indices = np.argsort(abs(np.arange(len(path_px)) - (len(path_px) - 1) / 2))[:3]
        route = self._find_seeded_route(path_px[middle_indices])
        if not route:
            raise NoVesselError("No vessel was found around the path. Its middle points must lie inside the lumen.")
        course = Course.from_path(path_px, route, route.nodes, self._volume, self._get_axis(route))
        # The path may leave the route, for another arm or across a gap.
        self._maps.compute_tiles(
            self._find_tiles(
                course.frames.origin, select_cell_sizes(course.radii_px, self._parameters.max_radius_cells)
            )
        )
        nodes = self._build_graph().nodes
        distances_px, _ = KDTree(course.frames.origin).query(nodes.position_px)
        is_on_path = distances_px < nodes.radius_px
        if is_on_path.any():
            course = Course.from_path(path_px, route, nodes[is_on_path], self._volume, course.axis)
        return LocatedVessel(*self._build_track(course, None), course.end_reasons, [])

    def _build_track(self, course: Course, route: Route | None) -> tuple[Track, Bools]:
        if appearance := self._settings.appearance:
            course = replace(course, has_bright_lumen=appearance.has_bright_lumen)
        return build_track(course, self._maps, list(route.iter_side_arms()) if route else [])

    def _get_axis(self, route: Route) -> int | None:
        if self._settings.axis:
            return "zyx".index(self._settings.axis)
        return None if self._allows_steering else int(compute_axis_cosines(route).argmax())

    def _find_prominent_route(self) -> Route | None:
        parameters = self._parameters
        level_index = self._compute_initial_levels()
        longest_side_px = (self._volume.spacing * self._volume.shape).max()
        select_route = self._selector.select_prominent_route
        while level_index:
            # That is the evidence of the widest straight vessel that the finest whole level may have missed.
            missed_evidence = parameters.unresolved_radius_cells * self._levels[level_index].cell_px * longest_side_px
            level_index -= 1
            cell_count = self._levels[level_index].shape.prod()
            min_evidence = missed_evidence if cell_count <= parameters.max_comparison_cell_count else 0
            route = self._refine_route(select_route, min_evidence)
            if (route and route.evidence > min_evidence) or cell_count > parameters.max_search_cell_count:
                return route
            self._maps.compute_tiles(self._maps.list_tiles(level_index))
        return self._refine_route(select_route)

    def _find_seeded_route(self, seeds_px: Floats) -> Route | None:
        """Return the route of the first of the (seed, 3) `seeds_px` that has one."""

        def select_route(centerlines: CenterlineGraph) -> Route | None:
            routes = (self._selector.select_seeded_route(centerlines, seed_px) for seed_px in seeds_px)
            return next(filter(None, routes), None)

        route = None
        for level_index in range(self._compute_initial_levels(), -1, -1):
            self._maps.compute_tiles(self._maps.find_tiles(level_index, seeds_px))
            route = self._refine_route(select_route)
            if route and route.compute_mean(route.nodes.probability) > self._parameters.min_seeded_probability:
                break
        return route

    def _compute_initial_levels(self) -> int:
        """Compute the small levels, and return the index of the finest."""
        self._progress(0, "Looking for the vessel")
        is_small = [level.shape.prod() <= self._parameters.initial_cell_count for level in self._levels[:-1]]
        finest_index = [*is_small, True].index(True)
        tiles = (self._maps.list_tiles(index) for index in range(finest_index, len(self._levels)))
        self._maps.compute_tiles(set().union(*tiles))
        return finest_index

    def _refine_route(
        self, select_route: Callable[[CenterlineGraph], Route | None], min_evidence: float = 0
    ) -> Route | None:
        """Select a route and compute the tiles that it needs, until it needs no more or has only `min_evidence`."""
        while True:
            route = select_route(self._build_graph())
            if (
                not route
                or route.evidence <= min_evidence
                or not self._maps.compute_tiles(self._list_route_tiles(route))
            ):
                return route

    def _build_graph(self) -> CenterlineGraph:
        return build_graph(merge_nodes(cluster_votes(self._maps.collect_votes()), self._maps), self._maps)

    def _list_route_tiles(self, route: Route) -> Iterator[TileKey]:
        parameters = self._parameters
        nodes = route.nodes
        # A level cannot tell how much thinner than its cells a vessel is, so the levels are descended one by one.
        cell_sizes_px = np.maximum(select_cell_sizes(nodes.radius_px, parameters.max_radius_cells), nodes.cell_px / 2)
        yield from self._find_tiles(nodes.position_px, cell_sizes_px)
        for index, end in zip((0, -1), locate_ends(route, self._volume), strict=True):
            if end.reason is EndReason.NO_EVIDENCE:
                cell_px = cell_sizes_px[index]
                distance_px = (
                    parameters.end_lookahead_radii * nodes.radius_px[index] + parameters.end_lookahead_cells * cell_px
                )
                points_px = end.position_px + np.outer([distance_px, distance_px / 2, 0], end.direction)
                yield from self._find_tiles(points_px, np.array([cell_px, cell_px / 2, cell_px / 2]))

    def _find_tiles(self, points_px: Floats, cell_sizes_px: Floats) -> Iterator[TileKey]:
        """Yield the tiles around the (point, 3) `points_px` on each level down to their `cell_sizes_px`."""
        for level_index, level in enumerate(self._levels):
            yield from self._maps.find_tiles(level_index, points_px[cell_sizes_px <= level.cell_px])

    def _report_tile(self) -> None:
        self._tile_count += 1
        fraction = self._tile_count / (self._tile_count + self._parameters.half_progress_tile_count)
        self._progress(fraction, "Following the vessel")


def get_search_axes(settings: Settings) -> list[int]:
    """Return the indices of the image axes whose planes may be the sections."""
    return ["zyx".index(settings.axis)] if settings.axis else [0, 1, 2]


def get_seed_px(volume: VolumeView, settings: Settings) -> Triple | None:
    """Return the seed voxel as z, y, x in px, or None if there is no seed."""
    return tuple(np.multiply(settings.seed_zyx, volume.spacing_zyx)) if settings.seed_zyx else None
