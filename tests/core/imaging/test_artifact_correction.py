import weakref
from unittest.mock import patch

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.datasets import read_dataset_index
from core.domain.channels import ChannelSelection
from core.domain.diagnostics import DiagnosticCode
from core.domain.stack import Stack
from core.imaging.artifact_correction import correct_artifacts, correct_channels
from core.imaging.plane_sample import PlaneSample
from core.io.stack_file import read_stack

WALL_PHOTON_COUNT = 60


def render_tube(plane_count=20, odd_line_shift_px=0.0):
    """Return the (z, y, x) brightness, from 0 to 1, of a hollow tube that is oblique to every axis."""
    z, y, x = np.indices((plane_count, 96, 112))
    z = 2 * (z - plane_count // 2)
    distances_px = np.hypot(x - odd_line_shift_px * (y % 2) - 40 - 0.3 * y, z - 0.1 * (y - 48)) - 16
    return np.exp(-0.5 * (distances_px / 1.8) ** 2)


def count_photons(brightness):
    return np.random.default_rng(0).poisson(3 + WALL_PHOTON_COUNT * brightness).astype(np.uint16)


def get_values_by_code(corrected):
    return {diagnostic.code: diagnostic.values for diagnostic in corrected.diagnostics}


@pytest.mark.parametrize("axis", "xy")
@pytest.mark.parametrize("offset_px", [0.7, -1.5, 4, -7.3, 15])
def test_correct_artifacts_measures_scan_offset(offset_px, axis):
    image = count_photons(render_tube(odd_line_shift_px=offset_px))
    corrected = correct_artifacts(image if axis == "x" else image.mT)
    expected_values = {"offset_px": pytest.approx(offset_px, abs=0.1), "axis": axis}
    assert get_values_by_code(corrected) == {DiagnosticCode.SCAN_OFFSET_CORRECTED: expected_values}


@pytest.mark.parametrize("axis", "xy")
@pytest.mark.parametrize("offset_px", [0.7, -1.5, 4, -7.3, 15])
def test_correct_artifacts_aligns_lines_halfway_between_them(offset_px, axis):
    image = render_tube(odd_line_shift_px=offset_px)
    aligned = correct_artifacts(image).image if axis == "x" else correct_artifacts(image.mT).image.mT
    centers_px = np.average(np.indices(image.shape)[2], axis=(0, 2), weights=aligned)
    displacements_px = centers_px - (40 + 0.3 * np.arange(96))
    assert np.ptp(displacements_px) < 0.1
    assert displacements_px.mean() == pytest.approx(offset_px / 2, abs=0.55)


def test_correct_artifacts_filters_noise_of_odd_and_even_lines_alike():
    noise = np.random.default_rng(0).normal(0, 1, (20, 96, 112))
    corrected = correct_artifacts(20 * render_tube(odd_line_shift_px=2.5) + noise)
    assert corrected.diagnostics
    background = corrected.image[:, 48:, 4:24]
    assert background[:, ::2].std() == pytest.approx(background[:, 1::2].std(), rel=0.03)
    assert background.std() > 0.9


@pytest.mark.parametrize("plane_count", [1, 20])
@pytest.mark.parametrize(
    ("value", "cluster_shape"), [(65535, (1, 1)), (65535, (2, 2)), (300, (1, 1)), (300, (1, 2)), (300, (2, 1))]
)
def test_correct_artifacts_replaces_only_hot_pixels(plane_count, value, cluster_shape):
    brightness = render_tube(plane_count)
    clean_image = count_photons(brightness)
    hot_mask = np.zeros(clean_image.shape[1:], bool)
    hot_mask[7::19, 5::17] = True
    hot_mask = ndimage.maximum_filter(hot_mask, cluster_shape)
    hot_mask[0, 0] = True
    image = np.where(hot_mask, value, clean_image)

    corrected = correct_artifacts(image)
    assert get_values_by_code(corrected) == {DiagnosticCode.HOT_PIXELS_CORRECTED: {"count": hot_mask.sum()}}
    assert np.array_equal(corrected.image[:, ~hot_mask], clean_image[:, ~hot_mask])
    assert abs(corrected.image - 3.0 - WALL_PHOTON_COUNT * brightness)[:, hot_mask].mean() < 3
    assert (image[:, hot_mask] == value).all()


@pytest.mark.parametrize(("spike_count", "value"), [(1, 300), (1, 65535), (400, 65535)])
def test_correct_artifacts_replaces_spikes(spike_count, value):
    image = count_photons(render_tube())
    image.flat[np.random.default_rng(3).choice(image.size, spike_count, replace=False)] = value
    corrected = correct_artifacts(image)
    assert get_values_by_code(corrected) == {DiagnosticCode.SPIKES_CORRECTED: {"count": spike_count}}
    assert corrected.image.max() < 2 * WALL_PHOTON_COUNT


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, ">u2", np.float16, np.float64])
def test_correct_artifacts_removes_all_three_artifacts_and_keeps_dtype(dtype):
    image = count_photons(render_tube(odd_line_shift_px=-3.4)).astype(dtype)
    image[:, 30, 90] = 255
    image[3, 70, 10] = 255
    if image.dtype.kind == "f":
        image[:, 50, 5] = np.nan
    corrected = correct_artifacts(image)
    assert len(corrected.diagnostics) == 3
    assert corrected.image.dtype == image.dtype
    assert corrected.image.max() < 2 * WALL_PHOTON_COUNT


@pytest.mark.parametrize("plane_count", [1, 20])
@pytest.mark.parametrize("wall_photon_count", [0.03, 0.3, 3, 300])
@pytest.mark.parametrize("is_analog", [False, True])
def test_correct_artifacts_keeps_photon_noise(plane_count, wall_photon_count, is_analog):
    rng = np.random.default_rng(1)
    image = rng.poisson(wall_photon_count * (render_tube(plane_count) + 0.01))
    if is_analog:
        image = rng.gamma(2 * image, 25) + rng.normal(100, 2, image.shape)
    assert correct_artifacts(image).image is image


@pytest.mark.parametrize("radius_px", [1, 1.5, 3])
def test_correct_artifacts_keeps_thin_vessel_along_z(radius_px):
    _, y, x = np.indices((20, 96, 112))
    dye = np.clip(0.5 + radius_px - np.hypot(y - 40, x - 50), 0, 1)
    image = count_photons(5 * ndimage.gaussian_filter(dye, 0.5))
    assert correct_artifacts(image).image is image


def test_correct_artifacts_keeps_oblique_stripes():
    """Each line matches the next one best at a lag of 3 px, but with the same sign in odd and even lines."""
    _, y, x = np.indices((8, 96, 112))
    image = count_photons(np.cos(np.pi * (x - 3 * y) / 17) ** 16)
    assert correct_artifacts(image).image is image


@pytest.mark.parametrize("shape", [(1, 1, 1), (9, 1, 40), (1, 5, 5), (3, 16, 32), (2, 40, 40)])
@pytest.mark.parametrize("value", [0, 7, np.nan])
@pytest.mark.filterwarnings("error")
def test_correct_artifacts_keeps_constant_image(shape, value):
    image = np.full(shape, value)
    assert correct_artifacts(image).image is image


@pytest.mark.parametrize("dataset_name", ["two-photon", "fluorescence", "femur", "heart", "ivus", "myelin"])
def test_correct_artifacts_keeps_real_stacks(data, dataset_name):
    for entry in read_dataset_index(data / dataset_name):
        assert not correct_artifacts(read_stack(entry.stack_path).image[0]).diagnostics, entry.stack_path.name


def test_correct_channels_caches_results_only_while_stack_exists():
    image = np.stack([count_photons(render_tube(odd_line_shift_px=shift_px)) for shift_px in (4, 0)])
    stack = Stack(image, (2, 1, 1), "two channels")
    channels = ChannelSelection((0,), (1,))
    inner, outer = correct_channels(stack, channels)
    assert inner.diagnostics
    assert np.shares_memory(outer.image, image)
    with patch.object(PlaneSample, "from_image", side_effect=AssertionError):
        assert correct_channels(stack, channels)[0] is inner

    references = [weakref.ref(image), weakref.ref(inner.image)]
    del image, stack, inner, outer
    assert [reference() for reference in references] == [None, None]
