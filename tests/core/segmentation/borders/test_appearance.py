import numpy as np
import pytest

from core.domain.enums import SectionFlag
from core.export.exporter import export_project
from core.export.messages import format_summary
from core.measurement.sections import measure_sections
from tests.distance_fields import (
    compute_line_distance,
    draw_solid,
    draw_wall,
    find_in_dye,
    make_grid,
    measure_mean_error,
    measure_radial_errors,
    segment_dye,
)


def compute_axis_distance(points):
    return compute_line_distance(points, 40, (0, 0.1, 1))


@pytest.fixture(scope="module")
def distance():
    return compute_axis_distance(make_grid(80, 80, 80))


@pytest.mark.parametrize(
    ("appearance", "draw_dye", "radii"),
    [
        ("bright", lambda distance: draw_wall(distance, 20, 25), (20, 25)),
        ("dark", lambda distance: 0.6 + 0.4 * draw_solid(20 - distance) - 0.5 * draw_wall(distance, 20, 25), (20, 25)),
        ("filled", lambda distance: draw_solid(20 - distance), (20,)),
        ("lining", lambda distance: 3 * draw_wall(distance, 19.6, 20.4), (20,)),
    ],
)
def test_appearance_is_classified(distance, appearance, draw_dye, radii, tmp_path):
    project = segment_dye(draw_dye(distance), blur_px=0.7)
    [segment] = project.segments
    assert segment.appearance == appearance
    assert segment.border_count == len(radii)
    assert measure_mean_error(segment, compute_axis_distance, *radii) < 0.25
    assert appearance in format_summary(segment).lower()
    assert np.isnan(measure_sections(segment)["wall_thickness_um"]).all() == (len(radii) == 1)
    export_project(project, {"stl": tmp_path / "meshes", "labels": tmp_path / "labels.tif"})
    assert len(list((tmp_path / "meshes").glob("*.stl"))) == 2 * len(radii)


def test_appearance_setting_overrides_classification(distance):
    segment = find_in_dye(draw_wall(distance, 20, 24), appearance="lining")
    assert measure_mean_error(segment, compute_axis_distance, 22) < 0.25


def test_wall_that_fades_to_five_percent_is_found(distance):
    z = make_grid(80, 80, 80)[..., 0]
    segment = find_in_dye(draw_wall(distance, 24, 30) * 0.05 ** ((z - 13) / 54))
    assert measure_radial_errors(segment, compute_axis_distance, 24, 30).mean() < 0.4


@pytest.mark.parametrize(("thickness_px", "expected_fraction"), [(2.5, 1), (9, 0)])
def test_wall_thinner_than_blur_is_flagged(distance, thickness_px, expected_fraction):
    segment = find_in_dye(draw_wall(distance, 20, 20 + thickness_px), blur_px=1.6, appearance="bright")
    assert segment.has_flag(SectionFlag.BLURRED).mean() == pytest.approx(expected_fraction, abs=0.2)
