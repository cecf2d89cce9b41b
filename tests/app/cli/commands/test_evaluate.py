import json

import numpy as np
import pytest

from core.domain.stack import Stack
from core.io.project_file import save_project
from core.io.tiff_file import write_tiff
from core.meshing.voxelization import voxelize_segments
from tests.factories import make_project

STACK = Stack(np.zeros((1, 6, 40, 100), np.uint8), (1, 1, 1), "a.tif")
ARGV = ("evaluate", "a.h5", "--truth", "labels.tif")


@pytest.fixture
def segments(tube, tmp_path):
    """Three segments, of which the first two are labeled in labels.tif."""
    segments = [
        tube(radius, radius + 3, section_count=6, center_um=(20, x)) for radius, x in ((6, 55), (11, 20), (6, 85))
    ]
    write_tiff(tmp_path / "labels.tif", voxelize_segments(segments[:2], STACK.shape_zyx, (1, 1, 1)), (1, 1, 1), "test")
    return segments


def test_evaluate_scores_each_vessel_against_own_label(run_expecting_success, segments, tmp_path):
    save_project(make_project(STACK, *segments), tmp_path / "a.h5")
    summary = json.loads(run_expecting_success(*ARGV, "--json"))
    vessels = summary["vessels"]
    assert [(vessel["vessel"], vessel["labelled_sections"]) for vessel in vessels] == [(1, 6), (2, 6), (3, 0)]
    assert [vessel["outer"]["area_overlap_percent"] for vessel in vessels[:2]] == [100, 100]
    assert summary["inner"] == vessels[0]["inner"]

    text = run_expecting_success(*ARGV)
    assert text.startswith("Vessel 1\nMean (SD) over 6")
    assert text.endswith("\n\nVessel 3\nNo labelled sections\n")


def test_evaluate_prints_single_vessel_without_id(run_expecting_success, segments, tmp_path):
    save_project(make_project(STACK, segments[0]), tmp_path / "a.h5")
    summary = json.loads(run_expecting_success(*ARGV, "--json"))
    assert list(summary) == ["labelled_sections", "missed_sections", "inner", "outer"]
    assert summary["inner"]["area_overlap_percent"] == 100
    assert run_expecting_success(*ARGV).startswith("Mean (SD) over 6")
