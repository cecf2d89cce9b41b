import numpy as np
import pytest

from core.synthetic.pose import Pose


@pytest.mark.parametrize("seed", range(5))
def test_pose_to_specimen_inverts_to_stack(seed):
    rng = np.random.default_rng(seed)
    pose = Pose(np.linalg.qr(rng.normal(size=(3, 3)))[0], rng.normal(size=3), 40, 30, 30, rng.uniform(0, 1.4))
    axial_positions = rng.uniform(-50, 130, 300)
    section_points = rng.uniform(-20, 20, (300, 2)) @ [1, 1j]
    actual = pose.to_specimen(pose.to_stack(axial_positions, section_points))
    assert actual[0] == pytest.approx(axial_positions)
    assert actual[1] == pytest.approx(section_points)
