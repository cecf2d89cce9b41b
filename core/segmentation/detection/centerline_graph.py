"""Connecting nodes on the axes of vessels into a graph. All distances are judged in local radii."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

from core.geometry.frames import normalize_vectors
from core.segmentation.detection.axis_points import AxisPoints
from core.segmentation.detection.detection_maps import DetectionMaps
from core.utils.arrays import Ints


@dataclass(frozen=True, kw_only=True)
class GraphParameters:
    """An alignment is the absolute cosine between an edge and the tangent at one of its nodes."""

    min_node_probability: float = 0.3
    """A less probable node is left out."""
    max_edge_radii: float = 2
    """The longest edge, in sums of its two nodes' radii."""
    edge_margin_cells: float = 4
    """And this many cells more."""
    min_connection: float = 0.65
    """An edge runs within one lumen if `DetectionMaps.sample_connections` gives at least this."""
    min_alignment: float = 0.65
    """Such an edge must have this alignment at either node. That separates vessels that touch or cross."""
    min_gap_alignment: float = 0.8
    """Any other edge bridges a gap between two ends, and must have this alignment at both."""
    max_gap_radius_ratio: float = 2
    """The radii of those ends differ by at most this factor."""
    misalignment_cost: float = 4
    """An edge costs its length times 1 plus this times the mean of 1 minus its alignments."""
    min_loop_radii: float = 7
    """An edge between connected nodes must close a loop of this length, in the larger outer radius of the two."""
    min_loop_cells: float = 14
    """And of this many cells."""
    spur_junction_radii: float = 1.3
    """A blind branch is a spur if it is shorter than this many radii of its junction plus `spur_radii` of its own."""
    spur_radii: float = 2
    min_continuity: float = 0.4
    """A chain is cut where (1 + the cosine of its turn) / 2, times the ratio of the radii, is lower. There, another
    vessel joins the end of this one."""
    continuity_radius_exponent: float = 0.7
    """The power of that ratio, which is at most 1."""


DEFAULT_GRAPH_PARAMETERS = GraphParameters()


@dataclass(frozen=True)
class CenterlineGraph:
    nodes: AxisPoints
    graph: nx.Graph
    """Its nodes are indices into `nodes`. The `weight` of an edge is its length in px."""

    def trace_chain(self, previous: int, current: int) -> list[int]:
        """Return the nodes from `current`, away from its neighbor `previous`, to the next end or junction."""
        first = previous
        chain = [current]
        while self.graph.degree[current] == 2 and current != first:
            previous, current = current, next(node for node in self.graph[current] if node != previous)
            chain.append(current)
        return chain


def build_graph(
    nodes: AxisPoints, maps: DetectionMaps, parameters: GraphParameters = DEFAULT_GRAPH_PARAMETERS
) -> CenterlineGraph:
    """Return a minimum spanning forest of `nodes` with its true loops and bridged gaps, and without its spurs."""
    nodes = nodes[nodes.probability >= parameters.min_node_probability]
    graph = nx.Graph()
    graph.add_nodes_from(range(len(nodes)))
    result = CenterlineGraph(nodes, graph)
    if not len(nodes):
        return result
    pairs = nodes.find_pairs(
        parameters.max_edge_radii * nodes.radius_px + parameters.edge_margin_cells * nodes.cell_px / 2
    )
    vectors = np.diff(nodes.position_px[pairs], axis=1)
    lengths_px = np.linalg.norm(vectors[:, 0], axis=1).clip(1e-6)
    alignments = abs(np.vecdot(vectors, nodes.tangent[pairs])) / lengths_px[:, None]
    costs = lengths_px * (1 + parameters.misalignment_cost * (1 - alignments.mean(1))) / nodes.probability[pairs].min(1)

    is_direct = alignments.max(1) > parameters.min_alignment
    is_direct[is_direct] = maps.sample_connections(nodes, pairs[is_direct]) > parameters.min_connection
    is_gap = ~is_direct & (alignments.min(1) > parameters.min_gap_alignment)
    is_gap &= np.ptp(np.log(nodes.radius_px[pairs]), axis=1) < np.log(parameters.max_gap_radius_ratio)
    order = np.argsort(costs, kind="stable")
    _add_edges(result, pairs[order[is_direct[order]]], parameters)
    _prune_spurs(result, parameters)
    _cut_kinks(result, parameters)
    for first, second in pairs[order[is_gap[order]]].tolist():
        if _is_end_facing(result, first, second) and _is_end_facing(result, second, first):
            _add_edge_unless_redundant(result, first, second, parameters)
    return result


def _add_edges(centerlines: CenterlineGraph, pairs: Ints, parameters: GraphParameters) -> None:
    """Add `pairs`, cheapest first, by Kruskal's algorithm, but keep an edge that closes a long loop."""
    components = nx.utils.UnionFind()
    cheaper_neighbors: list[set[int]] = [set() for _ in range(len(centerlines.nodes))]
    for first, second in pairs.tolist():
        if components[first] != components[second]:
            components.union(first, second)
            _add_edge(centerlines, first, second)
        # The longest side of a triangle is redundant, and far quicker to recognize than by a path search.
        elif cheaper_neighbors[first].isdisjoint(cheaper_neighbors[second]):
            _add_edge_unless_redundant(centerlines, first, second, parameters)
        cheaper_neighbors[first].add(second)
        cheaper_neighbors[second].add(first)


def _add_edge(centerlines: CenterlineGraph, first: int, second: int) -> None:
    positions_px = centerlines.nodes.position_px
    centerlines.graph.add_edge(first, second, weight=float(np.linalg.norm(positions_px[first] - positions_px[second])))


def _add_edge_unless_redundant(
    centerlines: CenterlineGraph, first: int, second: int, parameters: GraphParameters
) -> None:
    ends = centerlines.nodes[[first, second]]
    min_loop_px = max(parameters.min_loop_radii * ends.radius_px.max(), parameters.min_loop_cells * ends.cell_px.max())
    if second not in nx.single_source_dijkstra_path_length(centerlines.graph, first, min_loop_px):
        _add_edge(centerlines, first, second)


def _is_end_facing(centerlines: CenterlineGraph, node: int, target: int) -> bool:
    """Return whether `node` is an end, or isolated, with no edge on the side of `target`."""
    if node not in centerlines.graph or centerlines.graph.degree[node] > 1:
        return False
    positions_px = centerlines.nodes.position_px
    offsets_px = positions_px[list(centerlines.graph[node])] - positions_px[node]
    return bool((offsets_px @ (positions_px[target] - positions_px[node]) < 0).all())


def _cut_kinks(centerlines: CenterlineGraph, parameters: GraphParameters) -> None:
    """At each node where a chain does not continue, remove the edge to the neighbor whose radius differs more."""
    graph = centerlines.graph
    nodes = centerlines.nodes
    triples = np.array([(node, *graph[node]) for node, degree in graph.degree if degree == 2], int).reshape(-1, 3)
    directions = normalize_vectors(nodes.position_px[triples[:, 1:]] - nodes.position_px[triples[:, :1]])
    straightness = (1 - np.vecdot(directions[:, 0], directions[:, 1])) / 2
    log_ratios = abs(np.log(nodes.radius_px[triples[:, 1:]] / nodes.radius_px[triples[:, :1]]))
    continuity = straightness * np.exp(-parameters.continuity_radius_exponent * log_ratios.max(1))
    other_neighbors = triples[np.arange(len(triples)), 1 + log_ratios.argmax(1)]
    edges = np.stack([triples[:, 0], other_neighbors], 1)[continuity < parameters.min_continuity].tolist()
    # The first edge of a branch need not continue anything.
    graph.remove_edges_from([(node, neighbor) for node, neighbor in edges if graph.degree[neighbor] <= 2])


def _prune_spurs(centerlines: CenterlineGraph, parameters: GraphParameters) -> None:
    """Remove short blind branches, shortest first, so that a vessel which ends in two spurs keeps the longer."""
    graph = centerlines.graph
    nodes = centerlines.nodes

    def measure_branch(end: int) -> tuple[float, list[int]]:
        """Return the length of the branch at `end`, relative to that of the longest spur, and its nodes."""
        *branch, junction = end, *centerlines.trace_chain(end, next(iter(graph[end])))
        if graph.degree[junction] < 3:
            return np.inf, branch
        length_px = np.linalg.norm(nodes.position_px[end] - nodes.position_px[junction])
        own_radius_px = max(nodes.radius_px[branch].min(), nodes.cell_px[end])
        # A branch that continues along the junction's tangent is the vessel itself.
        sine = np.linalg.norm(
            np.cross(nodes.position_px[end] - nodes.position_px[junction], nodes.tangent[junction])
        ) / max(length_px, 1e-6)
        max_spur_px = (
            parameters.spur_junction_radii * nodes.radius_px[junction] + sine * parameters.spur_radii * own_radius_px
        )
        return max(length_px, nx.path_weight(graph, [*branch, junction], "weight") / 2) / max_spur_px, branch

    ends = [node for node, degree in graph.degree if degree == 1]
    for end in sorted(ends, key=lambda node: measure_branch(node)[0]):
        relative_length, branch = measure_branch(end)
        if relative_length < 1:
            graph.remove_nodes_from(branch)
