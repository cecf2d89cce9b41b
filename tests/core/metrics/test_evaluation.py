from dataclasses import replace

import numpy as np
import pytest

from core.domain.ground_truth import GroundTruthContours
from core.domain.labels import LUMEN, WALL
from core.domain.stack import Stack
from core.metrics.evaluation import score_sections, summarize_scores
from core.utils.errors import InputError

PIXEL_UM = 0.5
CENTER_UM = (30.15, 29.8)


def make_cylinder_labels(axis=0):
    """Return 6 planes along `axis` with radii of 30 and 40 px (15 and 20 µm) about `CENTER_UM`."""
    _, rows, columns = np.indices((6, 120, 120))
    radius_px = np.hypot(rows - CENTER_UM[0] / PIXEL_UM, columns - CENTER_UM[1] / PIXEL_UM)
    labels = np.select([radius_px < 30, radius_px < 40], [LUMEN, WALL]).astype(np.uint8)
    return Stack(np.moveaxis(labels, 0, axis)[None], (PIXEL_UM, PIXEL_UM, PIXEL_UM), "labels.tif")


def evaluate_segment(segment, labels):
    ground_truth = GroundTruthContours.from_labels(labels, labels)
    return summarize_scores(score_sections(segment, labels, ground_truth), PIXEL_UM)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_score_sections_matches_analytic_values_for_concentric_circles(tube, axis):
    segment = tube(13.5, 22, section_count=6, axis=axis, pitch=PIXEL_UM, center_um=CENTER_UM)
    summary = evaluate_segment(segment, make_cylinder_labels(axis))
    inner = summary["inner"]
    outer = summary["outer"]
    assert (inner["amd_px"], inner["amd_um"], outer["amd_px"]) == pytest.approx((3, 1.5, 4), abs=0.15)
    assert 3 < inner["hausdorff_px"] < 3.6
    assert (inner["area_overlap_percent"], inner["sensitivity_percent"]) == pytest.approx((81, 81), abs=0.5)
    assert outer["area_overlap_percent"] == pytest.approx(100 * 40**2 / 44**2, abs=0.5)
    assert (inner["specificity_percent"], outer["sensitivity_percent"]) == (100, 100)
    expected_specificity = 100 * (120**2 - np.pi * 44**2) / (120**2 - np.pi * 40**2)
    assert outer["specificity_percent"] == pytest.approx(expected_specificity, abs=0.3)


def test_score_sections_matches_analytic_distances_for_shifted_circle(tube):
    segment = tube(15, 20, section_count=6, pitch=PIXEL_UM, center_um=(30.15, 32.3))
    inner = evaluate_segment(segment, make_cylinder_labels())["inner"]
    assert inner["amd_px"] == pytest.approx(5 * 2 / np.pi, abs=0.1)
    assert inner["hausdorff_px"] == pytest.approx(5, abs=0.5)


def test_hausdorff_distance_includes_protrusion_of_ground_truth(tube):
    labels = make_cylinder_labels()
    protrusion = labels.image[0, :, 58:63, 60:111]
    protrusion[protrusion == 0] = WALL
    segment = tube(15, 20, section_count=6, pitch=PIXEL_UM, center_um=CENTER_UM)
    assert evaluate_segment(segment, labels)["outer"]["hausdorff_px"] == pytest.approx(11, abs=0.3)


def test_summarize_scores_counts_labeled_and_missed_sections(tube):
    labels = make_cylinder_labels()
    labels.image[0, [0, 2, 3, 4]] = 0
    # An isolated voxel must not affect the scores.
    labels.image[0, 1, 2, 2] = LUMEN
    summary = evaluate_segment(tube(15, 20, section_count=3, pitch=PIXEL_UM, center_um=CENTER_UM), labels)
    assert (summary["labelled_sections"], summary["missed_sections"]) == (2, 1)
    assert summary["inner"]["amd_px"] < 0.25
    assert summary["inner"]["area_overlap_percent"] == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize(
    ("corrupt_image", "expected_message"),
    [
        (lambda image: image[:, 1:], "shape"),
        (lambda image: image * 100, "values"),
        (lambda image: image % 2, "no section"),
    ],
)
def test_ground_truth_from_labels_rejects_invalid_labels(corrupt_image, expected_message):
    labels = make_cylinder_labels()
    with pytest.raises(InputError, match=expected_message):
        GroundTruthContours.from_labels(replace(labels, image=corrupt_image(labels.image)), labels)
