from dataclasses import replace

import numpy as np
import pytest

from core.domain.diagnostics import DiagnosticCode
from core.export.messages import format_summary
from core.geometry.frames import SectionFrames, normalize_vectors
from core.measurement.quality_checks import collect_diagnostics

FLATTENING_ZYX = np.array([0.75, 1, 1])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_round_lumen_is_not_reported(tube, axis):
    assert collect_diagnostics(tube(10, 12, axis=axis)) == ()


@pytest.mark.parametrize("axis", [1, 2])
def test_lumen_flattened_along_z_is_reported(tube, axis):
    segment = tube(10, 12, axis=axis).rescale_coordinates(FLATTENING_ZYX)
    [diagnostic] = collect_diagnostics(segment)
    assert diagnostic.code is DiagnosticCode.FLATTENED_LUMEN
    assert diagnostic.values == {"height_to_width": pytest.approx(0.75, abs=0.005)}
    assert "flattened along z, to 75%" in format_summary(segment)


def test_vessel_along_z_is_not_reported_as_flattened(tube):
    assert collect_diagnostics(tube(10, 12, axis=0).rescale_coordinates(FLATTENING_ZYX)) == ()


@pytest.mark.parametrize("slope", [0, 0.5])
def test_z_step_that_is_twice_too_long_is_reported(tube, slope):
    origins_um = np.outer(np.arange(21), [slope, 0, 1])
    frames = SectionFrames.from_tangents(origins_um, normalize_vectors(np.gradient(origins_um, axis=0)))
    segment = replace(tube(10, 12), origin_um=frames.origin, axes=frames.axes)
    stretched = segment.rescale_coordinates(np.array([2, 1, 1]))
    [diagnostic] = collect_diagnostics(stretched)
    assert diagnostic.code is DiagnosticCode.STRETCHED_LUMEN
    assert "check the z step" in format_summary(stretched)
