import os
import sys
from pathlib import Path

import numpy as np
import pytest

from core.domain.project import Project
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.io.tiff_file import write_tiff
from core.synthetic.parameters import PhantomParameters
from core.synthetic.phantom import make_phantom

# Two test processes with a thread each are faster than one with two.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Only here do OpenGL and torch's optimisers share a process. Mesa and Triton each bring an LLVM, which clash.
sys.modules["triton"] = None
if not os.environ.get("DISPLAY"):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run each file's tests in one process, to share their fixtures, and all window tests in one, to keep the focus."""
    for item in items:
        if "models" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        group_name = "window" if "create_window" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group_name))


@pytest.fixture(autouse=True)
def isolate_user_directories(monkeypatch, tmp_path_factory):
    """Recovery files and preferences must not be written to the real user's directories."""
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("user")))


@pytest.fixture(scope="session")
def data():
    if not (directory := os.environ.get("VESSELWALL_DATA")):
        pytest.skip("VESSELWALL_DATA does not name the directory of public sample data")
    return Path(directory)


@pytest.fixture(scope="session")
def phantom():
    """A small vessel along x, with a z step of two pixels."""
    return make_phantom(
        PhantomParameters(
            axis=2, radius_px=20, wall_px=5, length_px=100, z_step_px=2, aspect_ratio=1.2, centerline_slope=0.08
        )
    )


@pytest.fixture(scope="session")
def stack(phantom):
    return Stack(phantom.image[None], (1.0, 0.5, 0.5), "vessel.tif")


@pytest.fixture(scope="session")
def project(stack):
    from core.segmentation.pipeline import segment_project

    return segment_project(Project(stack))


@pytest.fixture
def stack_file(tmp_path, stack):
    path = tmp_path / "vaisseau é 血管.tif"
    write_tiff(path, stack.image[0], stack.get_spacing_um(), "test")
    return path


@pytest.fixture(scope="session")
def tube():
    """A factory of analytic tubes whose sections are image planes. A radius in µm may be a function of the angle."""

    def make_tube(inner, outer, *, section_count=21, axis=0, pitch=1.0, slope=0.0, center_um=(20.0, 20.0)):
        normal, row_direction, column_direction = np.eye(3)[[axis, *np.delete(range(3), axis)]]
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        radii_um = np.array(
            [radius(angles) if callable(radius) else np.full_like(angles, radius) for radius in (inner, outer)]
        )
        # An oblique section of a round tube is an ellipse.
        points_um = np.stack([radii_um * np.cos(angles) * np.hypot(1, slope), radii_um * np.sin(angles)], -1)
        positions_um = pitch * np.arange(section_count)[:, None]
        offset_um = center_um[0] * row_direction + center_um[1] * column_direction
        return VesselSegment(
            origin_um=positions_um * (normal + slope * column_direction) + offset_um,
            axes=np.tile([column_direction, row_direction], (section_count, 1, 1)),
            points_um=np.tile(points_um, (section_count, 1, 1, 1)),
            confidence=np.ones((section_count, 2, 180)),
            status=np.zeros((section_count, 2, 180), np.uint8),
            flags=np.zeros(section_count, np.uint8),
            pixel_um=1.0,
        )

    return make_tube


@pytest.fixture
def two_vessels(tmp_path):
    """A file with lumens of 48 and 24 µm, the second around the voxel 3,35,100."""
    _, y, x = np.indices((6, 70, 130))
    wall_mask = np.zeros(y.shape, bool)
    for center_x, radius_px in ((38, 24), (100, 12)):
        wall_mask |= abs(np.hypot(y - 35, x - center_x) - radius_px - 2.5) < 2.5
    image = np.random.default_rng(0).poisson(3 + 40 * wall_mask).astype(np.uint8)
    write_tiff(tmp_path / "two.tif", image, (1, 1, 1), "test")
    return tmp_path / "two.tif"
