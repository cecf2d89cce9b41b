from dataclasses import replace
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import Edits
from core.domain.methods import METHODS
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.editing.intervals import with_flow
from core.geometry.frames import SectionFrames, normalize_vectors
from core.segmentation import pipeline
from core.segmentation.section_order import order_sections
from tests.batch_files import make_tube_image

REVERSED = slice(None, None, -1)


def make_segment(tube, origins_um):
    """Return a tube whose sections are perpendicular to the path through `origins_um`."""
    frames = SectionFrames.from_tangents(origins_um, normalize_vectors(np.gradient(origins_um, axis=0)))
    return replace(tube(4, 5, section_count=len(frames)), origin_um=frames.origin, axes=frames.axes)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("slope", [-0.5, 0, 0.5])
def test_tube_near_axis_ascends_along_it(tube, axis, slope):
    segment = tube(4, 5, axis=axis, slope=slope)
    for found in (segment, segment.select_sections(REVERSED)):
        assert np.array_equal(order_sections(found).origin_um, segment.origin_um)


def test_order_is_stable_near_every_diagonal(tube):
    rng = np.random.default_rng(0)
    for direction in set(product((-1, 0, 1), repeat=3)) - {(0, 0, 0)}:
        signs = set()
        for step in (1, -1) * 4:
            origins_um = np.outer(np.linspace(0, 100, 5), direction + rng.uniform(-0.05, 0.05, 3))[::step]
            ordered_um = order_sections(make_segment(tube, origins_um)).origin_um
            signs.add(np.sign((ordered_um[-1] - ordered_um[0]) @ direction))
        assert len(signs) == 1, direction


@pytest.mark.parametrize("sections", [slice(3, None), slice(-3), slice(-4, None, -1), slice(None, 2, -1)])
def test_u_shape_starts_in_same_arm_whichever_is_longer(tube, sections):
    angles = np.linspace(0, np.pi, 40)
    origins_um = np.stack([0 * angles, 40 * np.sin(angles), -20 * np.cos(angles)], 1)
    assert order_sections(make_segment(tube, origins_um[sections])).origin_um[0, 2] < 0


def test_drift_in_thin_stack_keeps_plane_order(tube):
    segment = tube(20, 25, section_count=3, slope=-2)
    assert order_sections(segment) is segment


def test_reversal_keeps_flow_and_renames_trimmed_end(tube):
    found = with_flow(tube(4, 5).select_sections(REVERSED), 1)
    found = found.with_diagnostics(Diagnostic(DiagnosticCode.PIPETTE_TRIMMED, {"length_um": 2, "end": "start"}))
    ordered = order_sections(found)
    assert ordered.flow_direction == -1
    assert ordered.diagnostics[0].values == {"length_um": 2, "end": "end"}


@pytest.mark.parametrize("method", METHODS)
def test_find_segment_orders_result_of_every_method(tube, stack, monkeypatch, method):
    segment = tube(4, 5)
    implementation = Mock(find_segment=Mock(return_value=segment.select_sections(REVERSED)))
    monkeypatch.setattr(pipeline, "create_method", lambda _: implementation)
    monkeypatch.setattr(pipeline, "resolve_checkpoint", lambda config: config)
    found = pipeline.find_segment(stack, RunConfig(Settings(method=method)))
    assert np.array_equal(found.origin_um, segment.origin_um)


def test_edited_centerline_keeps_its_order_in_image_planes():
    stack = Stack(make_tube_image((38, 14))[None], (1, 1, 1), "a")
    segment = pipeline.find_segment(stack, edits=Edits(centerline_um=((5, 35, 38), (0, 35, 38))))
    assert segment.origin_um[:, 0].tolist() == [5, 4, 3, 2, 1, 0]
