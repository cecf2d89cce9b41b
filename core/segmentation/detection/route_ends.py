"""Where a route ends relative to the faces of the stack. Every `volume` is viewed along z."""

from dataclasses import dataclass

import numpy as np

from core.domain.enums import EndReason
from core.imaging.volume import VolumeView
from core.segmentation.detection.routes import Route
from core.utils.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class EndParameters:
    min_exit_cosine: float = 0.3
    """A vessel that has a smaller component towards a face runs along it."""
    max_exit_radii: float = 1.5
    """An end leaves the stack if its axis reaches a face within this distance."""
    exit_margin_cells: float = 3
    """And this much more."""
    chord_radii: float = 2
    """The direction of an end is estimated over this length."""
    grazing_radii: float = 0.5
    """It also does if it is at most this far inside a face."""
    blind_extension_radii: float = 1.5
    """Any other end of the graph is extended by this much, so that the border solver decides where the wall stops."""


DEFAULT_END_PARAMETERS = EndParameters()


@dataclass(frozen=True)
class RouteEnd:
    reason: EndReason
    position_px: Floats
    """(3,)"""
    direction: Floats
    """(3,): the outward unit tangent."""
    extension_px: float
    """How far the vessel may continue beyond `position_px`."""


def measure_exit_distance(
    volume: VolumeView, position_px: Floats, direction: Floats, parameters: EndParameters = DEFAULT_END_PARAMETERS
) -> float:
    """Return the distance from `position_px` along the unit `direction` to the outermost voxel centers."""
    is_crossed = abs(direction) > parameters.min_exit_cosine
    faces_px = np.where(direction > 0, volume.far_corner, volume.origin)
    return float(((faces_px - position_px)[is_crossed] / direction[is_crossed]).min())


def is_at_boundary(
    volume: VolumeView,
    position_px: Floats,
    direction: Floats,
    radius_px: float,
    cell_px: float = 1,
    parameters: EndParameters = DEFAULT_END_PARAMETERS,
) -> bool:
    """Return whether a vessel that ends at `position_px`, heading in `direction`, leaves the imaged region there."""
    reach_px = parameters.max_exit_radii * radius_px + parameters.exit_margin_cells * cell_px
    if measure_exit_distance(volume, position_px, direction, parameters) < reach_px:
        return True
    offsets_px = np.vstack([parameters.grazing_radii * radius_px * np.diag(np.sign(direction)), reach_px * direction])
    return not volume.contains(position_px + offsets_px).all()


def locate_ends(route: Route, volume: VolumeView, parameters: EndParameters = DEFAULT_END_PARAMETERS) -> list[RouteEnd]:
    """Return the first and the last end of `route`."""
    nodes = route.nodes
    ends = []
    for index, sign, reason in zip((0, -1), (-1, 1), route.end_reasons, strict=True):
        position_px = nodes.position_px[index]
        radius_px = nodes.radius_px[index]
        # One node's tangent is noisy, above all at a face of the stack, so the chord of the last nodes counts too.
        offsets_px = position_px - nodes.position_px[::-sign]
        is_near = np.maximum.accumulate(np.linalg.norm(offsets_px, axis=1)) < parameters.chord_radii * radius_px
        chord_px = offsets_px[is_near][-1] + sign * radius_px * route.tangents[index]
        [direction] = nodes[[index]].align_directions(chord_px[None])
        extension_px = 0.0
        if reason is EndReason.NO_EVIDENCE:
            extension_px = parameters.blind_extension_radii * radius_px
            exit_distance_px = measure_exit_distance(volume, position_px, direction, parameters)
            if is_at_boundary(volume, position_px, direction, radius_px, nodes.cell_px[index], parameters):
                reason = EndReason.BOUNDARY
                extension_px = (
                    parameters.max_exit_radii * radius_px + parameters.exit_margin_cells * nodes.cell_px[index]
                )
            extension_px = min(extension_px, exit_distance_px)
        ends.append(RouteEnd(reason, position_px, direction, extension_px))
    return ends
