import numpy as np
import pytest

from core.domain.diagnostics import DiagnosticCode
from core.export.exporter import export_project
from core.export.messages import format_summary
from core.measurement.sections import measure_sections
from tests.distance_fields import (
    compute_line_distance,
    draw_wall,
    find_in_dye,
    make_grid,
    measure_radial_errors,
    segment_dye,
)

pytestmark = pytest.mark.parametrize("imaged_fraction", [0.4, 0.7])


def compute_axis_distance(points):
    return compute_line_distance(points, 50, (0, 0, 1))


def draw_partial_vessel(imaged_fraction):
    plane_count = round(50 - 33 * np.cos(np.pi * imaged_fraction))
    return draw_wall(compute_axis_distance(make_grid(plane_count, 100, 110)), 30, 36)


def test_missing_side_is_open_by_default(imaged_fraction, tmp_path):
    project = segment_dye(draw_partial_vessel(imaged_fraction))
    [segment] = project.segments
    assert measure_radial_errors(segment, compute_axis_distance, 30, 36).mean() < 0.4
    arc_rad = np.ptp(np.unwrap(np.angle(segment.get_contours(50)[0])))
    assert arc_rad == pytest.approx(2 * np.pi * imaged_fraction, abs=0.3)
    table = measure_sections(segment)
    assert np.isnan(table["lumen_area_um2"]).all()
    assert table["wall_thickness_um"] == pytest.approx(6, abs=0.5)
    [diagnostic] = (item for item in segment.diagnostics if item.code is not DiagnosticCode.SEGMENT_END)
    assert diagnostic.code is DiagnosticCode.PARTLY_IMAGED_OPEN
    assert diagnostic.values == {"imaged_fraction": pytest.approx(imaged_fraction, abs=0.04)}
    assert "`missing_side=circle`" in " ".join(export_project(project, {"stl": tmp_path}))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["inner.stl", "meshes.txt", "outer.stl"]


def test_missing_side_is_completed_as_circle(imaged_fraction):
    segment = find_in_dye(draw_partial_vessel(imaged_fraction), missing_side="circle")
    table = measure_sections(segment)
    assert table["inner_diameter_um"] == pytest.approx(60, abs=1.5)
    assert table["measured_fraction"] == pytest.approx(imaged_fraction, abs=0.04)
    [diagnostic] = (item for item in segment.diagnostics if item.code is not DiagnosticCode.SEGMENT_END)
    assert diagnostic.code is DiagnosticCode.PARTLY_IMAGED_COMPLETED
    assert diagnostic.values == {"imaged_fraction": pytest.approx(imaged_fraction, abs=0.04)}
    assert "completed as a circle" in format_summary(segment)
