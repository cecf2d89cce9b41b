import numpy as np
import pytest

from core.domain.diagnostics import DiagnosticCode
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.stack import Stack
from core.segmentation.pipeline import find_segment, propagate_segment
from tests.batch_files import make_tube_image


def make_tube_stack(center_x_px):
    return Stack(make_tube_image((center_x_px, 14))[None], (1, 1, 1), "a")


def test_propagate_segment_finds_displaced_vessel_and_reports_discontinuity():
    previous = find_segment(make_tube_stack(25)).select_sections(slice(None, None, -1))
    [segment] = propagate_segment(Project(make_tube_stack(100)), RunConfig(), previous).segments
    assert segment.origin_um == pytest.approx(previous.origin_um + np.array([0, 0, 75]), abs=0.5)
    assert segment.diagnostics[-1].code is DiagnosticCode.SERIES_DISCONTINUITY
