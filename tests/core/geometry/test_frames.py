import numpy as np
import pytest

from core.geometry.frames import SectionFrames, normalize_vectors


def make_random_frames(rng):
    tangents = normalize_vectors(rng.normal(size=3) + 0.03 * rng.normal(size=(200, 3)).cumsum(0))
    return SectionFrames.from_tangents(tangents.cumsum(0), tangents), tangents


@pytest.mark.parametrize("seed", range(10))
def test_from_tangents_is_orthonormal_perpendicular_and_rotation_minimizing(seed):
    frames, tangents = make_random_frames(np.random.default_rng(seed))
    assert frames.axes @ frames.axes.mT == pytest.approx(np.tile(np.eye(2), (200, 1, 1)))
    assert frames.axes @ tangents[..., None] == pytest.approx(0, abs=1e-9)
    first, second = frames.axes.swapaxes(0, 1)
    assert (first[:-1] * second[1:] - second[:-1] * first[1:]).sum(1) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_project_inverts_to_stack_coordinates(seed):
    rng = np.random.default_rng(seed)
    frames, _ = make_random_frames(rng)
    points = rng.normal(size=(200, 4, 2)) @ [1, 1j]
    heights = rng.normal(size=(200, 4))
    actual = frames.project(frames.to_stack_coordinates(points) + heights[..., None] * frames.normal[:, None])
    assert actual[0] == pytest.approx(points)
    assert actual[1] == pytest.approx(heights)
