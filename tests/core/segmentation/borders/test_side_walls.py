from dataclasses import replace

import numpy as np
import pytest

from benchmarks.measurement_error import compute_relative_errors, segment_rendered_tube
from core.domain.enums import PointStatus
from core.export.messages import format_summary
from core.geometry.frames import normalize_vectors
from core.measurement.sections import measure_sections
from core.measurement.shape import measure_shape
from core.segmentation.pipeline import find_segment
from core.synthetic.analytic import SHAPES


@pytest.mark.parametrize(("shape_name", "z_step"), [("straight", 4), ("elliptical", 1)])
def test_wall_thinner_than_z_blur_takes_thickness_from_sides(shape_name, z_step):
    tube = replace(SHAPES[shape_name], wall_px=3, length_px=40)
    segment = segment_rendered_tube(tube, z_step, 6)
    relative_errors = compute_relative_errors(tube, segment)
    assert max(relative_errors["inner_diameter_um"], relative_errors["outer_diameter_um"]) < 0.02
    assert relative_errors["wall_thickness_um"] < 0.15

    inner_surface, outer_surface = segment.get_surfaces()
    normal_z = abs(normalize_vectors(inner_surface - outer_surface)[1:-1, :, 0])
    is_from_sides = segment.status[1:-1, 0] == PointStatus.FROM_SIDES
    assert is_from_sides[normal_z > 0.95].mean() > 0.9
    assert not is_from_sides[normal_z < 0.5].any()
    inferred_fraction = np.median(measure_shape(segment)["thickness_inferred_fraction"])
    assert inferred_fraction == pytest.approx(is_from_sides.mean(), abs=0.05)
    assert "sides" in format_summary(segment)


def test_resolved_wall_keeps_measured_thickness(project):
    assert not (project.segments[0].status == PointStatus.FROM_SIDES).any()


def test_saturated_wall_is_not_fitted_as_thicker(monkeypatch):
    stack = replace(SHAPES["straight"], wall_px=4, length_px=40).render_stack(1, 4)
    saturated_stack = replace(stack, image=np.minimum(stack.image, 21))
    corrected = find_segment(saturated_stack)
    monkeypatch.setattr("core.segmentation.borders.solver.infer_thickness_from_sides", lambda decoded, _: decoded)
    uncorrected = find_segment(saturated_stack)
    assert (corrected.status == PointStatus.FROM_SIDES).any()
    uncorrected_thickness_um = measure_sections(uncorrected)["wall_thickness_um"].mean()
    assert measure_sections(corrected)["wall_thickness_um"].mean() < 1.03 * uncorrected_thickness_um
