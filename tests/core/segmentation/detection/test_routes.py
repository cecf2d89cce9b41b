"""The graph and its routes, on the votes that an ideal detector with some noise would give."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree

from core.domain.enums import EndReason
from core.geometry.frames import normalize_vectors
from core.segmentation.detection.axis_points import AxisPoints, cluster_votes
from core.segmentation.detection.centerline_graph import build_graph
from core.segmentation.detection.detection_maps import DEFAULT_DETECTION_MAP_PARAMETERS, DetectionMaps
from core.segmentation.detection.node_merging import merge_nodes
from core.segmentation.detection.routes import find_segment_nodes, trace_route


class IdealMaps(DetectionMaps):
    """`tubes` holds pairs of a (point, 3) axis and a radius."""

    def __init__(self, tubes):
        self.tubes = tubes
        self._parameters = DEFAULT_DETECTION_MAP_PARAMETERS

    def sample_lumen(self, points_px, cell_px):
        return np.max([KDTree(axis).query(points_px)[0] < radius for axis, radius in self.tubes], 0).astype(float)


def create_votes(axis, radius, rng, cell_px=None):
    tangents = normalize_vectors(np.gradient(axis, axis=0))
    ones = np.ones(len(axis))
    return AxisPoints(
        position_px=axis + rng.normal(0, 0.08 * radius, axis.shape),
        orientation=tangents[:, :, None] * tangents[:, None],
        radius_px=radius * rng.uniform(0.9, 1.1, len(axis)),
        thickness_px=0.1 * radius * ones,
        probability=rng.uniform(0.9, 1, len(axis)),
        bright_probability=0 * ones,
        cell_px=(cell_px or 2 ** round(np.log2(radius / 5))) * ones,
    )


def create_graph(tubes, seed):
    rng = np.random.default_rng(seed)
    votes = AxisPoints.concatenate([create_votes(axis, radius, rng) for axis, radius in tubes])
    maps = IdealMaps(tubes)
    return build_graph(merge_nodes(cluster_votes(votes), maps), maps)


def draw_line(start, end):
    return np.linspace(start, end, 2000)


def draw_circle(radius):
    angles = np.linspace(0, 2 * np.pi, 3000)
    return radius * np.stack([0 * angles, np.cos(angles), np.sin(angles)], 1)


def trace_from(centerlines, point):
    indices = np.array(centerlines.graph)
    node = indices[np.linalg.norm(centerlines.nodes.position_px[indices] - point, axis=1).argmin()]
    return trace_route(centerlines, find_segment_nodes(centerlines, int(node)))


def get_end_points(route):
    return np.array(sorted(route.nodes.position_px[[0, -1]].tolist(), key=lambda point: point[2]))


def count_degrees(centerlines):
    degrees = [degree for _, degree in centerlines.graph.degree]
    return degrees.count(1), sum(degree > 2 for degree in degrees)


TRUNK = (draw_line((0, 0, -200), (0, 0, 0)), 20)
WIDE_ARM = (draw_line((0, 0, 0), (0, 90, 200)), 17)
NARROW_ARM = (draw_line((0, 0, 0), (0, -90, 200)), 12)


@pytest.mark.parametrize("seed", range(5))
def test_route_from_trunk_takes_wider_arm(seed):
    centerlines = create_graph([TRUNK, WIDE_ARM, NARROW_ARM], seed)
    assert count_degrees(centerlines) == (3, 1)
    route = trace_from(centerlines, (0, 0, -100))
    assert get_end_points(route) == pytest.approx(np.array([(0, 0, -200), (0, 90, 200)]), abs=TRUNK[1])
    [side_arm] = route.iter_side_arms()
    assert side_arm.position_px[-1] == pytest.approx((0, -90, 200), abs=TRUNK[1])


def test_route_from_arm_takes_trunk_and_not_other_arm():
    route = trace_from(create_graph([TRUNK, WIDE_ARM, NARROW_ARM], 0), (0, -45, 100))
    assert get_end_points(route) == pytest.approx(np.array([(0, 0, -200), (0, -90, 200)]), abs=TRUNK[1])


def test_route_is_same_from_every_node_of_segment():
    centerlines = create_graph([TRUNK, WIDE_ARM, NARROW_ARM], 0)
    routes = {tuple(trace_from(centerlines, (0, 0, x)).indices) for x in range(-200, -40, 10)}
    assert len(routes) == 1


def test_capillary_ends_at_junction_with_wide_vessel():
    capillary = (draw_line((0, 15, -100), (0, 150, -100)), 4)
    route = trace_from(create_graph([TRUNK, capillary], 0), (0, 100, -100))
    assert set(route.end_reasons) == {EndReason.JUNCTION, EndReason.NO_EVIDENCE}
    assert np.ptp(route.nodes.position_px[:, 2]) < 15


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("angle_deg", [0, 30, 90])
def test_touching_vessels_stay_apart(seed, angle_deg):
    direction = 150 * np.array([0, np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg))])
    offset = np.array([22, 0, 0])
    tubes = [(draw_line((0, 0, -150), (0, 0, 150)), 10), (draw_line(offset - direction, offset + direction), 10)]
    centerlines = create_graph(tubes, seed)
    assert nx.number_connected_components(centerlines.graph) == 2
    assert count_degrees(centerlines) == (4, 0)


@pytest.mark.parametrize("seed", range(5))
def test_ring_is_one_loop(seed):
    centerlines = create_graph([(draw_circle(40), 14)], seed)
    assert count_degrees(centerlines) == (0, 0)
    routes = [trace_from(centerlines, (0, 0, x)) for x in (-40, 40)]
    assert routes[0].is_ring
    assert np.array_equal(routes[0].indices, routes[1].indices)


@pytest.mark.parametrize("radius", [5, 10, 40])
@pytest.mark.parametrize(("gap_radii", "expected_component_count"), [(3, 1), (9, 2)])
def test_gap_is_judged_in_radii(radius, gap_radii, expected_component_count):
    tubes = [(side * radius * draw_line((0, 0, gap_radii / 2), (0, 0, 15)), radius) for side in (-1, 1)]
    assert nx.number_connected_components(create_graph(tubes, 0).graph) == expected_component_count


def test_short_spur_is_pruned():
    centerlines = create_graph([TRUNK, (draw_line((0, 0, -100), (0, 32, -100)), 10)], 0)
    assert count_degrees(centerlines) == (2, 0)


def test_votes_of_two_levels_give_one_chain():
    rng = np.random.default_rng(0)
    votes = AxisPoints.concatenate([create_votes(*TRUNK, rng, cell_px) for cell_px in (2, 4, 8)])
    assert count_degrees(build_graph(cluster_votes(votes), IdealMaps([TRUNK]))) == (2, 0)


def test_restrict_to_axis_ends_where_ring_turns():
    route = trace_from(create_graph([(draw_circle(80), 10)], 0), (0, 80, 0))
    anchor = route.indices[route.nodes.position_px[:, 1].argmax()]
    restricted = route.restrict_to_axis(2, anchor)
    assert restricted.end_reasons == (EndReason.AXIS, EndReason.AXIS)
    assert get_end_points(restricted)[:, 2] == pytest.approx([-73, 73], abs=5)
