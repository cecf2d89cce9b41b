import numpy as np
import pytest

from core.geometry.slicing import slice_surface


@pytest.mark.parametrize(
    ("axis", "position", "expected_length"), [(0, 20, 16 * np.pi), (0, 3.5, 16 * np.pi), (1, 24.1, 40)]
)
def test_slice_surface_lies_on_cylinder(tube, axis, position, expected_length):
    edges = slice_surface(tube(8, 11).get_surfaces()[0], axis, position)
    assert edges[..., axis] == pytest.approx(position)
    assert np.linalg.norm(edges[..., 1:] - 20, axis=-1) == pytest.approx(8, abs=0.01)
    assert np.linalg.norm(edges[:, 0] - edges[:, 1], axis=-1).sum() == pytest.approx(expected_length, rel=1e-3)


def test_slice_surface_is_empty_outside_cylinder(tube):
    assert slice_surface(tube(8, 11).get_surfaces()[0], 1, 35).size == 0
