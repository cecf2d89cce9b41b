from dataclasses import replace

import numpy as np
import pytest

from core.domain.stack import Stack
from core.synthetic.analytic import AnalyticTube
from tests.factories import make_project


@pytest.fixture(scope="session")
def bent_tube():
    return AnalyticTube(radius_px=12, wall_px=4, length_px=60, bend_radius_px=50, aspect_ratio=1.3)


@pytest.fixture(scope="session")
def bent_project(bent_tube):
    """The exact borders of `bent_tube`. Channel 2 holds each voxel's z in µm, and the names contain markup."""
    stack = bent_tube.render_stack(2, 1, photon_count=1000)
    z_um = np.broadcast_to(2.0 * np.arange(stack.shape_zyx[0])[:, None, None], stack.shape_zyx)
    image = np.stack([stack.image[0], z_um]).astype(np.uint16)
    name = "<b>$a^$ & 血管 é"
    return make_project(replace(stack, image=image, name=name, channel_names=("a", name)), bent_tube.create_segment())


@pytest.fixture(scope="session")
def two_tube_project(tube):
    """Two short tubes along z in a blank stack."""
    stack = Stack(np.zeros((1, 4, 40, 60), np.uint8), (1, 1, 1), "tubes.tif")
    return make_project(stack, tube(8, 11, section_count=4), tube(4, 6, section_count=4, center_um=(20, 45)))
