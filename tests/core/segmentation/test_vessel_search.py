"""The search on branched, looped and crowded vessels, which are drawn without the phantom generator."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial import KDTree

from core.domain.diagnostics import DiagnosticCode
from core.domain.enums import Appearance, EndReason, SectionFlag
from core.measurement.sections import measure_sections
from tests.distance_fields import compute_line_distance, draw_solid, draw_wall, find_in_dye, make_grid


def compute_polyline_distance(shape, *corners):
    points = np.concatenate([np.linspace(start, end, 200) for start, end in pairwise(corners)])
    return KDTree(points).query(make_grid(*shape), distance_upper_bound=22)[0].clip(max=22)


def get_end_reasons(segment):
    return [item.values["reason"] for item in segment.diagnostics if item.code is DiagnosticCode.SEGMENT_END]


@pytest.fixture(scope="module")
def fork_dye():
    shape = (40, 130, 170)
    wide = compute_polyline_distance(shape, (20, 65, -10), (20, 65, 80), (20, 110, 180)) - 12
    narrow = compute_polyline_distance(shape, (20, 65, 80), (20, 15, 180)) - 8
    return draw_wall(np.minimum(wide, narrow), 0, 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed_zyx", [None, (20, 65, 20)])
def test_route_takes_wider_arm_and_flags_junction(fork_dye, seed_zyx):
    segment = find_in_dye(fork_dye, seed_zyx=seed_zyx)
    assert segment.origin_um[[0, -1], 1] == pytest.approx([65, 104], abs=4)
    assert np.nanmax(measure_sections(segment)["inner_diameter_um"]) < 28
    junction_x_um = segment.origin_um[segment.has_flag(SectionFlag.BRANCH), 2]
    assert junction_x_um.size
    assert abs(junction_x_um - 95).max() < 35
    assert get_end_reasons(segment) == [EndReason.BOUNDARY] * 2


@pytest.mark.slow
def test_result_does_not_depend_on_position_of_seed_in_lumen(fork_dye):
    first, second = (find_in_dye(fork_dye, seed_zyx=seed_zyx) for seed_zyx in ((20, 65, 10), (14, 71, 50)))
    assert np.array_equal(first.get_surfaces(), second.get_surfaces())


def test_blind_end_has_no_evidence():
    dye = draw_wall(compute_line_distance(make_grid(110, 44, 44), 22, (1, 0, 0)), 10, 13)
    dye[70:] = 0
    assert get_end_reasons(find_in_dye(dye)) == [EndReason.BOUNDARY, EndReason.NO_EVIDENCE]


@pytest.mark.slow
def test_u_turn_with_touching_limbs_keeps_its_length():
    z, y, x = np.moveaxis(make_grid(44, 80, 110), -1, 0)
    distance = np.hypot(z - 22, np.hypot(y - 40, np.maximum(x - 70, 0)) - 16)
    table = measure_sections(find_in_dye(draw_wall(distance, 12, 16)))
    assert table["distance_um"][-1] == pytest.approx(140 + 16 * np.pi, rel=0.03)


@pytest.mark.slow
def test_filled_capillary_is_found_without_seed():
    distance = compute_polyline_distance((30, 90, 120), (12, 20, -5), (15, 50, 40), (18, 55, 80), (15, 30, 125))
    segment = find_in_dye(draw_solid(2.5 - distance), blur_px=0.7)
    assert segment.appearance is Appearance.FILLED
    assert np.ptp(segment.origin_um[:, 2]) > 110
    assert np.median(measure_sections(segment)["inner_diameter_um"]) == pytest.approx(5, abs=0.6)


@pytest.mark.slow
def test_dye_in_lumen_leaves_wall_bright():
    distance = compute_line_distance(make_grid(60, 64, 64), 32, (1, 0, 0))
    segment = find_in_dye(draw_wall(distance, 18, 23) + 0.8 * draw_solid(18 - distance))
    assert segment.appearance is Appearance.BRIGHT
    assert np.median(measure_sections(segment)["inner_diameter_um"]) == pytest.approx(36, rel=0.03)
