from dataclasses import replace

import numpy as np
import pytest

from core.domain.annotations import ContourAnnotation
from core.domain.channels import ChannelSelection
from core.domain.diagnostics import DiagnosticCode
from core.domain.edits import PointConstraint
from core.domain.project import Project
from core.io.project_file import load_project, save_project
from core.measurement.sections import measure_sections
from core.segmentation.pipeline import segment_project
from core.training.annotation_dataset import extract_labeled_stacks
from core.utils.arrays import as_triple
from tests.factories import constrain_project


@pytest.fixture(scope="module")
def degraded_project(stack):
    """The result for `stack` with saturated hot pixels, and with a scan offset across its vessel."""
    image = stack.image.astype(np.uint16)
    image[..., 1::2] = np.roll(image[..., 1::2], 4, axis=2)
    image[..., 3::11, 4::13] = 65535
    return segment_project(Project(replace(stack, image=image)))


def measure_thickness_um(project):
    return np.median(measure_sections(project.get_segment(1))["wall_thickness_um"])


def test_search_and_pin_read_corrected_image(project, degraded_project):
    expected_um = measure_thickness_um(project)
    assert measure_thickness_um(degraded_project) == pytest.approx(expected_um, rel=0.05)

    segment = degraded_project.get_segment(1)
    position_um = as_triple(segment.get_surfaces()[0, len(segment) // 2, 0])
    pinned = constrain_project(degraded_project, PointConstraint(0, position_um)).get_segment(1)
    assert abs(pinned.points_um - segment.points_um).max() < 0.5
    assert pinned.confidence.mean() == pytest.approx(segment.confidence.mean(), abs=0.02)


def test_project_keeps_stored_pixels_and_reports_corrections(degraded_project, tmp_path):
    save_project(degraded_project, tmp_path / "project.h5")
    loaded = load_project(tmp_path / "project.h5")
    assert (loaded.stack.image[..., 3::11, 4::13] == 65535).all()
    values_by_code = {diagnostic.code: diagnostic.values for diagnostic in loaded.get_segment(1).diagnostics}
    assert values_by_code[DiagnosticCode.HOT_PIXELS_CORRECTED] == {"count": (loaded.stack.image[0, 0] == 65535).sum()}
    expected_values = {"offset_px": pytest.approx(4, abs=0.1), "axis": "y"}
    assert values_by_code[DiagnosticCode.SCAN_OFFSET_CORRECTED] == expected_values


def test_training_reads_corrected_image(degraded_project):
    annotation = ContourAnnotation(degraded_project.get_segment(1).get_surfaces()[:, 50], is_drawn=False)
    [labeled] = extract_labeled_stacks(degraded_project.stack, ChannelSelection(), [annotation])
    assert labeled.stack.image.max() <= 255
