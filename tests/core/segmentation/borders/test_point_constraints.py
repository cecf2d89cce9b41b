from functools import reduce

import numpy as np
import pytest

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import PointConstraint
from core.domain.enums import PointStatus
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.export.messages import format_summary
from core.geometry import contours
from core.io.project_file import load_project, save_project
from core.segmentation.pipeline import segment_project
from tests.factories import constrain_project
from tests.misleading_wall import (
    CENTER_UM,
    INNER_RADIUS_UM,
    MISLEADING_SECTIONS,
    OUTER_RADIUS_UM,
    make_misleading_stack,
    measure_border_errors,
)


def apply_constraints(project, constraints):
    return reduce(constrain_project, constraints, project)


def create_constraint_at_worst_point(segment):
    errors_um = measure_border_errors(segment)
    border, section, point = np.unravel_index(errors_um.argmax(), errors_um.shape)
    z, y, x = segment.get_surfaces()[border, section, point]
    radius_um = (INNER_RADIUS_UM, OUTER_RADIUS_UM)[border]
    true_point = CENTER_UM + radius_um * np.exp(1j * np.angle(complex(x, y) - CENTER_UM))
    return PointConstraint(int(border), (z, true_point.imag, true_point.real))


def measure_residual_um(segment, constraint):
    z, y, x = constraint.position_um
    section = abs(segment.origin_um[:, 0] - z).argmin()
    contour = segment.get_surfaces()[constraint.border, section] @ np.array([0, 1j, 1])
    return contours.compute_distance_to_contour(np.array([complex(x, y)]), contour).item()


@pytest.fixture(scope="module")
def correct_project():
    """The sheet lies on the wall, so the borders need no correction."""
    return segment_project(Project(make_misleading_stack(0, 0)), RunConfig(Settings(axis="z", max_thickness_um=6)))


@pytest.mark.parametrize(
    ("seed", "sheet_offset_px", "row_count"), [(0, 8, None), (2, 12, None), (3, -6, None), (5, 8, 58)]
)
def test_three_constraints_correct_misleading_sections(seed, sheet_offset_px, row_count):
    stack = make_misleading_stack(seed, sheet_offset_px, slice(row_count))
    project = segment_project(Project(stack), RunConfig(Settings(axis="z")))
    [original] = project.segments
    is_wrong = measure_border_errors(original) > 2
    assert is_wrong.any((0, 2))[MISLEADING_SECTIONS].all()

    for _ in range(3):
        project = constrain_project(project, create_constraint_at_worst_point(project.segments[0]))
    [segment] = project.segments
    constraints = segment.edits.point_constraints
    assert measure_border_errors(segment)[is_wrong].mean() < 1
    assert max(measure_residual_um(segment, constraint) for constraint in constraints) < 0.25
    assert (segment.status == PointStatus.SET_BY_USER).sum() >= len(constraints) > 0
    assert np.array_equal(segment.get_surfaces()[:, :8], original.get_surfaces()[:, :8])


@pytest.mark.parametrize("seed", range(6))
def test_random_constraint_is_met_without_crossing_borders(correct_project, seed):
    rng = np.random.default_rng(seed)
    point = CENTER_UM + rng.uniform(12, 42) * np.exp(1j * rng.uniform(0, 7))
    constraint = PointConstraint(seed % 2, (int(rng.integers(80)), point.imag, point.real))
    [segment] = constrain_project(correct_project, constraint).segments
    assert measure_residual_um(segment, constraint) < 0.25
    assert (np.diff(abs(segment.get_contours()), axis=1) > 0).all()


def test_constraints_override_thickness_range(correct_project):
    constraints = [PointConstraint(0, (10, 50, 72)), PointConstraint(1, (10, 50, 84))]
    [segment] = apply_constraints(correct_project, constraints).segments
    assert max(measure_residual_um(segment, constraint) for constraint in constraints) < 0.25
    assert Diagnostic(DiagnosticCode.CONSTRAINT_OUTSIDE_THICKNESS_RANGE) in segment.diagnostics
    assert "thickness range" in format_summary(segment)


def test_replaced_constraint_loses_its_diagnostic(correct_project):
    diagnostic = Diagnostic(DiagnosticCode.CONSTRAINT_OUTSIDE_THICKNESS_RANGE)
    constraints = [PointConstraint(0, (10, 50, 74)), PointConstraint(1, (10, 50, 84)), PointConstraint(1, (60, 50, 79))]
    project = apply_constraints(correct_project, constraints)
    assert diagnostic in project.segments[0].diagnostics
    [segment] = constrain_project(project, PointConstraint(1, (10, 50, 79))).segments
    assert diagnostic not in segment.diagnostics


def test_constraints_are_saved_and_rescaled_with_voxel_size(correct_project, tmp_path):
    replaced = PointConstraint(1, (10, 50, 82))
    replacement = PointConstraint(1, (10, 50, 83))
    off_segment = PointConstraint(0, (500, 0, 0))
    save_project(apply_constraints(correct_project, [replaced, replacement, off_segment]), tmp_path / "a.h5")
    [segment] = load_project(tmp_path / "a.h5").with_calibration((2, 1, 1)).segments
    assert segment.edits.point_constraints == (PointConstraint(1, (20, 50, 83)), PointConstraint(0, (1000, 0, 0)))
    assert Diagnostic(DiagnosticCode.CONSTRAINT_OFF_SEGMENT) in segment.diagnostics
    assert "not applied" in format_summary(segment)
