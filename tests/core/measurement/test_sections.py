from dataclasses import replace

import numpy as np
import pytest

from benchmarks.measurement_error import compute_relative_errors
from core.domain.enums import PointStatus
from core.measurement.end_extension import HALF_SECTION_EXTENSION
from core.measurement.sections import measure_sections
from core.measurement.shape import measure_shape
from core.measurement.summary import summarize_segment
from core.synthetic.analytic import SHAPES


@pytest.mark.parametrize(
    ("section_count", "slope", "pitch"), [(21, 0, 1), (21, 0.5, 1), (21, 0.5, 4), (2, 0, 1), (1, 0, 1)]
)
def test_measure_sections_corrects_for_oblique_sections(tube, section_count, slope, pitch):
    table = measure_sections(tube(8, 11, section_count=section_count, slope=slope, pitch=pitch, center_um=(30, 50)))
    z_um = pitch * np.arange(section_count)
    assert table["inner_diameter_um"] == pytest.approx(16, rel=1e-3)
    assert table["outer_diameter_um"] == pytest.approx(22, rel=1e-3)
    assert table["lumen_area_um2"] == pytest.approx(np.pi * 64, rel=1e-3)
    assert table["wall_area_um2"] == pytest.approx(np.pi * 57, rel=1e-3)
    assert table["wall_thickness_um"] == pytest.approx(3, rel=1e-3)
    assert table["distance_um"] == pytest.approx(z_um * np.hypot(1, slope))
    assert table["x_um"] == pytest.approx(50 + slope * z_um)
    assert table["y_um"] == pytest.approx(30)
    assert table["z_um"] == pytest.approx(z_um)


def test_section_confidence_is_that_of_least_confident_arc(tube):
    segment = tube(8, 11, section_count=3)
    segment.confidence[1, 1, np.arange(-9, 9)] = 0.2
    segment.status[1, :, :45] = PointStatus.INFERRED
    table = measure_sections(segment)
    assert table["confidence"] == pytest.approx([1, 0.2, 1])
    assert table["measured_fraction"] == pytest.approx([1, 0.75, 1])


@pytest.mark.parametrize("pitch", [1, 4])
@pytest.mark.parametrize("shape_name", SHAPES)
def test_true_borders_give_true_measurements(shape_name, pitch):
    tube = SHAPES[shape_name]
    segment = tube.create_segment(pitch)
    assert max(compute_relative_errors(tube, segment).values()) < 0.003
    table = measure_sections(segment) | measure_shape(segment)
    for column, expected in tube.compute_true_measurements().items():
        assert table[column] == pytest.approx(expected, rel=0.01), column

    summary, _ = summarize_segment(segment, HALF_SECTION_EXTENSION)
    half_bend_rad = tube.length_px / tube.bend_radius_px / 2
    assert summary["length_um"] == pytest.approx(120, rel=1e-3)
    assert summary["tortuosity"] == pytest.approx(1 / np.sinc(half_bend_rad / np.pi), rel=2e-3)
    assert table["curvature_per_um"] == pytest.approx(1 / tube.bend_radius_px, rel=0.025, abs=1e-9)
    perimeter_um = abs(np.diff(tube.get_border(0, 9999), append=tube.get_border(0)[0])).sum()
    assert summary["inner_surface_um2"] == pytest.approx(120 * perimeter_um, rel=2e-3)
    assert table["circularity"] == pytest.approx((2 * np.pi * 24 / perimeter_um) ** 2, rel=5e-3)
    assert table["wall_to_lumen_ratio"] == pytest.approx(5 / 48, rel=0.01)


@pytest.mark.parametrize("pitch", [1, 4])
def test_measure_shape_corrects_for_sections_at_45_degrees(tube, pitch):
    table = measure_shape(tube(8, 11, slope=1, pitch=pitch))
    for border, diameter_um in (("inner", 16), ("outer", 22)):
        for quantity in ("min_diameter", "max_diameter", "width"):
            assert table[f"{border}_{quantity}_um"] == pytest.approx(diameter_um, rel=2e-3)
    assert table["circularity"] == pytest.approx(1, abs=1e-3)


def test_width_is_independent_of_z_step():
    flattened = SHAPES["tilted 45°"].create_segment().rescale_coordinates(np.array([0.7, 1, 1]))
    assert measure_shape(flattened)["inner_width_um"] == pytest.approx(48, rel=1e-3)
    assert measure_sections(flattened)["inner_diameter_um"].max() < 45


@pytest.mark.parametrize(("points", "expected_width_um"), [(slice(120), 16), (slice(30, 120), np.nan)])
def test_open_arc_has_width_only_if_it_includes_both_sides(tube, points, expected_width_um):
    segment = tube(8, 11, axis=2)
    rotated = replace(segment, points_um=np.roll(segment.points_um, 15, 2), is_closed=False)
    widths_um = measure_shape(rotated.select_sections(slice(None), points))["inner_width_um"]
    assert widths_um == pytest.approx(np.full(21, expected_width_um), rel=1e-3, nan_ok=True)
