import pytest

from core.io.project_file import load_without_pixels
from tests.objectives import write_air_objective_stack


@pytest.fixture
def air_stack_path(tmp_path, stack):
    return write_air_objective_stack(tmp_path / "air.ome.tif", stack.image[0], (0.72, 0.5, 0.5))


def test_segment_refuses_air_objective_without_sample_medium(run_expecting_error, air_stack_path):
    message = run_expecting_error("segment", air_stack_path, "-o", "a.h5")
    assert "--sample-medium" in message
    assert "--z-factor" in message


def test_segment_corrects_z_for_sample_medium_and_aperture(run_expecting_success, air_stack_path, tmp_path):
    run_expecting_success("segment", air_stack_path, "-o", "a.h5", "--sample-medium", "saline")
    stack = load_without_pixels(tmp_path / "a.h5").stack
    assert stack.get_spacing_um() == pytest.approx((0.72 * 1.39, 0.5, 0.5), abs=0.002)


def test_segment_lists_media_for_unknown_name(run_expecting_error, air_stack_path):
    assert "saline, glycerol" in run_expecting_error("segment", air_stack_path, "-o", "a.h5", "--sample-medium", "x")
