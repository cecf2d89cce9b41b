import numpy as np
import pytest

from core.domain.diagnostics import DiagnosticCode
from core.export.messages import format_summary
from tests.distance_fields import compute_line_distance, draw_solid, draw_wall, find_in_dye, make_grid


def draw_vessel_with_narrow_start(*, has_tie):
    points = make_grid(180, 80, 80)
    z = points[..., 0]
    distance = compute_line_distance(points, 40, (1, 0, 0))
    radius = np.interp(z, [45, 70], [14, 22])
    dye = draw_wall(distance, radius, radius + 5)
    if has_tie:
        dye += draw_solid(5 - np.hypot(z - 30, distance - 24))
    return dye


def test_trim_pipettes_removes_tied_end():
    segment = find_in_dye(draw_vessel_with_narrow_start(has_tie=True))
    assert segment.origin_um[[0, -1], 0] == pytest.approx([62, 179], abs=8)
    [diagnostic] = (item for item in segment.diagnostics if item.code is not DiagnosticCode.SEGMENT_END)
    assert diagnostic.code is DiagnosticCode.PIPETTE_TRIMMED
    assert diagnostic.values == {"length_um": pytest.approx(62, abs=8), "end": "start"}
    assert "pipette" in format_summary(segment)


def test_trim_pipettes_keeps_narrow_end_without_tie():
    segment = find_in_dye(draw_vessel_with_narrow_start(has_tie=False))
    assert segment.origin_um[[0, -1], 0] == pytest.approx([0, 179], abs=8)
    assert DiagnosticCode.PIPETTE_TRIMMED not in [diagnostic.code for diagnostic in segment.diagnostics]


def test_pipettes_setting_keeps_tied_end():
    segment = find_in_dye(draw_vessel_with_narrow_start(has_tie=True), pipettes="keep")
    assert segment.origin_um[0, 0] < 3


def test_trim_pipettes_keeps_thick_wall_near_sinus():
    points = make_grid(180, 90, 90)
    radius = np.interp(points[..., 0], [45, 70], [18, 28])
    segment = find_in_dye(draw_wall(compute_line_distance(points, 45, (1, 0, 0)), radius, radius + 200 / radius))
    assert segment.origin_um[0, 0] < 3
