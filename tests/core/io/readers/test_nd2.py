"""No library writes ND2, so these tests change fields in a copy of a public file."""

import struct

import numpy as np
import pytest

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack


@pytest.fixture
def original_path(data):
    return data / "formats" / "cluster.nd2"


def write_with_field(original_path, directory, name, value):
    """Copy the file, with `value`, which is packed, in every field `name` of its binary metadata."""
    key = f"{name}\0".encode("utf-16-le")
    head, *tails = original_path.read_bytes().split(key)
    assert tails
    path = directory / "a.nd2"
    path.write_bytes(key.join([head, *(value + tail[len(value) :] for tail in tails)]))
    return path


def test_describe_stack_reports_recorded_times_instead_of_period(original_path, tmp_path):
    path = write_with_field(original_path, tmp_path, "dPeriod", struct.pack("<d", 1000))
    assert describe_stack(StackSource(path)).timestamps_s == pytest.approx((0, 10.641, 21.295), abs=1e-3)


@pytest.mark.parametrize(("name", "value"), [("iType", struct.pack("<i", 6)), ("dZStep", struct.pack("<d", -0.5))])
def test_read_stack_reports_z_direction_and_keeps_plane_order(original_path, tmp_path, name, value):
    original = read_stack(StackSource(original_path, time=1))
    stack = read_stack(StackSource(write_with_field(original_path, tmp_path, name, value), time=1))
    assert not original.is_z_descending
    assert stack.is_z_descending
    assert stack.voxel_size_um == original.voxel_size_um
    assert np.array_equal(stack.image, original.image)


def test_describe_stack_reports_numerical_aperture(original_path):
    assert describe_stack(StackSource(original_path)).numerical_aperture == 0.95
