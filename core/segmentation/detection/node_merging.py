"""Reconciling nodes with the lumen that the detector shows: between levels, and across a flat lumen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array, eye_array

from core.segmentation.detection.axis_points import AxisPoints, thin_nodes
from core.segmentation.detection.detection_maps import DetectionMaps


@dataclass(frozen=True, kw_only=True)
class MergingParameters:
    max_checked_radius_cells: float = 5
    """The next finer level can show a vessel of up to this radius, so it must confirm such a node."""
    confirming_lumen_probability: float = 0.7
    """Where that level has a lower probability of a lumen, the node's probability is reduced in proportion."""
    reach_radii: float = 1.5
    """Two nodes of one section are at most this many sums of their radii apart."""
    max_axial_radii: float = 0.6
    """And at most this far apart along the vessel."""
    min_tangent_cosine: float = 0.88
    """Their tangents agree at least this well, unlike those of the arms of a fork."""
    min_connection: float = 0.8
    """And `DetectionMaps.sample_connections` gives at least this for them."""
    iteration_count: int = 3
    """How often each node moves to the mean of the nodes of its section."""


DEFAULT_MERGING_PARAMETERS = MergingParameters()


def merge_nodes(
    nodes: AxisPoints, maps: DetectionMaps, parameters: MergingParameters = DEFAULT_MERGING_PARAMETERS
) -> AxisPoints:
    """Return `nodes` with one in each section of a lumen. The votes of a wide, flat one may form parallel chains."""
    if not len(nodes):
        return nodes
    finer_probability = maps.sample_lumen(nodes.position_px, np.maximum(nodes.cell_px / 2, 1))
    confirmation = np.minimum(1, finer_probability / parameters.confirming_lumen_probability)
    confirmation[nodes.radius_cells > parameters.max_checked_radius_cells] = 1
    nodes = replace(nodes, probability=nodes.probability * confirmation)

    pairs = nodes.find_pairs(parameters.reach_radii * nodes.radius_px)
    tangents = nodes.tangent[pairs]
    axial_distances_px = abs(np.vecdot(np.diff(nodes.position_px[pairs], axis=1), tangents)).mean(1)
    is_same_section = axial_distances_px < parameters.max_axial_radii * nodes.radius_px[pairs].min(1)
    is_same_section &= abs(np.vecdot(tangents[:, 0], tangents[:, 1])) > parameters.min_tangent_cosine
    pairs = pairs[is_same_section]
    pairs = pairs[maps.sample_connections(nodes, pairs) > parameters.min_connection]

    adjacency = coo_array((np.ones(len(pairs)), pairs.T), (len(nodes), len(nodes)))
    weights = (
        (adjacency + adjacency.T + eye_array(len(nodes))) * (nodes.probability**2 * nodes.radius_px**2 + 1e-6)
    ).tocsr()
    positions_px = nodes.position_px
    for _ in range(parameters.iteration_count):
        shifts_px = weights @ positions_px / weights.sum(1)[:, None] - positions_px
        positions_px = positions_px + shifts_px - nodes.tangent * np.vecdot(shifts_px, nodes.tangent)[:, None]
    return thin_nodes(replace(nodes, position_px=positions_px))
