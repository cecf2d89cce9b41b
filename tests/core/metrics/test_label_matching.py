from dataclasses import replace

import numpy as np
import pytest

from core.domain.ground_truth import GroundTruthContours
from core.domain.labels import LUMEN
from core.domain.stack import Stack
from core.meshing.voxelization import voxelize_segments
from core.metrics.evaluation import score_sections, summarize_scores
from core.metrics.label_matching import select_vessel_labels

STACK = Stack(np.zeros((1, 24, 40, 70), np.uint8), (1, 1, 1), "a.tif")


def render_labels(*segments):
    return voxelize_segments(segments, STACK.shape_zyx, STACK.get_spacing_um())


def trace_labels(labels):
    return GroundTruthContours.from_labels(replace(STACK, image=labels[None]), STACK)


def evaluate_segment(labels, segment, other_segments=()):
    ground_truth = select_vessel_labels(trace_labels(labels), STACK, segment, other_segments)
    return summarize_scores(score_sections(segment, STACK, ground_truth), 1)


@pytest.mark.parametrize("plane_step", [1, 5])
@pytest.mark.parametrize("has_other_segment", [False, True])
@pytest.mark.parametrize("column_um", [42.6, 55], ids=["touching", "separate"])
def test_select_vessel_labels_finds_each_vessel(tube, column_um, has_other_segment, plane_step):
    segments = [tube(11, 14, section_count=24), tube(6, 9, section_count=24, center_um=(20, column_um))]
    labels = render_labels(*segments)
    labels[np.arange(24) % plane_step > 0] = 0
    for segment, other_segment in (segments, segments[::-1]):
        summary = evaluate_segment(labels, segment, [other_segment] if has_other_segment else [])
        assert (summary["labelled_sections"], summary["missed_sections"]) == (len(range(0, 24, plane_step)), 0)
        assert summary["inner"]["area_overlap_percent"] == 100
        assert summary["outer"]["area_overlap_percent"] > 97


def test_select_vessel_labels_uses_axis_of_each_vessel(tube):
    segments = [tube(11, 14, section_count=24), tube(5, 8, section_count=40, axis=1, center_um=(12, 55))]
    ground_truth = trace_labels(render_labels(*segments))
    own_truths = [select_vessel_labels(ground_truth, STACK, segment) for segment in segments]
    assert [(truth.axis, len(truth.plane_indices)) for truth in own_truths] == [(0, 24), (1, 40)]


def test_select_vessel_labels_counts_errors_against_own_vessel(tube):
    large_segment = tube(11, 14, section_count=24)
    labels = render_labels(large_segment, tube(6, 9, section_count=24, center_um=(20, 55)))
    short_segment = tube(6, 9, section_count=16, center_um=(20, 55))
    # The last two sections lie in the other vessel.
    short_segment.origin_um[-2:, 2] = 20
    summary = evaluate_segment(labels, short_segment, [large_segment])
    assert (summary["labelled_sections"], summary["missed_sections"]) == (24, 8)
    assert summary["inner"]["amd_px"] > 2


def test_select_vessel_labels_returns_none_for_unlabeled_vessel(tube):
    labeled_segment = tube(11, 14, section_count=24)
    ground_truth = trace_labels(render_labels(labeled_segment))
    assert select_vessel_labels(ground_truth, STACK, tube(6, 9, center_um=(20, 55)), [labeled_segment]) is None


@pytest.mark.parametrize("column_um", [20, 55], ids=["hit", "miss"])
def test_select_vessel_labels_preserves_single_vessel(tube, column_um):
    labels = render_labels(tube(9, 16, section_count=24))
    # A hole in the wall, and a labeled section that is not connected to the others.
    labels[:, 19:22, 32:34] = LUMEN
    labels[12:] = 0
    labels[20] = np.roll(labels[0], 30, axis=1)
    ground_truth = trace_labels(labels)
    own_truth = select_vessel_labels(ground_truth, STACK, tube(6, 9, section_count=10, center_um=(20, column_um)))
    assert np.array_equal(own_truth.plane_indices, ground_truth.plane_indices)
    assert np.array_equal(own_truth.borders, ground_truth.borders)
