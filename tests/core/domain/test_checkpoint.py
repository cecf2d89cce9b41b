from dataclasses import replace

import numpy as np
import pytest

from core.domain.checkpoint import Checkpoint, NetworkWeights

NETWORK = NetworkWeights("unet", {"widths": (4, 8)}, {"first.weight": np.ones((2, 3), np.float16)})
CHECKPOINT = Checkpoint(
    method="tuned", networks={"lumen": NETWORK}, arrays={"transition": np.eye(2)}, calibration={"diffusion": False}
)


def test_sha256_ignores_name_description_and_metrics():
    assert replace(CHECKPOINT, name="a", description="b", metrics={"c": 1}).sha256 == CHECKPOINT.sha256


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "oss-hmm"},
        {"arrays": {"transition": 2 * np.eye(2)}},
        {"arrays": {"transition": np.eye(2).ravel()}},
        {"calibration": {"diffusion": True}},
        {"networks": {"emission": NETWORK}},
        {"networks": {"lumen": replace(NETWORK, config={"widths": (4, 9)})}},
        {"networks": {"lumen": replace(NETWORK, weights={"first.weight": np.zeros((2, 3), np.float16)})}},
    ],
)
def test_sha256_depends_on_everything_that_affects_results(changes):
    assert replace(CHECKPOINT, **changes).sha256 != CHECKPOINT.sha256
